"""The HTML report page of an experiment."""

from collections import defaultdict
from collections.abc import Iterator

from mrc_cli.analysis import report
from mrc_cli.analysis.breakdown import TOTAL_GROUP
from mrc_cli.analysis.display_names import SCORE_NAMES
from mrc_cli.evaluation.scoring import get_metric
from mrc_cli.experiments.definition import Definition
from mrc_cli.experiments.runner import ConfigurationResult
from mrc_cli.experiments.summary import iter_epoch_rows
from mrc_cli.experiments.table import list_notes, list_unavailable_rows
from mrc_cli.records import Record


def build_experiment_page(
    definition: Definition,
    results: list[ConfigurationResult],
    rows: list[Record],
    table: list[Record],
) -> report.Page:
    """Build a page with `table`, charts of the headline score, and the learning curves."""
    description = " ".join([*list_notes(definition, rows), *list_unavailable_rows(rows)])
    sections = [report.Section("Results", [report.Table(table)], description)]
    if scored_rows := [row for row in rows if "metric" in row and "epoch" not in row]:
        score = get_metric(scored_rows[0]["metric"]).headline
        sections.append(report.Section("Scores", list(_iter_charts(scored_rows, score))))
        curves = {
            result.configuration.label: points
            for result in results
            if (points := _list_curve_points(definition, result, score))
        }
        if curves:
            chart = report.LineChart(curves, SCORE_NAMES.get(score, score), "epoch")
            description = "Scores on a sample of dev during training, averaged over seeds."
            sections.append(report.Section("Learning curves", [chart], description))
    subtitle = f"Trained on {definition.data}, scored on {definition.dev}"
    return report.Page(definition.title or "Experiment", sections, subtitle)


def _list_curve_points(
    definition: Definition, result: ConfigurationResult, score: str
) -> list[tuple[float, float]]:
    return [
        (row["epoch"], row[score]) for row in iter_epoch_rows(definition, result) if score in row
    ]


def _iter_charts(rows: list[Record], score: str) -> Iterator[report.Block]:
    caption = SCORE_NAMES.get(score, score)
    rows_by_reader: dict[str, dict[str, Record]] = defaultdict(dict)
    size_curves: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for row in rows:
        grid_point, group = row.get("grid", {}), row.get("group", TOTAL_GROUP)
        labels = [group] if "by" in row or not grid_point else []
        labels += [f"{name}={value}" for name, value in grid_point.items()]
        rows_by_reader[row["name"]][" ".join(labels)] = row
        if list(grid_point) == ["train_size"] and "train_questions" in row:
            size_curves[row["name"]].append((row["train_questions"], row[score]))
    groups = list(dict.fromkeys(label for cells in rows_by_reader.values() for label in cells))
    series, intervals = (
        {
            reader: [cells.get(group, {}).get(field) for group in groups]
            for reader, cells in rows_by_reader.items()
        }
        for field in (score, f"{score}_ci")
    )
    yield report.BarChart(groups, series, caption, intervals)
    if size_curves:
        yield report.LineChart(size_curves, caption, "training questions")
