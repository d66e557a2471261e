"""Fitting of a reader's no-answer threshold and confidence weights to labelled questions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from mrc_cli.calibration.threshold import ThresholdOutcome, fit_threshold
from mrc_cli.evaluation.scoring import choose_metric
from mrc_cli.inference.output import PredictOptions, ReaderOutput
from mrc_cli.inference.search import ExhaustiveOptions
from mrc_cli.records import Record, is_unanswerable
from mrc_cli.runtimes.engine import Engine
from mrc_cli.settings import Calibration

_ALWAYS_ANSWER = PredictOptions(always_answer=True)
_L2_PENALTY = 0.5  # on the distance from the default weights; stabilises fits to few questions


class CalibrationFit(NamedTuple):
    engine: Engine  # with the fitted threshold and calibration
    outputs: list[ReaderOutput]  # equal to that engine's outputs for the records


def compute_headline_score(record: Record) -> float:
    metric = choose_metric(record)
    return metric.scores(metric.statistics(record), 1)[metric.headline]


def build_abstention(output: ReaderOutput) -> Record:
    return {**output.record, "prediction": {"text": None}}


def fit_engine(
    engine: Engine,
    records: list[Record],
    read_records: Callable[[Engine, list[Record], PredictOptions], list[ReaderOutput]],
) -> CalibrationFit:
    """Fit the no-answer threshold, then the calibration, ignoring the engine's current values.

    The threshold decides where the search of a long text stops and which span it returns, so the
    records are read again under the fitted threshold. A `CachingRuntime` makes that pass cheap.
    """
    engine = replace(engine, threshold=0.0, calibration=Calibration())
    # With only answerable questions, the threshold needs just a lower bound on each best margin,
    # which a search that stops early provides.
    options = ExhaustiveOptions() if any(map(is_unanswerable, records)) else PredictOptions()
    threshold = fit_threshold(list(map(_compute_outcome, read_records(engine, records, options))))
    engine = replace(engine, threshold=threshold)
    outputs = read_records(engine, records, PredictOptions())
    calibration = _fit_calibration(outputs, threshold)
    return CalibrationFit(
        replace(engine, calibration=calibration),
        [replace(output, calibration=calibration) for output in outputs],
    )


def _force_answer(output: ReaderOutput) -> Record:
    return replace(output, options=_ALWAYS_ANSWER).build_prediction()


def _compute_outcome(output: ReaderOutput) -> ThresholdOutcome:
    return ThresholdOutcome(
        output.accumulator.null_margin,
        not is_unanswerable(output.record),
        compute_headline_score(_force_answer(output)),
        compute_headline_score(build_abstention(output)),
    )


def _fit_calibration(outputs: Sequence[ReaderOutput], threshold: float) -> Calibration:
    answerable_samples, span_samples = [], []
    for output in outputs:
        if not (spans := output.accumulator.spans):
            continue
        features = output.accumulator.compute_confidence_features(spans[0], threshold)
        is_answerable = not is_unanswerable(output.record)
        answerable_samples.append((features.answerable_features, is_answerable))
        if is_answerable:
            span_samples.append((features.span_features, _is_correct(_force_answer(output))))
    # Answerability can be fitted only to data with both classes.
    has_both_classes = 0 < len(span_samples) < len(answerable_samples)
    default = Calibration()
    return Calibration(
        answerable=fit_logistic(answerable_samples if has_both_classes else [], default.answerable),
        span=fit_logistic(span_samples, default.span),
    )


def _is_correct(record: Record) -> bool:
    metric = choose_metric(record)
    return metric.is_right(metric.statistics(record))


def fit_logistic(
    samples: Sequence[tuple[tuple[float, ...], bool]], default_weights: tuple[float, ...]
) -> tuple[float, ...]:
    """Fit a logistic regression to `(features, label)` pairs, regularised to `default_weights`.

    All weights but the first, the bias, are non-negative, so confidence is monotonic in features.
    """
    if not samples:
        return default_weights
    features, labels = (np.array(column, float) for column in zip(*samples, strict=True))

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, deviation = features @ weights, weights - default_weights
        penalty = _L2_PENALTY * deviation @ deviation / 2
        loss = (np.logaddexp(0, logits) - labels * logits).sum() + penalty
        return loss, features.T @ (expit(logits) - labels) + _L2_PENALTY * deviation

    bounds = [(None, None)] + [(0, None)] * (len(default_weights) - 1)
    solution = minimize(compute_loss_and_gradient, default_weights, jac=True, bounds=bounds)
    return tuple(solution.x.round(6).tolist())
