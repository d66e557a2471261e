"""Lookups in a document's blocks: sections, headings and citations."""

from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from mrc_cli.documents.document import Block, Document
from mrc_cli.languages import is_word
from mrc_cli.records import EXCERPT_MARGIN, Citation, Span

_get_start = attrgetter("start")


class Section(NamedTuple):
    """A range of a document's text that no passage crosses."""

    start: int
    end: int
    is_contents: bool


def split_sections(document: Document) -> Iterator[Section]:
    """Yield ranges that cover the text. Consecutive headings join the body that follows them."""
    text, start, has_body = document.text, 0, False
    previous_end, in_contents = 0, False
    for block in [*document.blocks, Block("paragraph", len(text), len(text))]:
        follows_text = is_word(text[previous_end : block.start])  # text that is in no block
        is_contents = block.type == "contents"
        if in_contents and (follows_text or not is_contents):
            yield Section(start, previous_end, True)
            start, has_body, in_contents = previous_end, False, False
        starts_section = block.type == "heading" or (is_contents and not in_contents)
        if starts_section and (has_body or follows_text):
            yield Section(start, block.start, False)
            start = block.start
        has_body, in_contents, previous_end = block.type != "heading", is_contents, block.end
    yield Section(start, len(text), False)


def get_heading_path(document: Document, start: int) -> tuple[str, ...]:
    """Return the heading path of the passage at `start`, including the headings that open it."""
    blocks = document.blocks
    index = bisect_right(blocks, start, key=_get_start)
    section, end = (blocks[index - 1].section, blocks[index - 1].end) if index else ((), 0)
    end = max(end, start)
    opens_with_heading = end == start or blocks[index - 1].type == "heading"
    while opens_with_heading and index < len(blocks) and blocks[index].type == "heading":
        if is_word(document.text[end : blocks[index].start]):
            break
        section, end = blocks[index].section, blocks[index].end
        index += 1
    return section


def locate_span(document: Document, span: Span) -> Citation:
    """Build the citation fields that give the position of `span` in `document`."""
    citation: Citation = {}
    block = _find_block(document.blocks, span.start)
    if document.page_starts:
        citation["page"] = bisect_right(document.page_starts, span.start)
    if document.is_verbatim:
        citation["document_line"] = 1 + _count_line_ends(document.text, span.start)
    elif block and block.line:
        citation["document_line"] = block.line
    citation["section"] = list(block.section) if block else []
    if block and block.is_ocr:
        citation["ocr"] = True
    excerpt_start = max(0, span.start - EXCERPT_MARGIN)
    citation["excerpt"] = document.text[excerpt_start : span.end + EXCERPT_MARGIN]
    citation["excerpt_start"] = excerpt_start
    return citation


def _find_block(blocks: list[Block], offset: int) -> Block | None:
    """Return the block that contains `offset`, else the last one before it."""
    index = bisect_right(blocks, offset, key=_get_start)
    previous = blocks[index - 1] if index else None
    is_outside = previous is None or offset >= previous.end
    if is_outside and index < len(blocks) and blocks[index].type == "table_cell":
        return blocks[index]  # a table's header rows are in no block
    return previous


def _count_line_ends(text: str, end: int) -> int:
    return text.count("\n", 0, end) + text.count("\r", 0, end) - text.count("\r\n", 0, end)
