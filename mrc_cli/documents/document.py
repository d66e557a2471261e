"""The result type of every document parser."""

from typing import Literal

import msgspec

BlockType = Literal["heading", "paragraph", "list_item", "table_cell", "field", "contents"]


class Block(msgspec.Struct, omit_defaults=True):
    """A structural element of a document.

    Attributes:
        type: `field` is a label with its value; `contents` is a table of contents or an index.
        start: The offset of the block in the document's text.
        end: The offset after its last character.
        section: The heading path, outermost first. That of a heading includes the heading.
        page: The one-based page or slide, in a paginated format.
        line: The one-based line or row in the file, in a line-based format.
        headers: The row and column headers of a table cell, or the label of a field.
        is_ocr: Whether the text was recognised in an image.
    """

    type: BlockType
    start: int
    end: int
    section: tuple[str, ...] = ()
    page: int | None = None
    line: int | None = None
    headers: tuple[str, ...] = ()
    is_ocr: bool = False


class Document(msgspec.Struct, omit_defaults=True):
    """The text and structure extracted from a document.

    Attributes:
        title: The title in a JSONL collection or in the file's content; otherwise empty.
        text: The text that answer offsets index.
        page_starts: The offset in `text` of each page or slide.
        line: The one-based line in a file that contains several documents.
        blocks: Disjoint blocks, in text order.
        is_verbatim: Whether `text` is the decoded file, so that its lines are the file's lines.
        errors: A message for each part of the file whose text could not be extracted.
    """

    title: str
    text: str
    page_starts: list[int] = []
    line: int | None = None
    blocks: list[Block] = []
    is_verbatim: bool = False
    errors: list[str] = []
