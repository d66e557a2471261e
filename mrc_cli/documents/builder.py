"""Incremental construction of a `Document` for formats that are not plain text."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from mrc_cli.documents.document import Block, BlockType, Document
from mrc_cli.features.tables import iter_table_cells

MAX_HEADING_CHARACTERS = 300  # a longer heading is a paragraph in a heading's style


class HeadingPath:
    """The headings of the open sections. `titles` lists them, outermost first."""

    def __init__(self) -> None:
        self.titles: tuple[str, ...] = ()
        self._levels: tuple[int, ...] = ()

    def start_section(self, title: str, level: int) -> None:
        depth = sum(open_level < level for open_level in self._levels)
        self.titles, self._levels = (*self.titles[:depth], title), (*self._levels[:depth], level)


class DocumentBuilder:
    """Appends blocks to a document's text, and tracks their heading path, page and line.

    Attributes:
        line: The source line of the blocks that are added next.
        is_ocr: Whether the blocks that are added next were recognised in an image.
        errors: A message for each part of the file that could not be read.
    """

    def __init__(self) -> None:
        self.line: int | None = None
        self.is_ocr = False
        self.errors: list[str] = []
        self._chunks: list[str] = []
        self._length = 0
        self._blocks: list[Block] = []
        self._page_starts: list[int] = []
        self._headings = HeadingPath()

    def start_page(self) -> None:
        self._page_starts.append(self._length)

    def add_heading(self, text: str, level: int) -> None:
        """Start a section. `level` is 1 for the outermost heading."""
        if text := " ".join(text.split()):
            self._headings.start_section(text[:MAX_HEADING_CHARACTERS], level)
            self.add_text(text, "heading")

    def end_sections(self) -> None:
        """Give the blocks that are added next an empty heading path."""
        self._headings = HeadingPath()

    def add_text(self, text: str, block_type: BlockType = "paragraph") -> None:
        if text := text.strip():
            self._add_block(block_type, 0, len(text))
            self._append_text(text)

    def add_field(self, label: str, value: str) -> None:
        label, value = " ".join(label.split()).rstrip(":："), " ".join(value.split())
        if value:
            text = f"{label}: {value}"
            self._add_block("field", 0, len(text), (label,))
            self._append_text(text)

    def add_table(
        self,
        rows: Sequence[Sequence[str]],
        header_row_count: int = 1,
        row_lines: Sequence[int | None] = (),
    ) -> None:
        """Add a Markdown pipe table.

        Args:
            rows: Cell texts. Repeat a merged cell's text in each position that it spans.
            header_row_count: The number of rows above the delimiter row.
            row_lines: The source line of each row; by default, `line`.
        """
        if not (column_count := max(map(len, rows), default=0)):
            return
        lines = [_format_row(row, column_count) for row in rows]
        lines.insert(header_row_count, _format_row(["---"] * column_count, column_count))
        text = "\n".join(lines)
        line_ends = list(accumulate(len(line) + 1 for line in lines))
        for start, end, *headers in iter_table_cells(text):
            if row_lines:
                self.line = row_lines[bisect_right(line_ends, start) - 1]
            self._add_block("table_cell", start, end, tuple(headers))
        self._append_text(text)

    def build(self, title: str = "") -> Document:
        text = "".join(self._chunks)
        return Document(title, text, self._page_starts, blocks=self._blocks, errors=self.errors)

    def _add_block(
        self, block_type: BlockType, start: int, end: int, headers: tuple[str, ...] = ()
    ) -> None:
        """Add a block at offsets relative to the current end of the text."""
        section, page = self._headings.titles, len(self._page_starts) or None
        span = self._length + start, self._length + end
        self._blocks.append(
            Block(block_type, *span, section, page, self.line, headers, self.is_ocr)
        )

    def _append_text(self, text: str) -> None:
        self._chunks.append(f"{text}\n\n")
        self._length += len(text) + 2


def _format_row(cells: Sequence[str], column_count: int) -> str:
    escaped_cells = [" ".join(cell.split()).replace("|", r"\|") for cell in cells]
    return f"| {' | '.join(escaped_cells + [''] * (column_count - len(cells)))} |"
