"""CSV and TSV. The delimiter is detected from the header row."""

import csv
import io
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mrc_cli import limits
from mrc_cli.datasets.formats.layout import HeaderSpec, QuotedCells
from mrc_cli.datasets.formats.row import parse_table
from mrc_cli.datasets.json_text import NumberedValue
from mrc_cli.datasets.text import DECODE_ERROR_MESSAGE, NumberedLine, is_too_long
from mrc_cli.documents.charsets import has_undecoded_bytes
from mrc_cli.documents.delimited import SINGLE_COLUMN_DELIMITER
from mrc_cli.errors import MrcError
from mrc_cli.records import ErrorRecord

_DELIMITERS = ",\t;|，"
_MAX_HEADER_CHARACTERS = 2**16


def detect_delimiter(line: str, header: HeaderSpec) -> str | None:
    """Return the delimiter with which `line` matches `header`, if any."""
    for text in _split_cr_lines(line[:_MAX_HEADER_CHARACTERS]):
        for delimiter in _DELIMITERS:
            with suppress(csv.Error):
                cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                if header.matches(cells):
                    return delimiter if len(cells) > 1 else SINGLE_COLUMN_DELIMITER
    return None


def parse_lines(
    lines: Iterable[NumberedLine], delimiter: str, header: HeaderSpec
) -> Iterator[NumberedValue]:
    csv.field_size_limit(limits.MAX_LINE_BYTES)
    return parse_table(_parse_rows(_validate_lines(lines), delimiter, header), header)


def _split_cr_lines(line: str) -> Iterable[str]:
    """Split at CR, which Excel for Mac uses as the row terminator."""
    return io.StringIO(line, newline="") if "\r" in line[:-2] else [line]


def _validate_lines(lines: Iterable[NumberedLine]) -> Iterator[tuple[int, str]]:
    for line_number, line in lines:
        if line is None or is_too_long(line):
            raise MrcError(f"line {line_number}: {limits.LINE_TOO_LONG}")
        if has_undecoded_bytes(line):
            raise MrcError(f"line {line_number}: {DECODE_ERROR_MESSAGE}")
        for text in _split_cr_lines(line):
            yield line_number, text


def _join_quoted(cells: list[str]) -> str:
    return ",".join('"' + cell.replace('"', '""') + '"' for cell in cells)


def _parse_rows(
    lines: Iterator[tuple[int, str]], delimiter: str, header: HeaderSpec
) -> Iterator[tuple[int, list[str] | ErrorRecord]]:
    """Yield each row's line number and cells. An unclosed quote invalidates only its line."""
    retry_queue: deque[tuple[int, str]] = deque()
    row_lines: list[tuple[int, str]] = []

    def iter_lines() -> Iterator[str]:
        while line := (retry_queue.popleft() if retry_queue else next(lines, None)):
            row_lines.append(line)
            yield line[1]

    column_count, skip_spaces = 0, False
    while True:
        row_lines.clear()
        cells: list[str] | ErrorRecord | None
        try:
            reader = csv.reader(
                iter_lines(), delimiter=delimiter, strict=True, skipinitialspace=skip_spaces
            )
            cells = next(reader, None)
            if (
                delimiter == "\t"
                and len(row_lines) > 1
                and {t.count("\t") + 1 for _, t in row_lines} == {column_count}
            ):
                raise csv.Error("two unescaped quotes span complete rows")
        except csv.Error as error:
            retry_queue.extendleft(reversed(row_lines[1:]))
            # TSV writers rarely quote cells, so a quote may be a literal character.
            cells = row_lines[0][1].rstrip("\r\n").split(delimiter)
            if "limit" in str(error):
                cells = ErrorRecord({}, limits.LINE_TOO_LONG, 0)
            elif delimiter != "\t" or len(cells) != column_count:
                cells = ErrorRecord({}, 'a quote is not closed. Inside quotes, write " as ""', 0)
        if cells is None:
            return
        if not column_count and isinstance(cells, list):
            # If each header delimiter is followed by a space, such spaces are not data.
            skip_spaces = len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])
            is_quoted = row_lines[0][1].rstrip("\r\n") == _join_quoted(cells)
            cells = QuotedCells(cells) if is_quoted else [cell.strip(' "') for cell in cells]
            column_count = len(cells) if header.matches(cells) else 0
        yield row_lines[0][0], cells
