"""Seeded bootstrap confidence intervals and paired tests over per-question statistics."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from statistics import quantiles
from typing import Any, NamedTuple

import numpy as np

from mrc_cli.metrics.base import Metric

RESAMPLES = 2000
Rows = Sequence[Sequence[float]]  # `Metric.statistics`, one row per question
Totals = Sequence[float]
Scorer = Callable[[Totals], dict[str, float]]

_DRAWS_PER_BATCH = 2**14


class Difference(NamedTuple):
    """The first system's score minus the second's, with its 95% interval."""

    difference: float
    low: float
    high: float
    p_value: float


def compute_intervals(
    metric: Metric, rows: Rows, *, seed: int = 0, resamples: int = RESAMPLES
) -> dict[str, tuple[float, float]]:
    """Compute a 95% percentile bootstrap confidence interval for each score."""

    def compute_scores(totals: Totals) -> dict[str, float]:
        return metric.scores(totals, len(rows))

    return _compute_percentile_intervals(
        compute_scores, _sort_rows(np.array(rows, float)), seed, resamples
    )


def run_paired_test(
    metric: Metric, first: Rows, second: Rows, *, seed: int = 0, resamples: int = RESAMPLES
) -> dict[str, Difference]:
    """Compare two systems on the same questions, in the same order.

    The interval is a paired bootstrap. The p-value is a two-sided randomisation test: the fraction
    of random swaps of the systems' answers that give at least the observed absolute difference.
    """
    pairs = _sort_rows(np.hstack([first, second], dtype=float))
    width = pairs.shape[1] // 2

    def compute_differences(totals: Totals) -> dict[str, float]:
        first_scores = metric.scores(totals[:width], len(pairs))
        second_scores = metric.scores(totals[width:], len(pairs))
        return {name: first_scores[name] - second_scores[name] for name in first_scores}

    observed = compute_differences(pairs.sum(axis=0).tolist())
    bounds = _compute_percentile_intervals(compute_differences, pairs, seed, resamples)
    null_samples = [
        compute_differences(totals) for totals in _iter_permuted_totals(pairs, seed, resamples)
    ]

    def compute_p_value(name: str) -> float:
        threshold = abs(observed[name]) - 1e-9
        extreme_count = sum(abs(sample[name]) >= threshold for sample in null_samples)
        return (extreme_count + 1) / (resamples + 1)

    return {
        name: Difference(observed[name], *bounds[name], compute_p_value(name)) for name in observed
    }


def build_difference_fields(tests: dict[str, Difference]) -> dict[str, Any]:
    """Convert the result of `run_paired_test` to the fields of an output row."""
    fields: dict[str, Any] = {}
    for score, test in tests.items():
        fields[f"{score}_difference"] = test.difference
        fields[f"{score}_difference_ci"] = [test.low, test.high]
        fields[f"{score}_p_value"] = test.p_value
    return fields


def _sort_rows(rows: np.ndarray) -> np.ndarray:
    """Sort rows, so that results do not depend on the order of the input records."""
    sorted_rows: np.ndarray = rows[np.lexsort(rows.T)]
    return sorted_rows


def _compute_percentile_intervals(
    compute_scores: Scorer, rows: np.ndarray, seed: int, resamples: int
) -> dict[str, tuple[float, float]]:
    # Scores are memoised, because a small group has few distinct resamples.
    samples = list(
        map(cache(compute_scores), map(tuple, _iter_resampled_totals(rows, seed, resamples)))
    )
    cut_points = {
        name: quantiles([sample[name] for sample in samples], n=40, method="inclusive")
        for name in samples[0]
    }
    return {name: (points[0], points[-1]) for name, points in cut_points.items()}


def _iter_resampled_totals(rows: np.ndarray, seed: int, resamples: int) -> Iterator[Totals]:
    generator, row_count = np.random.default_rng(seed), len(rows)
    batch_size = max(_DRAWS_PER_BATCH // row_count, 1)
    for offset in range(0, resamples, batch_size):
        draws = generator.integers(row_count, size=(min(batch_size, resamples - offset), row_count))
        draws += row_count * np.arange(len(draws))[:, None]  # a disjoint range of bins per resample
        multiplicities = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
        yield from (multiplicities @ rows).tolist()


def _iter_permuted_totals(pairs: np.ndarray, seed: int, resamples: int) -> Iterator[Totals]:
    generator = np.random.default_rng(seed)
    swapped_pairs = np.roll(pairs, pairs.shape[1] // 2, axis=1)
    for _ in range(resamples):
        swap_mask = generator.integers(2, size=len(pairs))
        yield (swap_mask @ swapped_pairs + (1 - swap_mask) @ pairs).tolist()
