"""Repeat the headers of a long table for each of its passages, and keep answers in one cell."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter

from mrc_cli.features.tables import BodyRow, Table, iter_body_rows, iter_tables
from mrc_cli.features.text_view import Edit
from mrc_cli.languages import OffsetRange

_SEGMENT_BYTES = 900  # of the sentences for its cells: about a window
_TEMPLATE_BYTES = 10
_MAX_HEADER_RATIO = 10  # repeated header to body length; it keeps the view's size linear
_SECTION_LOOKBACK = 10_000  # characters
_CELL_PART = re.compile(r"(?=[^|\s])(?:\\\||[^|\n])++")


def generate_header_edits(text: str) -> Iterator[Edit]:
    """Yield the insertions that split each long table into short ones with the same header."""
    for table in iter_tables(text):
        header_bytes = [len(header.encode(errors="replace")) for header in table.column_headers]
        segment_start, total_bytes = table.body_start, 0
        for body_row in iter_body_rows(text, table):
            row = body_row.row
            label = f"{body_row.section_label}{body_row.label}"
            row_bytes = sum(header_bytes[1 : len(row.cells)]) + sum(
                len(f"{label}{cell.text}".encode(errors="replace")) + _TEMPLATE_BYTES
                for cell in row.cells[1:]
            )
            if total_bytes and total_bytes + row_bytes > _SEGMENT_BYTES:
                header = _build_header(text, table, body_row)
                if len(header) <= _MAX_HEADER_RATIO * (row.start - segment_start):
                    yield Edit(row.start, row.start, f"\n{header}")
                    segment_start, total_bytes = row.start, 0
            total_bytes += row_bytes


def find_table_header(text: str, offset: int) -> str:
    """Return the header and section rows for a passage that starts at a body row, else ``""``."""
    line_end = text.find("\n", offset)
    if text.find("|", offset, line_end if line_end >= 0 else None) < 0:
        return ""
    table = _find_table(text, offset)
    if table and offset >= table.body_start:
        for body_row in iter_body_rows(text, table, offset - _SECTION_LOOKBACK):
            if body_row.row.end > offset:
                is_row_start = offset <= body_row.row.cells[0].start
                return _build_header(text, table, body_row) if is_row_start else ""
    return ""


def clip_to_cell(text: str, start: int, end: int) -> OffsetRange:
    """Return `[start, end)` or, if it crosses the boundary of a table cell, its last part.

    The last part is the value if the span is a cell's sentence, which starts at its row header.
    """
    parts = [match.span() for match in _CELL_PART.finditer(text, start, end)]
    if len(parts) > 1 and any(_find_table(text, part_start) for part_start, _ in parts):
        part = text[slice(*parts[-1])]
        return parts[-1][0], parts[-1][0] + len(part.rstrip())
    return start, end


def _build_header(text: str, table: Table, body_row: BodyRow) -> str:
    header, section = text[table.start : table.body_start], body_row.section
    if section and section is not body_row.row:
        header += text[section.start : section.end]
    return header


def _find_table(text: str, offset: int) -> Table | None:
    tables = _list_tables(text)
    index = bisect_right(tables, offset, key=attrgetter("start")) - 1
    return tables[index] if index >= 0 and offset < tables[index].end else None


@lru_cache(maxsize=4)
def _list_tables(text: str) -> list[Table]:
    return list(iter_tables(text))
