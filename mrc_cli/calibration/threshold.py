"""Fitting of the no-answer threshold. A reader abstains when its null margin exceeds it."""

from collections.abc import Sequence
from itertools import groupby
from math import isfinite
from typing import NamedTuple

_MAX_ABSTENTION_RATE = 0.01


class ThresholdOutcome(NamedTuple):
    """One question's null margin, and its score under either decision."""

    null_margin: float
    is_answerable: bool
    answer_score: float
    abstention_score: float


def fit_threshold(outcomes: Sequence[ThresholdOutcome]) -> float:
    """Return the threshold with the highest total score.

    If every question is answerable, return one that abstains on at most 1% of new questions.
    """
    ordered = sorted(outcome for outcome in outcomes if isfinite(outcome.null_margin))
    if not ordered:
        return 0.0
    if all(outcome.is_answerable for outcome in ordered):
        # A new margin exceeds the k-th highest of n with probability k / (n + 1).
        rank = int(_MAX_ABSTENTION_RATE * (len(ordered) + 1))
        return ordered[-rank].null_margin if rank else max(0.0, ordered[-1].null_margin + 1)

    gains: dict[float, float] = {
        margin: sum(outcome.answer_score - outcome.abstention_score for outcome in group)
        for margin, group in groupby(ordered, lambda outcome: outcome.null_margin)
    }
    # The candidates are the midpoints between margins, and one value beyond each extreme.
    margins = list(gains)
    candidates, total_gain = [(0.0, margins[0] - 1)], 0.0
    for margin, next_margin in zip(margins, [*margins[1:], margins[-1] + 2], strict=True):
        total_gain += gains[margin]
        candidates.append((round(total_gain, 9), (margin + next_margin) / 2))
    return max(candidates, key=lambda candidate: (candidate[0], -abs(candidate[1])))[1]
