"""Paired significance tests between the readers of an analysis."""

from collections import defaultdict

from mrc_cli.analysis.display_names import SCORE_NAMES, shorten_source_names
from mrc_cli.analysis.facet_analysis import FacetAnalysis
from mrc_cli.evaluation.bootstrap import build_difference_fields, run_paired_test
from mrc_cli.metrics.base import Metric, Statistics
from mrc_cli.records import Record


def build_paired_table(analysis: FacetAnalysis) -> list[Record]:
    """Compare each source with the first on their shared questions, with one row per metric."""
    names = shorten_source_names(analysis.outcomes)
    first_source, *other_sources = analysis.outcomes
    baseline = {
        (outcome.key, outcome.metric): outcome.statistics
        for outcome in analysis.outcomes[first_source]
    }
    pairs: dict[tuple[str, Metric], list[tuple[Statistics, Statistics]]] = defaultdict(list)
    for source in other_sources:
        for outcome in analysis.outcomes[source]:
            baseline_statistics = baseline.get((outcome.key, outcome.metric))
            if outcome.statistics and baseline_statistics:
                pairs[source, outcome.metric].append((outcome.statistics, baseline_statistics))
    table = []
    for (source, metric), statistics in pairs.items():
        fields = build_difference_fields(run_paired_test(metric, *zip(*statistics, strict=True)))
        cells: Record = {"reader": names[source], "metric": metric.name, "count": len(statistics)}
        for score_name in metric.score_names:
            cells |= format_difference_cells(fields, score_name)
        table.append(cells)
    return table


def format_difference_cells(row: Record, score_name: str) -> dict[str, str]:
    """Format one score's fields of `build_difference_fields` as table cells."""
    heading = SCORE_NAMES.get(score_name, score_name)
    difference = row[f"{score_name}_difference"]
    low, high = row[f"{score_name}_difference_ci"]
    return {
        f"{heading} difference": f"{difference:+z.1f} ({low:z.1f} to {high:z.1f})",
        f"{heading} p-value": f"{row[f'{score_name}_p_value']:.2g}",
    }
