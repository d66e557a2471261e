"""Blocks laid over the unchanged text of a file, for plain text, Markdown and RST."""

import re
from itertools import accumulate

from mrc_cli.documents.builder import HeadingPath
from mrc_cli.documents.contents import has_page_references, is_contents_title
from mrc_cli.documents.document import Block, BlockType, Document
from mrc_cli.features.tables import iter_table_cells

_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_FIELD = re.compile(r"\s*:?(\w[\w ./()#-]{0,39}?)(?::[ \t]+|：)\S")
_SENTENCE_ENDS = (".", "。", ";", "；", ",", "，")
_MAX_ENTRY_CHARACTERS = 120


class VerbatimBuilder:
    """Adds blocks to a text by ranges of zero-based lines, in text order.

    Attributes:
        lines: The lines with their terminators: LF, CRLF or CR.
        headings: The heading path of the blocks that are added next.
    """

    def __init__(self, text: str) -> None:
        self.lines: list[str] = _LINE.findall(text)
        self._text = text
        self._line_starts = list(accumulate(map(len, self.lines), initial=0))
        self._blocks: list[Block] = []
        self.headings = HeadingPath()
        self._is_in_contents = False

    def add_heading(self, start_line: int, end_line: int, title: str, level: int) -> None:
        if title := " ".join(title.split()):
            self.headings.start_section(title, level)
            self._is_in_contents = is_contents_title(title)
            self.add_block(start_line, end_line, "heading")

    def add_prose(
        self, start_line: int, end_line: int, block_type: BlockType = "paragraph"
    ) -> None:
        """Add lines as `block_type`, unless they are contents entries, fields or a pipe table."""
        lines = [line.strip() for line in self.lines[start_line:end_line]]
        self._is_in_contents = self._is_in_contents and all(
            len(line) <= _MAX_ENTRY_CHARACTERS and not line.endswith(_SENTENCE_ENDS)
            for line in lines
        )
        if self._is_in_contents or has_page_references(lines):
            self.add_block(start_line, end_line, "contents")
        elif block_type == "paragraph" and all(map(_is_field, lines)):
            for line_index, match in enumerate(map(_FIELD.match, lines), start_line):
                self.add_block(line_index, line_index + 1, "field", (match[1],) if match else ())
        elif "|" not in lines[-1] or not self._add_pipe_table(start_line, end_line):
            self.add_block(start_line, end_line, block_type)

    def add_block(
        self, start_line: int, end_line: int, block_type: BlockType, headers: tuple[str, ...] = ()
    ) -> None:
        length = self._line_starts[end_line] - self._line_starts[start_line]
        self.add_span(start_line, 0, length, block_type, headers)

    def add_span(
        self, line_index: int, start: int, end: int, block_type: BlockType, headers: tuple[str, ...]
    ) -> None:
        """Add a block at offsets from the start of a line, without its outer white space."""
        start, end = start + self._line_starts[line_index], end + self._line_starts[line_index]
        text = self._text[start:end].lstrip()
        if length := len(text.rstrip()):
            start, section = end - len(text), self.headings.titles
            self._blocks.append(
                Block(block_type, start, start + length, section, None, line_index + 1, headers)
            )

    def build(self, title: str = "") -> Document:
        """Build the document. The default title is a heading that precedes all other blocks."""
        if not title and self._blocks and self._blocks[0].type == "heading":
            title = self._blocks[0].section[0]
        return Document(title, self._text, blocks=self._blocks, is_verbatim=True)

    def _add_pipe_table(self, start_line: int, end_line: int) -> bool:
        """Add the cells of a table in the lines, and return whether there are any."""
        offset, line_index = self._line_starts[start_line], start_line
        # Each terminator becomes an LF of the same length, so that offsets are unchanged.
        text = self._text[offset : self._line_starts[end_line]]
        cells = list(iter_table_cells(text.replace("\r\n", " \n").replace("\r", "\n")))
        for cell in cells:
            while self._line_starts[line_index + 1] <= offset + cell.start:
                line_index += 1
            shift = offset - self._line_starts[line_index]
            headers = cell.row_header, cell.column_header
            self.add_span(line_index, cell.start + shift, cell.end + shift, "table_cell", headers)
        return bool(cells)


def _is_field(line: str) -> bool:
    return (
        len(line) <= _MAX_ENTRY_CHARACTERS
        and not line.endswith(_SENTENCE_ENDS)
        and _FIELD.match(line) is not None
    )
