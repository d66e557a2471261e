"""Facets: functions that partition questions into groups, registered in `analysis.FACETS`."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from mrc_cli.analysis.lengths import Unit
from mrc_cli.errors import UsageError
from mrc_cli.metrics.base import Metric
from mrc_cli.records import Record


class Group(NamedTuple):
    """The group that a facet assigns a question to.

    Attributes:
        rank: The sort key. Groups of equal rank sort by label.
        label: The value of the `group` output field.
        estimated: Whether a heuristic, rather than an annotation, determined the group.
    """

    rank: float
    label: str
    estimated: bool = False


NO_ANSWER_GROUP = Group(math.inf, "no answer")
UNKNOWN_GROUP = Group(math.inf, "unknown")  # the record lacks a field that the facet requires


@dataclass(frozen=True)
class FacetOptions:
    """The command-line options that configure a facet.

    Attributes:
        edges: The inclusive upper bounds from `--buckets`, ascending; empty for the default.
        unit: The length unit from `--unit`.
    """

    edges: tuple[float, ...] = ()
    unit: Unit = Unit.WORD


@dataclass(frozen=True)
class Facet:
    """A partition of questions into groups.

    Attributes:
        group: Maps a record and its metric to a group. If it raises `RecordError`, the record is
            assigned to `UNKNOWN_GROUP`.
        unit: The unit of the numbers in group labels.
        takes_edges: Whether the facet uses `FacetOptions.edges`.
        reads_answer: Whether `group` reads the gold answer. For unlabelled records, the predicted
            answer is substituted.
        reads_prediction: Whether `group` reads the prediction, so that a question's group can
            differ between readers.
        judges_prediction: Whether `group` compares the prediction with the gold answer. Such a
            facet requires gold answers, and its tables show counts instead of scores.
    """

    group: Callable[[Record, Metric], Group]
    unit: str | None = None
    takes_edges: bool = False
    reads_answer: bool = False
    reads_prediction: bool = False
    judges_prediction: bool = False


def parse_edges(text: str) -> tuple[float, ...]:
    """Parse the value of `--buckets`, raising `UsageError` if it is invalid."""
    error = UsageError(f"invalid --buckets '{text}'. Pass ascending numbers, such as 50,100,150.")
    try:
        edges = tuple(map(float, text.split(",")))
    except ValueError:
        raise error from None
    if not all(map(math.isfinite, edges)) or any(low >= high for low, high in pairwise(edges)):
        raise error
    return edges


def find_range_group(value: float, edges: tuple[float, ...]) -> Group:
    """Return the group of the range that contains `value`. `edges` are inclusive upper bounds."""
    index = bisect_left(edges, value)
    if index == 0:
        return Group(index, f"≤{edges[0]:.12g}")
    if index == len(edges):
        return Group(index, f">{edges[-1]:.12g}")
    return Group(index, f"{edges[index - 1]:.12g} to {edges[index]:.12g}")
