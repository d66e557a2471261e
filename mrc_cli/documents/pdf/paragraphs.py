"""Join lines into paragraphs, across columns and pages, and build the document."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import quantiles

from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.document import BlockType, Document
from mrc_cli.documents.pdf.geometry import Field, Line, Page, Table, TextBox
from mrc_cli.documents.pdf.hyphens import LineJoiner
from mrc_cli.features.table_headers import count_header_rows

_SENTENCE_END = re.compile(r"""[.!?:;。！？：；]["'”’)）]*$""")
_BULLET = re.compile(r"[•◦▪■●○‣]")
_LIST_MARKER = re.compile(r"[•◦▪■●○‣]|[-–*] |\(?(?:\d{1,2}|[a-zA-Z]|[ivx]+)[.)] |\d+(?:\.\d+)+\.? ")
_LEADER = re.compile(r"(?: ?[.·…]){4,} ?")
_MAX_PITCH_RATIO = 1.25  # to the usual distance between lines


def build_document(pages: list[Page], errors: list[str]) -> Document:
    """Build a document from pages whose boxes are in reading order."""
    writer = _DocumentWriter(LineJoiner(_iter_line_texts(pages)))
    seen_texts = {box.text for page in pages[:1] for box in page.boxes[:3]}
    previous_page = Page()
    for page in [*pages, None]:
        if not (page and _continues_on_next_page(previous_page, page)):
            writer.end_paragraph()
            for text in previous_page.marginal_texts:
                if text not in seen_texts:
                    seen_texts.add(text)
                    writer.builder.add_text(text)
        if page:
            _copy_table_header(previous_page, page)
            writer.add_page(page)
            previous_page = page
    writer.builder.errors += errors
    return writer.build()


class _DocumentWriter:
    """Buffers the lines of a paragraph, which may contain page starts."""

    def __init__(self, joiner: LineJoiner) -> None:
        self.builder = DocumentBuilder()
        self._joiner = joiner
        self._lines: list[tuple[Line, bool]] = []  # with whether the line starts a page
        self._page_starts_in_paragraphs: dict[int, int] = {}  # distance from the paragraph's end
        self._page_count = 0

    def add_page(self, page: Page) -> None:
        is_continued = bool(self._lines)
        if not is_continued:
            self._start_page()
        self.builder.is_ocr = page.is_ocr
        line_pitch = _estimate_line_pitch(page)
        for index, box in enumerate(page.boxes):
            if index and not _continues_paragraph(page.boxes[index - 1], box, line_pitch):
                self.end_paragraph()
            if isinstance(box, Line):
                self._lines.append((box, is_continued and not index))
            elif isinstance(box, Field):
                self.builder.add_field(box.label, box.text)
            elif isinstance(box, Table):
                self._add_table(box)

    def end_paragraph(self) -> None:
        if not self._lines:
            return
        chunks, page_offsets, length = [], [], 0
        for (line, _), (next_line, starts_page) in pairwise(self._lines):
            text, separator = self._joiner.join_pair(line.text, next_line.text)
            is_wrapped = line.is_wrapped or next_line.text[0].islower() or text.endswith("-")
            chunks.append(text + (separator if is_wrapped and not line.is_contents else "\n"))
            length += len(chunks[-1])
            if starts_page:
                page_offsets.append(length)
        text, first_line = "".join([*chunks, self._lines[-1][0].text]), self._lines[0][0]
        if first_line.heading_level:
            self.builder.add_heading(text, first_line.heading_level)
        elif first_line.is_contents:
            self.builder.add_text(_LEADER.sub(" … ", text), "contents")
        else:
            block_type: BlockType = "list_item" if _LIST_MARKER.match(text) else "paragraph"
            self.builder.add_text(text, block_type)
        for offset in page_offsets:
            self._page_starts_in_paragraphs[self._page_count] = len(text) - offset
            self._start_page()
        self._lines = []

    def build(self) -> Document:
        document = self.builder.build()
        for index, distance in self._page_starts_in_paragraphs.items():
            document.page_starts[index] -= distance + len("\n\n")
        return document

    def _add_table(self, table: Table) -> None:
        rows = [[self._joiner.join_lines(cell.split("\n")) for cell in row] for row in table.rows]
        if all(len(row) == 2 and row[0].endswith((":", "：")) and row[1] for row in rows):
            for label, value in rows:
                self.builder.add_field(label, value)
        else:
            self.builder.add_table(rows)

    def _start_page(self) -> None:
        self.builder.start_page()
        self._page_count += 1


