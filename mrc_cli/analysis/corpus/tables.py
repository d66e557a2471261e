"""Display tables for corpus statistics, with one column per source and split."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from mrc_cli.analysis.corpus.corpus import ALL_SPLITS
from mrc_cli.analysis.display_names import UNIT_NAMES, shorten_source_names
from mrc_cli.records import Record

_PART_NAMES = {
    "context": "passages",
    "question": "questions",
    "answer": "answers",
    "all": "all texts",
}


@dataclass
class TitledTable:
    title: str  # never contains user input, so it needs no escaping
    rows: list[Record]
    chart_columns: list[str] = field(default_factory=list)  # plotted against the first column
    is_list: bool = False  # whether the rows are listed as they are, not pivoted by source


def build_tables(
    section: str, rows: Sequence[Record], max_examples: int | None = None
) -> list[TitledTable]:
    """Build the display tables of one section.

    Args:
        section: The section name.
        rows: The result of `statistics`, which may include other sections.
        max_examples: The maximum number of listed items per source and category. None lists all.
    """
    names = shorten_source_names(dict.fromkeys(row["source"] for row in rows))
    rows = [{**row, "source": names[row["source"]]} for row in rows if row["section"] == section]
    tables: list[TitledTable] = []
    for name, group in _group_rows(rows, "table").items():
        if name in _LIST_TABLES:
            tables.append(_build_list_table(name, group, max_examples))
        else:
            tables += _TABLE_BUILDERS[name](group)
    for table in tables:
        if table.is_list:
            # Drop constant columns to leave more width for the rest.
            constant_columns = ["source"] if len(names) == 1 else []
            if all(row.get("split") in (ALL_SPLITS, None) for row in table.rows):
                constant_columns.append("split")
            table.rows = [_drop_fields(row, *constant_columns) for row in table.rows]
    return tables


def _group_rows(rows: Sequence[Record], name: str) -> dict[Any, list[Record]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[name]].append(row)
    return groups


def _get_column_name(row: Record) -> str:
    source, split = str(row["source"]), str(row.get("split", row.get("lang", ALL_SPLITS)))
    return source if split == ALL_SPLITS or source.endswith(split) else f"{source} {split}"


def _drop_fields(row: Record, *names: str) -> Record:
    return {name: value for name, value in row.items() if name not in ("section", "table", *names)}


def _pivot_rows(
    rows: Sequence[Record],
    keys: Sequence[str],
    value_field: str,
    get_column: Callable[[Record], str] = _get_column_name,
) -> list[Record]:
    pivoted: dict[tuple[Any, ...], Record] = {}
    for row in rows:
        key_fields = {key: row[key] for key in keys}
        # A trailing space stops a source with a key's name from overwriting the key's column.
        column = get_column(row) + " " * (get_column(row) in keys)
        pivoted.setdefault(tuple(key_fields.values()), key_fields)[column] = row[value_field]
    return list(pivoted.values())


def _transpose_rows(rows: Sequence[Record], *excluded_fields: str) -> list[Record]:
    """Return one row per statistic, with one column per input row."""
    cells = [
        {**row, "figure": name.replace("99_9", "99.9").replace("_", " "), "value": value}
        for row in rows
        for name, value in _drop_fields(row, "source", "split", "unit", *excluded_fields).items()
    ]
    return _pivot_rows(cells, ["figure"], "value")


def _build_percent_table(title: str, rows: Sequence[Record], key: str) -> TitledTable:
    """Tabulate every split. The chart shows only each source's last split, which is its total."""
    totals = {row["source"]: _get_column_name(row) for row in rows}
    return TitledTable(title, _pivot_rows(rows, [key], "percent"), list(totals.values()))


def _build_kappa_tables(rows: list[Record]) -> Iterator[TitledTable]:
    headings = {"agreement_percent": "agree %"}
    rows = [{headings.get(key, key): row[key] for key in _drop_fields(row)} for row in rows]
    yield TitledTable("Agreement", rows, is_list=True)


def _build_overview_tables(rows: list[Record]) -> Iterator[TitledTable]:
    unit = UNIT_NAMES[rows[0]["unit"]]
    yield TitledTable(f"Overview (lengths in {unit})", _transpose_rows(rows))


