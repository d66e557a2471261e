"""The HTML report page of learning curves."""

from collections import defaultdict
from statistics import fmean

from mrc_cli.analysis import report
from mrc_cli.analysis.display_names import SCORE_NAMES, shorten_source_names
from mrc_cli.records import Record

_CHART_CAPTIONS = {**SCORE_NAMES, "loss": "Training loss", "vocabulary_size": "Vocabulary size"}


def build_curve_page(rows: list[Record], table: list[Record]) -> report.Page:
    """Build a page with a line chart for each numeric field of `rows`, followed by `table`."""
    x_field = rows[0]["by"]
    x_label = "epoch" if x_field == "epoch" else "training questions"
    names = shorten_source_names(row["source"] for row in rows)
    has_several_metrics = len({row.get("metric") for row in rows}) > 1
    charts = []
    for field, caption in _CHART_CAPTIONS.items():
        samples: dict[str, dict[float, list[float]]] = defaultdict(lambda: defaultdict(list))
        for row in rows:
            if row.get(field) is not None:
                name = row.get("reader") or names[row["source"]]
                name += f" ({row['metric']})" if has_several_metrics else ""
                samples[name][row["group"]].append(row[field])
        series = {
            name: [(x, fmean(y_values)) for x, y_values in samples_by_x.items()]
            for name, samples_by_x in samples.items()
        }
        if series:
            charts.append(report.LineChart(series, caption, x_label))
    description = "" if x_field == "epoch" else "Runs that differ only in their seed are averaged."
    section = report.Section(f"By {x_field}", [*charts, report.Table(table)], description)
    return report.Page("Learning curve", [section], ", ".join(names.values()))
