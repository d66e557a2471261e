"""Conversion of table rows to records, with tolerant matching of column names."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from mrc_cli.datasets.formats import gap_columns, label_studio
from mrc_cli.datasets.formats.cells import (
    KNOWN_COLUMNS,
    normalise_column_name,
    parse_structured_cell,
)
from mrc_cli.datasets.formats.formula_escaping import unescape_formulas
from mrc_cli.datasets.formats.layout import HeaderSpec, QuotedCells, SparseCells
from mrc_cli.datasets.json_text import NumberedValue
from mrc_cli.documents.sheet_cells import TypedCell
from mrc_cli.errors import MrcError
from mrc_cli.records import ErrorRecord, Record
from mrc_cli.tasks import TASKS

EXTRA_CELLS_MESSAGE = (
    "the row has more cells than the header. Quote any cell that holds the delimiter"
)

_STRUCTURED_COLUMNS = ("answer", "answers", "answer_start", "documents", "prediction")
_EXPORT_COLUMNS = frozenset({"lang", "prediction"})  # `--format csv` writes at least one
_FREE_TEXT_COLUMNS = ("id", "question", "context", "title")
_FLAT_SQUAD_COLUMNS = {"question", "context", "text", "answer_start"}
_QUERY_FIELDS = {task.query_field for task in TASKS.values()}
_MAX_COLUMN_NAME_LENGTH = 40
_REQUIRED_COLUMN = re.compile(r"[\s\ufeff]*+(?:question|context|text)[\s\ufeff]*", re.IGNORECASE)
_PROBABILITY = re.compile(r"[01]([.,]\d+)?")
_NUMBERED_ANSWER = re.compile(r"answer[\s_-]*(\d+)", re.IGNORECASE)


@dataclass(slots=True)
class Row:
    """A table row."""

    record: dict[str, str]  # cells by column name
    is_verbatim: bool  # written by `--format csv`, so outer whitespace is part of the text


def is_header(cells: Iterable[str]) -> bool:
    names = set(map(normalise_column_name, cells))
    has_text = names & {"context", "documents", "prediction"} or names >= {"text", "annotation_id"}
    return ("question" in names and bool(has_text)) or gap_columns.has_gap_columns(names)


RECORD_HEADER = HeaderSpec(
    is_header,
    f"'question' and 'context' columns (or {gap_columns.DESCRIPTION})",
    gap_columns.MARKER_HEADER,
)
QUESTION_HEADER = HeaderSpec(
    lambda cells: "question" in map(normalise_column_name, cells), "a 'question' column"
)


def parse_table(
    rows: Iterable[tuple[int, Sequence[str] | ErrorRecord]], header: HeaderSpec
) -> Iterator[NumberedValue]:
    """Yield the rows below a header, skipping title rows, empty rows and repeated headers."""
    names: dict[int, str] = {}
    column_count, is_verbatim = 0, False
    for line_number, cells in rows:
        if isinstance(cells, ErrorRecord):
            yield line_number, cells
            continue
        if any(map(_REQUIRED_COLUMN.fullmatch, cells)):
            short_cells = [cell for cell in cells if len(cell) < _MAX_COLUMN_NAME_LENGTH]
            # Below a header, a single cell with the text "question" is a value.
            known_names = KNOWN_COLUMNS.intersection(map(normalise_column_name, short_cells))
            is_export = not known_names.isdisjoint(_EXPORT_COLUMNS)
            can_replace_header = len(known_names) > 1 and (is_export or not is_verbatim)
            if header.matches(short_cells) and (not names or can_replace_header):
                names = _parse_header(cells)
                column_count = max(names) + 1
                is_verbatim |= is_export and isinstance(cells, QuotedCells)
                continue
            if len(names) == 1 and normalise_column_name(cells[0]) in names.values():
                continue
        if names and any(map(str.strip, cells)):
            row = _build_row(names, column_count, cells, line_number)
            yield line_number, row if isinstance(row, ErrorRecord) else Row(row, is_verbatim)


def _enumerate_cells(cells: Sequence[str]) -> Iterable[tuple[int, str]]:
    if isinstance(cells, SparseCells):
        return zip(cells.column_indices, cells, strict=True)
    return enumerate(cells)


def _parse_header(cells: Sequence[str]) -> dict[int, str]:
    """Map the index of each named column to its name."""
    names = {
        index: name
        for index, cell in _enumerate_cells(cells)
        if (name := normalise_column_name(cell))
    }
    for name, count in Counter(names.values()).items():
        if count > 1:
            raise MrcError(f"two columns are named '{name}'. Rename or remove one")
    return names


def _build_row(
    names: dict[int, str], column_count: int, cells: Sequence[str], line_number: int
) -> dict[str, str] | ErrorRecord:
    indexed_cells = _enumerate_cells(cells)
    if isinstance(cells, SparseCells):
        indexed_cells = sorted((dict.fromkeys(names, "") | dict(indexed_cells)).items())
    row: dict[str, str] = {}
    for index, cell in indexed_cells:
        if index in names:
            row[names[index]] = cell
        elif not cell.strip():
            continue
        elif index < column_count:
            row[f"column_{index + 1}"] = cell
        else:
            return ErrorRecord(row, EXTRA_CELLS_MESSAGE, line_number)
    return row


def matches_item(item: Record) -> bool:
    if "answers.text" in item:
        return True
    # JSON that was exported from a table keeps the table's headers.
    is_native = "documents" in item or ("context" in item and item.keys() & _QUERY_FIELDS)
    return not is_native and is_header(item)


def convert_item(
    item: Record, row: Row | None = None
) -> Iterator[Record | label_studio.Annotation]:
    """Convert cells to a record. `row` is their `Row`, or None if they are from JSON."""
    cells = {normalise_column_name(header): cell for header, cell in item.items()}
    if row and cells.keys() & _EXPORT_COLUMNS:
        cells = {unescape_formulas(name): unescape_formulas(cell) for name, cell in cells.items()}
    # Haystack's annotation tool, like a flattened SQuAD file, names the answer column `text`.
    if cells.keys() >= _FLAT_SQUAD_COLUMNS and not cells.keys() & {"answer", "answers"}:
        cells["answer"] = cells.pop("text")
    if "annotation_id" in cells:
        annotation = {name: _parse_annotation_cell(name, cell) for name, cell in cells.items()}
        if label_studio.matches_item(annotation):
            yield from label_studio.convert_item(annotation)
            return
    passage = str(cells.get("context"))
    record = {
        name: _parse_cell(name, cell, passage)
        for name, cell in cells.items()
        if name not in KNOWN_COLUMNS or not isinstance(cell, str) or cell.strip()
    }
    if row and row.is_verbatim:
        record |= {name: cells[name] for name in _FREE_TEXT_COLUMNS if cells.get(name)}
    if _PROBABILITY.fullmatch(confidence := str(record.get("prediction_confidence"))):
        # In a table from `predict`, an empty prediction with a confidence is an abstention.
        text = str(cells.get("prediction") or "") or None
        record["prediction"] = {"text": text, "confidence": float(confidence.replace(",", "."))}
    if row:
        gap_columns.parse_gap_columns(record)
    _merge_answer_columns(record)
    yield {name: record[name] for name in ("id", "question", "context") if name in record} | record


def _parse_annotation_cell(name: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = str(cell)  # converts a `TypedCell`
    if name in ("question", "context", "text"):
        return text
    return parse_structured_cell(text) or text or None


def _parse_cell(name: str, cell: Any, passage: str) -> Any:
    if not isinstance(cell, str):
        return cell
    if isinstance(cell, TypedCell):
        is_answer = name in ("answer", "answers", "prediction") or _NUMBERED_ANSWER.fullmatch(name)
        return cell.find_in_passage(passage) if is_answer else str(cell)
    if name == "context" or name not in KNOWN_COLUMNS:
        return cell
    cell = cell.strip()
    if name == "official_data" and cell.lower() == "false":
        return False
    # A cell such as `[1]` is literal text if the passage contains it.
    if name in _STRUCTURED_COLUMNS and (cell == "[]" or cell not in passage):
        value = parse_structured_cell(cell)
        return cell if value is None else value
    return cell


def _merge_answer_columns(record: Record) -> None:
    """Reduce the answer columns to a single `answer` or a list of `answers`, in place."""
    if isinstance(record.get("answers"), str) and "answer" not in record:
        record["answer"] = record.pop("answers")
    if isinstance(record.get("answer"), list) and isinstance(record.get("answer_start"), list):
        record["answers"] = {"text": record.pop("answer"), "answer_start": record["answer_start"]}
    if not record.keys() & {"answer", "answers"}:
        for match in filter(None, map(_NUMBERED_ANSWER.fullmatch, list(record))):
            if text := str(record.pop(match[0]) or "").strip():
                record.setdefault("answers", []).append({"text": text, "annotator": match[1]})
    if "answer" not in record:
        record.pop("answer_start", None)
