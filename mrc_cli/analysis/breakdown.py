"""The output rows of `mrc analyze`: one for each facet, group and source."""

from collections import defaultdict
from functools import lru_cache

from mrc_cli.analysis.facet_analysis import FacetAnalysis, QuestionOutcome
from mrc_cli.evaluation.bootstrap import compute_intervals
from mrc_cli.evaluation.scoring import round_scores
from mrc_cli.metrics.base import Metric, Statistics
from mrc_cli.records import Record

TOTAL_GROUP = "(all)"


def compute_group_rows(analysis: FacetAnalysis, facet_name: str) -> list[Record]:
    """Score each group of one facet. A source's group counts sum to its total count."""
    facet = analysis.facets[facet_name]
    ranks: dict[str, float] = {}
    partitions: dict[tuple[str, str, str], list[QuestionOutcome]] = defaultdict(list)
    for source, outcomes in analysis.outcomes.items():
        for outcome in outcomes:
            rank, label, _ = outcome.groups[facet_name]
            ranks.setdefault(label, rank)
            partitions[_get_metric_name(outcome), label, source].append(outcome)

    rows = []
    for key in sorted(partitions, key=lambda key: (key[0], ranks[key[1]], key[1])):
        _, label, source = key
        outcomes = partitions[key]
        row = {"source": source, "by": facet_name, "group": label, **_score_outcomes(outcomes)}
        if facet.unit:
            row["unit"] = facet.unit
        if any(outcome.groups[facet_name].estimated for outcome in outcomes):
            row["estimated"] = True
        if facet.reads_answer and not analysis.has_gold:
            row["based_on"] = "predicted answer"
        rows.append(row)
    return rows


def compute_total_rows(analysis: FacetAnalysis) -> list[Record]:
    """Score all questions of each source, with one row for each metric."""
    partitions: dict[tuple[str, str], list[QuestionOutcome]] = defaultdict(list)
    for source, outcomes in analysis.outcomes.items():
        for outcome in outcomes:
            partitions[source, _get_metric_name(outcome)].append(outcome)
    return [
        {"source": source, "group": TOTAL_GROUP, **_score_outcomes(outcomes)}
        for (source, _), outcomes in partitions.items()
    ]


def _get_metric_name(outcome: QuestionOutcome) -> str:
    return "" if outcome.statistics is None else outcome.metric.name


def _score_outcomes(outcomes: list[QuestionOutcome]) -> Record:
    row: Record = {"count": len(outcomes)}
    metric = outcomes[0].metric
    statistics = [outcome.statistics for outcome in outcomes if outcome.statistics]
    if not statistics:
        return row
    row |= {"metric": metric.name, **metric.score_rows(statistics)}
    intervals = _compute_cached_intervals(metric, *sorted(statistics))
    row |= {f"{name}_ci": list(bounds) for name, bounds in intervals.items()}

    # Only questions with several annotators have a human score, so the gap uses only those.
    pairs = [
        (outcome.human_statistics, outcome.statistics)
        for outcome in outcomes
        if outcome.human_statistics and outcome.statistics
    ]
    if pairs:
        human_scores, reader_scores = map(metric.score_rows, zip(*pairs, strict=True))
        row["human_count"] = len(pairs)
        row |= {f"human_{name}": score for name, score in human_scores.items()}
        row |= {f"gap_{name}": score - reader_scores[name] for name, score in human_scores.items()}
    if not all(outcome.is_official_data for outcome in outcomes):
        row["official_data"] = False
    if origins := {outcome.label_origin for outcome in outcomes if outcome.label_origin}:
        row["labels"] = ", ".join(sorted(origins))
    return round_scores(row)


# A high-cardinality field produces many small groups with identical statistics.
@lru_cache(maxsize=1024)
def _compute_cached_intervals(
    metric: Metric, *sorted_statistics: Statistics
) -> dict[str, tuple[float, float]]:
    if sorted_statistics[0] == sorted_statistics[-1]:
        scores = metric.score_rows(sorted_statistics)
        return {name: (score, score) for name, score in scores.items()}
    return compute_intervals(metric, sorted_statistics)
