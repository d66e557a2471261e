"""Aggregation of predictions into the score rows that `mrc eval` prints."""

import logging
from collections import Counter
from collections.abc import Iterable
from functools import cache

from mrc_cli import datasets
from mrc_cli.errors import MrcError
from mrc_cli.evaluation.contamination import ON_TRAINING_PASSAGES, ContaminationDetector
from mrc_cli.metrics import METRICS
from mrc_cli.metrics.base import (
    Metric,
    Statistics,
    detect_scoring_language,
    drop_invalid_answers,
    get_predicted_text,
    has_canonical_answers,
    has_metric_hint,
    sum_statistics,
)
from mrc_cli.metrics.calibration_error import CalibrationError, get_confidence
from mrc_cli.records import Record, check_record_iterable, get_error, get_label_origin, is_labelled
from mrc_cli.tasks import get_task

_METRIC_BY_LANGUAGE = {"en": "squad2", "zh": "cmrc", "vi": "viquad"}
_FALLBACK_METRIC = "squad2"
DECIMALS = 6
_REDUCTION_INTERVAL = 1024

log = logging.getLogger(__name__)


@cache
def get_metric(name: str) -> Metric:
    metric_class: type[Metric] = METRICS[name].load()
    return metric_class()


def _choose_metric_name(record: Record, metric: str | None) -> tuple[str, str | None]:
    """Return the metric's name, and the record's language if that selected the metric."""
    if metric is not None:
        return metric, None
    if task_metric := get_task(record).default_metric:
        return task_metric, None
    if dataset := datasets.get_dataset(record):
        return dataset.metric, None
    lang = detect_scoring_language(record)
    return _METRIC_BY_LANGUAGE.get(lang, _FALLBACK_METRIC), lang


def choose_metric(record: Record, metric: str | None = None) -> Metric:
    """Return `metric` if set, else the default for the record's task, data set or language."""
    return get_metric(_choose_metric_name(record, metric)[0])


class MetricAccumulator:
    """One metric's running totals. Per-question statistics are kept only with `keep_statistics`."""

    def __init__(self, metric: Metric, keep_statistics: bool) -> None:
        self.metric = metric
        self.statistics: list[Statistics] = []
        self._keep_statistics = keep_statistics
        self.count = 0
        self.problem_counts: Counter[str] = Counter()
        self.languages: set[str] = set()
        self.official_data = True
        self.labels: set[str] = set()
        self._calibration_error = CalibrationError()

    @property
    def totals(self) -> Statistics:
        return sum_statistics(self.statistics)

    def add_record(self, record: Record) -> None:
        self.statistics.append(statistics := self.metric.statistics(record))
        if (confidence := get_confidence(record)) is not None:
            self._calibration_error.add_prediction(confidence, self.metric.is_right(statistics))
        self.count += 1
        if not self.count % _REDUCTION_INTERVAL and not self._keep_statistics:
            self.statistics = [self.totals]
        if get_predicted_text(record) is None:
            self.problem_counts["missing" if get_error(record) is None else "errors"] += 1
        if record.get("official_data") is False:
            self.official_data = False
        if "labels" in record and (labels := get_label_origin(record)):
            self.labels.add(labels)

    def build_row(self) -> Record:
        row: Record = {"metric": self.metric.name, "count": self.count}
        row |= self.metric.scores(self.totals, self.count)
        row |= self.metric.details(self.totals, self.count)
        row |= self._calibration_error.compute_scores()
        row |= {name: count for name, count in sorted(self.problem_counts.items()) if count}
        if self.languages:
            row["chosen_by"] = f"language ({', '.join(sorted(self.languages))})"
        if not self.official_data:
            row["official_data"] = False
        if self.labels:
            row["labels"] = ", ".join(sorted(self.labels))
        return row