def _iter_line_texts(pages: list[Page]) -> Iterator[str]:
    for page in pages:
        for box in page.boxes:
            cells = [cell for row in box.rows for cell in row] if isinstance(box, Table) else []
            yield from "\n".join([box.text, *cells]).split("\n")


def _estimate_line_pitch(page: Page) -> float:
    """Return the usual distance between the lines of a paragraph, in ems."""
    pitches = [
        (second.bottom - first.bottom) / second.font_size
        for first, second in pairwise(page.boxes)
        if isinstance(first, Line) and first.is_wrapped and second.top > first.center_y
        if not _SENTENCE_END.search(first.text[-4:])
    ]
    return min(quantiles([*pitches, *pitches])[1], 2.5) if pitches else 1.3


def _continues_paragraph(first: TextBox, second: TextBox, line_pitch: float) -> bool:
    if not (isinstance(first, Line) and isinstance(second, Line)):
        return False
    if first.is_contents or second.is_contents:
        return first.is_contents and second.is_contents
    if second.center_y < first.center_y:  # the top of the next column
        return _continues_sentence(first, second)
    pitch = (second.bottom - first.bottom) / second.font_size
    if first.heading_level or second.heading_level:
        return first.heading_level == second.heading_level and pitch < 1.6
    if pitch > _MAX_PITCH_RATIO * line_pitch:
        return pitch < 2.5 and second.text[0].islower() and _continues_sentence(first, second)
    if (
        _BULLET.match(second.text)
        or abs(first.font_size - second.font_size) > 0.25 * first.font_size
    ):
        return False
    if _SENTENCE_END.search(first.text[-4:]):
        is_indented = second.left - first.left > 0.8 * second.font_size
        return (
            first.is_wrapped
            and not _LIST_MARKER.match(second.text)
            and not (is_indented and first.right < second.right - 2 * second.font_size)
        )
    return True


def _continues_sentence(first: TextBox, second: TextBox) -> bool:
    return (
        isinstance(first, Line)
        and isinstance(second, Line)
        and not any(line.heading_level or line.is_contents for line in (first, second))
        and abs(first.font_size - second.font_size) < 0.2 * first.font_size
        and not _SENTENCE_END.search(first.text[-4:])
        and not _LIST_MARKER.match(second.text)
        and (first.is_wrapped or second.text[0].islower())
    )


def _continues_on_next_page(page: Page, next_page: Page) -> bool:
    return (
        bool(page.boxes and next_page.boxes)
        and page.is_ocr == next_page.is_ocr
        and _continues_sentence(page.boxes[-1], next_page.boxes[0])
    )


def _copy_table_header(page: Page, next_page: Page) -> None:
    """Repeat the header of a table that continues on the next page without it."""
    first, second = page.boxes[-1:], next_page.boxes[:1]
    for table, continuation in zip(first, second, strict=False):
        if (
            isinstance(table, Table)
            and isinstance(continuation, Table)
            and table.bottom > 0.7 * page.height
            and abs(table.left - continuation.left) < table.font_size
            and len(table.rows[0]) == len(continuation.rows[0])
            and table.rows[0] != continuation.rows[0]
        ):
            header_row_count = 1 + count_header_rows(table.rows[:1], table.rows[1:])
            continuation.rows[:0] = table.rows[:header_row_count]
