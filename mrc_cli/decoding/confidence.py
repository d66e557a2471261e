"""The calibrated probability that a decision is correct.

It is the product of two logistic models: that the question is answerable, and that the span is
correct if so. With the default weights, the product equals the network's softmax probability.
"""

from math import asinh, log, tanh
from operator import mul
from typing import NamedTuple

from mrc_cli.settings import Calibration

_MAX_PROBABILITY = 1 - 1e-6


class ConfidenceFeatures(NamedTuple):
    answer_log_odds: float  # of any span against no answer
    span_probability: float  # of the span's text, given that there is an answer

    @property
    def answerable_features(self) -> tuple[float, ...]:
        # Large log odds add little information, so the last feature grows logarithmically.
        return 1.0, self.answer_log_odds, asinh(self.answer_log_odds)

    @property
    def span_features(self) -> tuple[float, ...]:
        probability = min(max(self.span_probability, 1 - _MAX_PROBABILITY), _MAX_PROBABILITY)
        log_odds = log(probability / (1 - probability))
        return 1.0, log_odds, asinh(log_odds), asinh(self.answer_log_odds)


def compute_answerable_probability(features: ConfidenceFeatures, calibration: Calibration) -> float:
    return _apply_logistic(calibration.answerable, features.answerable_features)


def compute_correct_probability(features: ConfidenceFeatures, calibration: Calibration) -> float:
    answerable_probability = compute_answerable_probability(features, calibration)
    return answerable_probability * _apply_logistic(calibration.span, features.span_features)


def _apply_logistic(weights: tuple[float, ...], features: tuple[float, ...]) -> float:
    log_odds = sum(map(mul, weights, features))
    return (1 + tanh(log_odds / 2)) / 2
