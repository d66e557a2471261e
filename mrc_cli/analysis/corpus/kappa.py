"""Chance-corrected inter-annotator agreement."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

_MAX_CONFUSION_MATRIX_LABELS = 1000


class Agreement(NamedTuple):
    observed: float
    kappa: float | None  # None when all labels are identical, which makes kappa 0/0


def compute_cohen_kappa(pairs: Sequence[tuple[str, str]]) -> Agreement:
    """Compute Cohen's kappa from two annotators' labels for each item."""
    observed = fmean(first == second for first, second in pairs)
    columns = list(zip(*pairs, strict=True))
    if 1 < len(set().union(*columns)) <= _MAX_CONFUSION_MATRIX_LABELS:
        from sklearn.metrics import cohen_kappa_score

        return Agreement(observed, float(cohen_kappa_score(*columns)))
    # scikit-learn warns for one label, and its dense matrices exhaust memory for free-text labels.
    first_counts, second_counts = map(Counter, columns)
    chance_matches = sum(count * second_counts[label] for label, count in first_counts.items())
    return _correct_for_chance(observed, chance_matches / len(pairs) ** 2)


def compute_fleiss_kappa(items: Sequence[Collection[str]]) -> Agreement:
    """Compute Fleiss' kappa from two or more labels per item. All items have equal weight."""
    item_agreements = []
    fraction_sums: dict[str, float] = defaultdict(float)
    for labels in items:
        counts, size = Counter(labels), len(labels)
        item_agreements.append(sum(n * (n - 1) for n in counts.values()) / (size * (size - 1)))
        for label, count in counts.items():
            fraction_sums[label] += count / size
    expected = sum((total / len(items)) ** 2 for total in fraction_sums.values())
    return _correct_for_chance(fmean(item_agreements), expected)


def _correct_for_chance(observed: float, expected: float) -> Agreement:
    return Agreement(observed, None if expected == 1 else (observed - expected) / (1 - expected))