class Evaluator:
    """Routes each record to the accumulator of its metric."""

    def __init__(self, metric: str | None = None, keep_statistics: bool = False) -> None:
        if metric is not None:
            get_metric(metric)
        self._metric = metric
        self._keep_statistics = keep_statistics
        self._accumulators: dict[str, MetricAccumulator] = {}
        self._error_counts: Counter[str] = Counter()
        self._contamination = ContaminationDetector()

    def add_record(self, record: Record) -> None:
        name, lang = _choose_metric_name(record, self._metric)
        if name not in self._accumulators:
            self._accumulators[name] = MetricAccumulator(get_metric(name), self._keep_statistics)
        accumulator = self._accumulators[name]
        if is_labelled(record) and accumulator.metric.covers(record):
            accumulator.add_record(record)
            if self._contamination.is_contaminated(record):
                accumulator.problem_counts[ON_TRAINING_PASSAGES] += 1
            if lang is not None:
                accumulator.languages.add(lang)
        elif not is_labelled(record) and get_error(record) is not None:
            self._error_counts[name if has_metric_hint(record) else ""] += 1
        else:
            accumulator.problem_counts["unlabelled"] += 1

    def finalise_accumulators(self) -> list[MetricAccumulator]:
        """Return the non-empty accumulators. Records with no metric count towards the largest.

        Raises:
            MrcError: No record has both gold answers and a prediction.
        """
        non_empty = {name: item for name, item in sorted(self._accumulators.items()) if item.count}
        if not non_empty:
            raise MrcError(self._describe_empty_result())
        if all(item.problem_counts["missing"] == item.count for item in non_empty.values()):
            raise MrcError(
                "no record has a 'prediction'. Pipe the records through `mrc predict` first, "
                "or pass --model."
            )
        largest = max(non_empty.values(), key=lambda accumulator: accumulator.count)
        for name, count in self._error_counts.items():
            for _ in range(count):
                non_empty.get(name, largest).add_record({"prediction": {"error": "unreadable"}})
        for accumulator in self._accumulators.values():
            if not accumulator.count:
                largest.problem_counts.update(accumulator.problem_counts)
        return list(non_empty.values())

    def _describe_empty_result(self) -> str:
        if not self._accumulators:
            return "there are no records to score"
        if not any(accumulator.problem_counts for accumulator in self._accumulators.values()):
            return (
                f"no line could be scored: all {self._error_counts.total():,} are errors. "
                "An official {id: answer} file needs --data GOLD."
            )
        return "no record has gold 'answers' to score against. Pass them with --data GOLD."


def round_scores(row: Record) -> Record:
    """Round floats to drop the digits that depend on the order of summation."""

    def round_value(value: object) -> object:
        if isinstance(value, list):
            return [round_value(item) for item in value]
        return round(value, DECIMALS) + 0.0 if isinstance(value, float) else value

    return {name: round_value(value) for name, value in row.items()}


def build_score_row(accumulator: MetricAccumulator, *, ci: bool = False, seed: int = 0) -> Record:
    """Build the accumulator's score row, and warn about each category of problem record."""
    row = accumulator.build_row()
    for field, description in (
        ("errors", "error lines, counted as wrong"),
        ("missing", "questions with no prediction, counted as wrong"),
        ("unlabelled", "records with no gold answer, left out"),
        (ON_TRAINING_PASSAGES, "questions on training passages, which inflate the scores"),
    ):
        if field in row:
            log.warning("%s: %s: %s", row["metric"], description, f"{row[field]:,}")
    if ci:
        from mrc_cli.evaluation.bootstrap import compute_intervals

        intervals = compute_intervals(accumulator.metric, accumulator.statistics, seed=seed)
        row |= {f"{name}_ci": list(bounds) for name, bounds in intervals.items()}
    return round_scores(row)


def evaluate(
    records: Iterable[Record], *, metric: str | None = None, ci: bool = False, seed: int = 0
) -> list[Record]:
    """Score predictions against gold answers.

    Args:
        records: Records with `answers` and a `prediction`. A record with an error or no
            prediction counts as incorrect; one with no `answers` is excluded.
        metric: A metric name from `mrc list`. By default, each record's task, data set or
            language selects its metric.
        ci: Whether to add a 95% bootstrap confidence interval for each score, as `NAME_ci`.
        seed: The random seed of the bootstrap.

    Returns:
        One dictionary per metric in use, sorted by name, with `metric`, `count` and the metric's
        scores, such as `em` and `f1`.

    Raises:
        MrcError: `metric` is unknown, `records` is a single record or a path, or no record has
            both gold answers and a prediction.
    """
    check_record_iterable(records)
    return evaluate_prepared(map(_prepare_record, records), metric=metric, ci=ci, seed=seed)


def _prepare_record(record: Record) -> Record:
    if isinstance(record, dict) and has_canonical_answers(record):
        return record
    return drop_invalid_answers(next(datasets.prepare_records([record])))


def evaluate_prepared(
    records: Iterable[Record], *, metric: str | None = None, ci: bool = False, seed: int = 0
) -> list[Record]:
    """Run `evaluate` on records whose `answers` are already validated."""
    evaluator = Evaluator(metric, keep_statistics=ci)
    for record in records:
        evaluator.add_record(record)
    accumulators = evaluator.finalise_accumulators()
    return [build_score_row(accumulator, ci=ci, seed=seed) for accumulator in accumulators]
