"""Excel workbooks: every visible sheet that has a header row."""

from collections.abc import Iterator
from typing import IO

from mrc_cli.datasets.formats.gap_columns import select_marker_header
from mrc_cli.datasets.formats.layout import MAX_TITLE_ROWS, HeaderSpec, SkippedSheet, SparseCells
from mrc_cli.datasets.formats.row import parse_table
from mrc_cli.datasets.json_text import NumberedValue
from mrc_cli.documents.workbook import read_sheets
from mrc_cli.errors import MrcError

Rows = list[tuple[int, SparseCells]]


def read_rows(stream: IO[bytes], header: HeaderSpec) -> Iterator[NumberedValue]:
    item_count = 0
    skipped_sheets: list[SkippedSheet] = []
    for title, _, cells_by_row, *_ in read_sheets(stream):
        if cells_by_row is None:
            skipped_sheets.append(SkippedSheet(f"{title!r}: hidden", is_table=False))
            continue
        rows = [(number, SparseCells(cells)) for number, cells in cells_by_row.items()]
        previous_count = item_count
        for item in parse_table(rows, _select_header(rows, header)):
            item_count += 1
            yield item
        # A sheet that ends with its header is an unfilled template.
        if item_count == previous_count and rows and not header.matches(rows[-1][1]):
            is_table = any(len(cells) > 1 for _, cells in rows)
            description = f"{title!r}: no header in rows {rows[0][0]} to {rows[-1][0]}"
            skipped_sheets.append(SkippedSheet(description, is_table))
    if not item_count:
        raise MrcError(f"no sheet has rows under {header.description}")
    header.on_skipped_sheets(skipped_sheets)


def _select_header(rows: Rows, header: HeaderSpec) -> HeaderSpec:
    for _, cells in rows[:MAX_TITLE_ROWS]:
        if header.matches(cells):
            break
        if marker_header := select_marker_header(header, cells):
            return marker_header
    return header
