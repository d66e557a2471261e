"""Conversion of tables with merged cells, captions and labels to blocks."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from mrc_cli import limits
from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.errors import MrcError

_MAX_LABEL_CHARACTERS = 60
# A table is padded to a rectangle only while that multiplies its cell count by at most this.
_MAX_PADDING_FACTOR = 32


class GridRow(NamedTuple):
    """The non-empty cells of a row by column index, and the row's line in the file."""

    cells: dict[int, str]
    line: int | None = None


class MergeBudget:
    """Limits the text that a document's merged cells repeat."""

    def __init__(self) -> None:
        self._cell_count = self._character_count = 0

    def consume(self, text: str, repeat_count: int) -> None:
        """Count `repeat_count` further copies of `text`, and raise `MrcError` past a limit."""
        self._cell_count += repeat_count
        self._character_count += repeat_count * len(text)
        if self._cell_count > limits.MAX_MERGED_CELLS:
            raise MrcError(limits.TOO_MANY_MERGED)
        if self._character_count > limits.MAX_MERGED_CHARACTERS:
            raise MrcError(limits.MERGED_TEXT_TOO_LONG)


def add_grid(builder: DocumentBuilder, rows: Iterable[GridRow], header_row_count: int = 0) -> None:
    """Add a table, or paragraphs or fields if the rows have no column headers.

    Args:
        builder: The document to add to.
        rows: A merged cell's text is in each position that it spans.
        header_row_count: The number of header rows that the file marks, if any.
    """
    rows = list(rows)
    header_row_count = sum(bool(row.cells) for row in rows[:header_row_count])
    rows = [row for row in rows if row.cells]
    columns = sorted({index for row in rows for index in row.cells})
    caption_count = 0
    while caption_count < len(rows) and _is_caption(rows[caption_count], len(columns)):
        caption_count += 1
    add_rows_as_text(builder, rows[:caption_count])
    rows, header_row_count = rows[caption_count:], header_row_count - caption_count
    is_form = header_row_count <= 0 and all(_split_fields(row) for row in rows)
    is_sparse = len(rows) * len(columns) > _MAX_PADDING_FACTOR * sum(len(r.cells) for r in rows)
    if is_form or is_sparse or len(rows) < 2 or len(columns) < 2:
        add_rows_as_text(builder, rows)
        return
    table = [[row.cells.get(index, "") for index in columns] for row in rows]
    if not 1 < header_row_count < len(rows):
        header_row_count = 1
    builder.add_table(table, header_row_count, [row.line for row in rows])


def add_rows_as_text(builder: DocumentBuilder, rows: Iterable[GridRow]) -> None:
    """Add each row as a paragraph, or as fields if it alternates between labels and values."""
    for row in rows:
        builder.line = row.line
        if fields := _split_fields(row):
            for label, value in fields:
                builder.add_field(label, value)
        else:
            builder.add_text("\t".join(list_distinct_cells(row)))


def list_distinct_cells(row: GridRow) -> list[str]:
    """List a row's cells in column order, with a merged cell once."""
    texts = [text for _, text in sorted(row.cells.items())]
    return [text for previous, text in pairwise(["", *texts]) if text != previous]


def _is_caption(row: GridRow, column_count: int) -> bool:
    return len(row.cells) == column_count and len(set(row.cells.values())) == 1


def _split_fields(row: GridRow) -> list[tuple[str, str]]:
    texts = list_distinct_cells(row)
    if len(texts) % 2 or not all(map(_is_label, texts[::2])) or any(map(_is_label, texts[1::2])):
        return []
    return list(zip(texts[::2], texts[1::2], strict=True))


def _is_label(text: str) -> bool:
    return len(text) <= _MAX_LABEL_CHARACTERS and text.endswith((":", "："))
