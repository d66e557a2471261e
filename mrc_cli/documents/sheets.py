"""Division of the rows of a worksheet or a CSV file into titles and tables."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_high

from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.grid import GridRow, add_grid, add_rows_as_text, list_distinct_cells

_NUMBER = re.compile(r"[-+($£€¥ ]*\d[\d.,:/ -]*[%)]?")
_MAX_CAPTION_ROWS = 3


def add_sheet(builder: DocumentBuilder, rows: Sequence[GridRow]) -> None:
    """Add the tables in `rows`, which are non-empty. Rows above a header become paragraphs."""
    if not rows:
        return
    for start, end in pairwise([0, *_find_table_starts(rows), len(rows)]):
        header_index = start + _count_title_rows(rows[start:end])
        add_rows_as_text(builder, rows[start:header_index])
        add_grid(builder, rows[header_index:end])


def _count_title_rows(rows: Sequence[GridRow]) -> int:
    """Count the leading rows that start at the left edge and fill at most half of the width."""
    wide_rows = [row for row in rows if len(list_distinct_cells(row)) > 1]
    if not wide_rows:
        return len(rows)
    width = median_high(len(row.cells) for row in wide_rows)
    first_column = min(min(row.cells) for row in wide_rows)
    for index, row in enumerate(rows):
        is_narrow = 2 * len(row.cells) <= width or len(list_distinct_cells(row)) == 1
        if not is_narrow or min(row.cells) > first_column:
            return index
    return 0


def _find_table_starts(rows: Sequence[GridRow]) -> Iterator[int]:
    """Yield the index of each row that follows a blank row and starts another table."""
    for index, (previous, row) in enumerate(pairwise(rows), 1):
        if (row.line or 0) - (previous.line or 0) < 2 or not _has_number(previous):
            continue
        for header, body in pairwise(rows[index : index + _MAX_CAPTION_ROWS + 2]):
            if len(list_distinct_cells(header)) > 1:
                is_complete = body.cells.keys() - {min(body.cells)} <= header.cells.keys()
                if (
                    is_complete
                    and _has_number(body)
                    and not any(map(_has_digit, header.cells.values()))
                ):
                    yield index
                break


def _has_number(row: GridRow) -> bool:
    return any(map(_NUMBER.fullmatch, row.cells.values()))


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