def _build_length_summary_tables(rows: list[Record]) -> Iterator[TitledTable]:
    for part, group in _group_rows(rows, "part").items():
        unit = UNIT_NAMES[group[0]["unit"]]
        title = f"Length of {_PART_NAMES[part]}, in {unit}"
        yield TitledTable(title, _transpose_rows(group, "part"))


def _build_length_bucket_tables(rows: list[Record]) -> Iterator[TitledTable]:
    for part, group in _group_rows(rows, "part").items():
        unit = UNIT_NAMES[group[0]["unit"]]
        title = f"{_PART_NAMES[part].capitalize()} by length in {unit} (%)"
        yield _build_percent_table(title, group, "bucket")


def _build_vocabulary_tables(rows: list[Record]) -> Iterator[TitledTable]:
    for part, group in _group_rows(rows, "part").items():
        cells = [{**row, "cell": f"{row['word']} ({row['count']:,})"} for row in group]
        title = f"Most frequent words in {_PART_NAMES[part]}"
        yield TitledTable(title, _pivot_rows(cells, ["rank"], "cell"))


def _format_type_title(rows: list[Record], suffix: str) -> str:
    estimated = ", estimated by rules" if any(row["estimated"] for row in rows) else ""
    return f"{rows[0]['kind'].capitalize()} types{suffix} (%{estimated})"


def _build_type_tables(rows: list[Record]) -> Iterator[TitledTable]:
    for group in _group_rows(rows, "kind").values():
        yield _build_percent_table(_format_type_title(group, ""), group, "type")


def _build_type_length_tables(rows: list[Record]) -> Iterator[TitledTable]:
    last_split = {row["source"]: row["split"] for row in rows}
    totals = [row for row in rows if row["split"] == last_split[row["source"]]]
    for group in _group_rows(totals, "kind").values():
        unit = UNIT_NAMES[group[0]["unit"]]
        title = _format_type_title(group, f" by answer length in {unit}")
        keys = ["source", "type"] if len(last_split) > 1 else ["type"]
        yield TitledTable(title, _pivot_rows(group, keys, "percent", lambda row: row["bucket"]))


def _build_human_score_tables(rows: list[Record]) -> Iterator[TitledTable]:
    rows = [{**_drop_fields(row), "annotator": row["annotator"] or "overall"} for row in rows]
    yield TitledTable("Human scores: each annotator against the others", rows, is_list=True)


def _build_problem_count_tables(rows: list[Record]) -> Iterator[TitledTable]:
    yield TitledTable("Problems found", _pivot_rows(rows, ["check", "meaning"], "count"))


def _build_error_type_tables(rows: list[Record]) -> Iterator[TitledTable]:
    rows = _pivot_rows(rows, ["error_type", "meaning"], "percent")
    yield TitledTable("Annotation errors by type (%)", rows)


def _format_cell(value: Any) -> Any:
    if isinstance(value, dict):
        return "; ".join(f"{key}: {item}" for key, item in value.items())
    return value


def _build_list_table(name: str, rows: list[Record], max_examples: int | None) -> TitledTable:
    title, category_field = _LIST_TABLES[name]
    counts: Counter[tuple[str, str]] = Counter()
    examples = []
    # Identical answers from several annotators produce duplicate rows.
    distinct_rows = {repr(row): row for row in rows}.values()
    for row in distinct_rows:
        category = row["source"], row[category_field]
        counts[category] += 1
        if max_examples is None or counts[category] <= max_examples:
            examples.append({key: _format_cell(row[key]) for key in _drop_fields(row)})
    if len(examples) < len(distinct_rows):
        title += f" ({len(examples):,} of {len(distinct_rows):,}: {max_examples} per category)"
    return TitledTable(title, examples, is_list=True)


_LIST_TABLES = {"items": ("Suspect items", "reason"), "disagreements": ("Disagreements", "labels")}
_TABLE_BUILDERS = {
    "overview": _build_overview_tables,
    "summary": _build_length_summary_tables,
    "buckets": _build_length_bucket_tables,
    "words": _build_vocabulary_tables,
    "shares": _build_type_tables,
    "by-answer-length": _build_type_length_tables,
    "scores": _build_human_score_tables,
    "kappa": _build_kappa_tables,
    "counts": _build_problem_count_tables,
    "error-types": _build_error_type_tables,
}
