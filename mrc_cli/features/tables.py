"""Find the cells of Markdown pipe tables, with their row and column headers."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from mrc_cli.features.table_headers import (
    MAX_HEADER_ROWS,
    combine_column_headers,
    count_header_rows,
    is_number,
    shorten_header,
)

_DELIMITER_ROW = re.compile(
    r"^(?=[^|\n]*+\|)[ \t]*+\|?(?:[ \t]*+:?-++:?[ \t]*+(?:\||(?=\r?$)))++[ \t]*+\r?$\n?",
    re.MULTILINE,
)
_ROW = re.compile(r"^[^|\n]*+\|[^\n]*+\n?", re.MULTILINE)
_BODY = re.compile(r"(?:[^|\n]*+\|[^\n]*+\n?)*+")
_PIPE = re.compile(r"(?<!\\)\|")
_SAMPLE_ROW_COUNT = 12  # body rows from which the layout of a table is inferred
_SERIAL_HEADER = re.compile(r"(?i)#|id|no\.?|stt|tt|序[号號]|编号|編號")
_TOTAL_LABEL = re.compile(r"(?i)total\b|tổng\b|[合总總小][计計]")


class TableCell(NamedTuple):
    """A non-empty cell in the body of a table, at `[start, end)` in the text."""

    start: int
    end: int
    row_header: str
    column_header: str


class Cell(NamedTuple):
    start: int
    end: int
    text: str


class Row(NamedTuple):
    """A line of a table. `[start, end)` includes its line break."""

    start: int
    end: int
    cells: list[Cell]

    @property
    def texts(self) -> list[str]:
        return [cell.text for cell in self.cells]


class Table(NamedTuple):
    """The layout of a table at `[start, end)` in a text.

    Attributes:
        body_start: The offset after the header rows and the delimiter row.
        header_rows: The rows above the delimiter row, and those below it that look like headers.
        column_headers: The combined header of each column.
        key_column_count: The number of leading columns that identify a row.
    """

    start: int
    end: int
    body_start: int
    header_rows: list[Row]
    column_headers: list[str]
    key_column_count: int

    def get_column_header(self, index: int) -> str:
        return self.column_headers[index] if index < len(self.column_headers) else ""


class BodyRow(NamedTuple):
    """A row with the text that identifies it.

    Attributes:
        section: The row that heads its group, such as `Assets:`. It may be `row` itself.
        label: Its first cell or, if that is empty, the cell above that spans it.
    """

    row: Row
    section: Row | None
    label: str

    @property
    def section_label(self) -> str:
        if self.section is None or self.section is self.row:
            return ""
        return shorten_header(self.section.cells[0].text)


def iter_tables(text: str) -> Iterator[Table]:
    """Yield the tables of `text` in order, parsing only the first rows of each."""
    offset = 0
    has_pipe = "|" in text
    while has_pipe and (delimiter := _DELIMITER_ROW.search(text, offset)):
        body = _BODY.match(text, delimiter.end())
        assert body
        rows = _parse_marked_header_rows(text, offset, delimiter)
        offset = body.end()
        if not body[0]:
            continue
        start, body_start = rows[0].start if rows else delimiter.start(), body.start()
        sample = list(islice(_iter_rows(text, body_start, offset), _SAMPLE_ROW_COUNT))
        count = count_header_rows([row.texts for row in rows], [row.texts for row in sample])
        if count:
            rows, body_start, sample = rows + sample[:count], sample[count - 1].end, sample[count:]
        headers = combine_column_headers([row.texts for row in rows])
        yield Table(start, offset, body_start, rows, headers, _count_key_columns(headers, sample))


def iter_body_rows(text: str, table: Table, start: int = 0) -> Iterator[BodyRow]:
    """Yield the body rows of `table` that begin at `start` or later."""
    section, label = None, ""
    rows = _iter_rows(text, max(start, table.body_start), table.end)
    row = next(rows, None)
    while row:
        next_row, first = next(rows, None), row.cells[0].text
        if _is_section_row(row, next_row):
            section, label = row, ""
        else:
            label = shorten_header(first) or ("" if section else label)
        yield BodyRow(row, section, label)
        if section is not row and (_TOTAL_LABEL.match(first) or not any(row.texts)):
            section = None
        row = next_row


def build_row_header(table: Table, body_row: BodyRow, column: int) -> str:
    """Return the row header of the cell in `column`, without its section."""
    keys = [shorten_header(cell.text) for cell in body_row.row.cells[1 : table.key_column_count]]
    return " ".join(filter(None, dict.fromkeys([body_row.label, *keys[: max(column - 1, 0)]])))


def iter_table_cells(text: str) -> Iterator[TableCell]:
    """Yield the body cells of each table in `text`."""
    for table in iter_tables(text):
        for body_row in iter_body_rows(text, table):
            for column, cell in enumerate(body_row.row.cells):
                if cell.text:
                    row_header = build_row_header(table, body_row, column)
                    yield TableCell(
                        cell.start,
                        cell.end,
                        f"{body_row.section_label} {row_header}".strip(),
                        table.get_column_header(column),
                    )


def _find_pipes(text: str, start: int, end: int) -> list[int]:
    """Return the offsets of the unescaped pipes in `text[start:end]`."""
    return [match.start() for match in _PIPE.finditer(text, start, end)]


def _iter_rows(text: str, start: int, end: int) -> Iterator[Row]:
    for line in _ROW.finditer(text, start, end):
        if not _DELIMITER_ROW.match(text, *line.span()) or "--" not in line[0]:
            yield _parse_row(text, *line.span())


def _parse_row(text: str, start: int, end: int) -> Row:
    cells = []
    for pipe, next_pipe in pairwise([start - 1, *_find_pipes(text, start, end), end]):
        content = text[pipe + 1 : next_pipe].lstrip()
        cell_start, content = next_pipe - len(content), content.rstrip()
        cells.append(Cell(cell_start, cell_start + len(content), content))
    # The outer pipes are optional.
    inner_cells = cells[not cells[0].text : len(cells) - (not cells[-1].text)]
    return Row(start, end, inner_cells or cells[:1])


def _parse_marked_header_rows(text: str, min_start: int, delimiter: re.Match[str]) -> list[Row]:
    """Parse the rows above the delimiter row. All but the last need its number of columns."""
    column_count = len(_parse_row(text, *delimiter.span()).cells)
    rows: list[Row] = []
    end = delimiter.start()
    while end > min_start and len(rows) < MAX_HEADER_ROWS:
        start = max(text.rfind("\n", min_start, end - 1) + 1, min_start)
        row = _parse_row(text, start, end)
        if not _find_pipes(text, start, end) or (rows and len(row.cells) != column_count):
            break
        rows.insert(0, row)
        end = start
    return rows


def _count_key_columns(headers: Sequence[str], rows: Sequence[Row]) -> int:
    """Return 2 if the first column is a serial number or a merged group, and otherwise 1."""
    keys = [row.texts[:2] for row in rows if len(row.cells) > 2 and row.cells[1].text]
    if not keys or all(is_number(second) for _, second in keys):
        return 1
    is_grouped = any(row[0] and next_row[0] in {row[0], ""} for row, next_row in pairwise(keys))
    return 2 if is_grouped or (headers and _SERIAL_HEADER.fullmatch(headers[0])) else 1


def _is_section_row(row: Row, next_row: Row | None) -> bool:
    """Return whether `row` is a label for the rows below it, and not a row of empty values."""
    first, *others = row.texts
    if not (first and next_row) or any(text not in {"", first} for text in others):
        return False
    if any(others):
        return all(others) and not is_number(first)
    return first.endswith((":", "：")) or any(map(is_number, next_row.texts[1:]))
