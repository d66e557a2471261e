"""CSV and TSV files. The delimiter is the one that splits the most rows into equal widths."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mrc_cli import limits
from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.document import Document
from mrc_cli.documents.grid import GridRow
from mrc_cli.documents.sheets import add_sheet
from mrc_cli.documents.text import read_text_file

SINGLE_COLUMN_DELIMITER = "\x1f"  # so that commas are part of the text
_DELIMITERS = "\t;|,，"  # a tie goes to the first, which is the less likely inside a cell
_DELIMITER_DIRECTIVE = re.compile(r'"?sep=([^\w"])"?[\r\n]+')
_SAMPLE_LINES = 200
_MAX_QUOTE_ERRORS = 100


def parse_delimited(path: Path, encoding: str) -> Document:
    lines = io.StringIO(read_text_file(path, encoding), newline=None).readlines()
    csv.field_size_limit(limits.MAX_LINE_BYTES)
    if lines and (directive := _DELIMITER_DIRECTIVE.fullmatch(lines[0])):
        delimiter, lines[0] = directive[1], "\n"
    else:
        delimiter = _detect_delimiter(lines[:_SAMPLE_LINES])
    rows = [
        GridRow({i: text for i, cell in enumerate(cells) if (text := cell.strip())}, line)
        for line, cells in _parse_rows(lines, delimiter)
    ]
    builder = DocumentBuilder()
    add_sheet(builder, [row for row in rows if row.cells])
    return builder.build()


def _detect_delimiter(lines: list[str]) -> str:
    def count_regular_rows(delimiter: str) -> int:
        widths = [len(cells) for _, cells in _parse_rows(lines, delimiter) if any(cells)]
        count = max(Counter(width for width in widths if width > 1).values(), default=0)
        # In a file of one column, some rows contain a delimiter by chance.
        return count if 2 * count > len(widths) or (count > 1 and widths[-1] > 1) else 0

    return max(SINGLE_COLUMN_DELIMITER + _DELIMITERS, key=count_regular_rows)


def _parse_rows(lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's line number and cells. A quote that is not closed is a literal character."""
    index = error_count = 0
    while index < len(lines):
        # Each error may scan to the end of the file, so after many a row is limited to one line.
        end = len(lines) if error_count < _MAX_QUOTE_ERRORS else index + 1
        source = map(lines.__getitem__, range(index, end))
        reader = csv.reader(source, delimiter=delimiter, strict=True, skipinitialspace=True)
        start = index
        try:
            for cells in reader:
                yield index + 1, cells
                index = start + reader.line_num
        except csv.Error:
            yield index + 1, lines[index].rstrip("\n").split(delimiter)
            index, error_count = index + 1, error_count + 1
