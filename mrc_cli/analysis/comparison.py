"""Pivot tables of a facet's scores, with a row for each group and a column for each reader."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from mrc_cli.analysis.breakdown import TOTAL_GROUP
from mrc_cli.analysis.display_names import HUMAN_NAME, UNIT_NAMES, shorten_source_names
from mrc_cli.analysis.facets import Facet
from mrc_cli.evaluation.scoring import get_metric
from mrc_cli.records import Record

# If a smaller fraction of the questions has a human score, tables add a "human count" column.
_MIN_HUMAN_COVERAGE = 0.99


@dataclass
class FacetComparison:
    """The scores of all readers for one facet and one metric."""

    title: str
    score_names: list[str]  # headline score first; empty without gold answers
    reader_rows: dict[str, dict[str, Record]]  # by reader, then by group or `TOTAL_GROUP`
    groups: list[str]
    counts_only: bool

    @property
    def best_reader(self) -> str:
        """The reader with the highest headline score over all questions, as in ViNewsQA."""
        rows, headline = self.reader_rows, self.score_names[0]
        return max(rows, key=lambda reader: rows[reader][TOTAL_GROUP][headline])

    @property
    def has_human_scores(self) -> bool:
        """Whether human scores exist and are equal for every reader's groups."""
        if self.counts_only:
            return False
        field = f"human_{self.score_names[0]}"
        total_row = self.reader_rows[self.best_reader][TOTAL_GROUP]
        return field in total_row and self._is_equal_across_readers(field)

    def build_tables(self) -> list[list[Record]]:
        """Build a single table for one reader, or a table for each score for several."""
        if self.counts_only:
            return [self._build_table([])]
        if len(self.reader_rows) == 1:
            return [self._build_table(self.score_names[::-1])]
        return [self._build_table([score_name]) for score_name in self.score_names]

    def _build_table(self, score_names: list[str]) -> list[Record]:
        has_equal_counts = self._is_equal_across_readers("count")
        has_human_scores = self.has_human_scores
        is_single_reader = len(self.reader_rows) == 1
        table = []
        for group in [*self.groups, TOTAL_GROUP]:
            cells: Record = {f"by {self.title}": group}
            for reader, rows in self.reader_rows.items():
                row = rows.get(group, {"count": 0})
                prefix = "" if is_single_reader else f"{reader} "
                count = row["count"]
                percentage = 100 * count / rows[TOTAL_GROUP]["count"]
                if score_names:
                    cells["count" if has_equal_counts else f"{prefix}count"] = count
                elif is_single_reader:
                    cells |= {"count": count, "%": round(percentage, 2)}
                else:
                    cells[f"{prefix}count"] = f"{count} ({percentage:.1f}%)"
                cells |= {f"{prefix}{name}": _format_score(row, name) for name in score_names}
            if has_human_scores:
                # With several score columns, the headline score is the last one.
                cells |= self._build_human_cells(group, score_names[-1])
            table.append(cells)
        return table

    def _build_human_cells(self, group: str, score_name: str) -> Record:
        rows = self.reader_rows[self.best_reader]
        row, total_row = rows.get(group, {}), rows[TOTAL_GROUP]
        cells = {}
        if total_row["human_count"] < _MIN_HUMAN_COVERAGE * total_row["count"]:
            cells[f"{HUMAN_NAME} count"] = row.get("human_count", 0)
        gap_column = "gap" if len(self.reader_rows) == 1 else "difference from best reader"
        return cells | {
            f"{HUMAN_NAME} {score_name}": _format_optional(row.get(f"human_{score_name}"), ".1f"),
            gap_column: _format_optional(row.get(f"gap_{score_name}"), "+.1f"),
        }

    def _is_equal_across_readers(self, field: str) -> bool:
        return all(
            len({rows.get(group, {}).get(field) for rows in self.reader_rows.values()}) == 1
            for group in self.groups
        )


def iter_comparisons(
    facet: Facet, group_rows: list[Record], total_rows: list[Record]
) -> Iterator[FacetComparison]:
    """Yield a comparison for each metric in `group_rows`, which must be sorted by metric."""
    names = shorten_source_names(row["source"] for row in total_rows)
    has_several_metrics = len({row.get("metric") for row in total_rows}) > 1
    for metric_name, metric_rows in groupby(group_rows, lambda row: row.get("metric")):
        rows = list(metric_rows)
        reader_rows = {
            names[row["source"]]: {TOTAL_GROUP: row}
            for row in total_rows
            if row.get("metric") == metric_name
        }
        for row in rows:
            reader_rows[names[row["source"]]].setdefault(row["group"], row)
        score_names = [field.removesuffix("_ci") for field in rows[0] if field.endswith("_ci")]
        if metric_name:
            score_names.sort(key=get_metric(metric_name).headline.__ne__)
        qualifiers = [
            facet.unit and UNIT_NAMES.get(facet.unit, facet.unit),
            any(row.get("estimated") for row in rows) and "estimated",
            rows[0].get("based_on"),
            has_several_metrics and metric_name,
            any("official_data" in row for row in rows) and "unofficial data",
        ]
        suffix = ", ".join(str(qualifier) for qualifier in qualifiers if qualifier)
        title = f"{rows[0]['by']} ({suffix})" if suffix else rows[0]["by"]
        groups = list(dict.fromkeys(row["group"] for row in rows))
        counts_only = facet.judges_prediction or not score_names
        yield FacetComparison(title, score_names, reader_rows, groups, counts_only)


def _format_score(row: Record, score_name: str) -> str:
    if score_name not in row:
        return ""
    score, (low, high) = row[score_name], row[f"{score_name}_ci"]
    # Both bounds would exceed the terminal width, so show the larger distance to a bound.
    return f"{score:.1f} ±{max(high - score, score - low):.1f}"


def _format_optional(value: float | None, format_spec: str) -> str:
    return "" if value is None else format(value, format_spec)
