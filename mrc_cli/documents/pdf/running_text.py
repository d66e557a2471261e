"""Remove running headers, running footers and page numbers."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator

from mrc_cli.documents.pdf.geometry import Page, TextBox, find_body_font_size, group_rows

_MAX_ROWS = 3  # at each edge of a page
_MARGIN_FRACTION = 0.15
_MAX_PAGE_DISTANCE = 2  # left and right pages may have different headers
_NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)")
_PAGE_LABEL = re.compile(
    r"(?i)[-–— ]*(?:(?:page|trang) \d+(?: ?(?:of|/) ?\d+)?|第 ?\d+ ?页(?:\W*共 ?\d+ ?页)?)[-–— ]*"
)
# Without one, a number that increases from page to page may be content: "Day 1", "Invoice 204".
_PAGE_NUMBER_PREFIX = re.compile(r"(?i)(?:\bpage|\btrang|\bp\.|[|·•–—]| -) ?$")
_BARE_NUMBER = re.compile(r"[-–— ]*(?:\d{1,5}|[ivx]{1,6})[-–— ]*")

_Rows = list[list[TextBox]]


def remove_running_text(pages: list[Page]) -> None:
    """Remove rows that repeat at the top or bottom edge of nearby pages.

    A row that has no page number moves to `marginal_texts`, since it may name a party or product.
    """
    font_size = find_body_font_size(box for page in pages for box in page.boxes)
    for direction in (1, -1):
        page_rows = [group_rows(page.boxes)[::direction] for page in pages]
        page_indexes = defaultdict(set)
        for index, rows in enumerate(page_rows):
            for row in rows[:_MAX_ROWS]:
                for key in _iter_keys(row, index, direction < 0):
                    page_indexes[key].add(index)
        for index, (page, rows) in enumerate(zip(pages, page_rows, strict=True)):
            nearby = set(range(index - _MAX_PAGE_DISTANCE, index + _MAX_PAGE_DISTANCE + 1))
            repeated_rows = []
            for row in rows[:_MAX_ROWS]:
                text = _join_row(row)
                keys = [
                    key
                    for key in _iter_keys(row, index, direction < 0)
                    if len(nearby & page_indexes[key]) > 1
                    and len(page_indexes[key]) >= min(3, len(pages) - 1)
                ]
                is_in_margin = abs(row[0].center_y / page.height - 0.5) > 0.5 - _MARGIN_FRACTION
                if _PAGE_LABEL.fullmatch(text) or (_BARE_NUMBER.fullmatch(text) and keys):
                    repeated_rows.append("")
                elif keys and is_in_margin and row[0].font_size < 1.3 * font_size:
                    repeated_rows.append(text if text in keys else "")
                else:
                    break
            # Repeated lines that adjoin the body, such as the header row of a table, belong to it.
            while repeated_rows and repeated_rows[-1] and _adjoins_body(rows, len(repeated_rows)):
                repeated_rows.pop()
            if direction == 1 and not index and any(repeated_rows):
                continue  # the first header interrupts nothing, and is often the title
            page.marginal_texts += filter(None, repeated_rows)
            page.boxes = [box for row in rows[len(repeated_rows) :] for box in row]


def _join_row(row: list[TextBox]) -> str:
    return " ".join(box.text for box in row)


def _iter_keys(row: list[TextBox], page_index: int, is_footer: bool) -> Iterator[Hashable]:
    """Yield values that are equal for equal rows, and for rows that differ by a page number."""
    if any(type(box) is not TextBox for box in row):
        return
    yield (text := _join_row(row))
    if _BARE_NUMBER.fullmatch(text) and not _NUMBER.search(text):
        yield "roman", "numeral"
    for match in _NUMBER.finditer(text[:300]):
        offset = int(match[0]) - page_index
        if match[0] in (row[0].text, row[-1].text):
            yield "page number", offset  # the rest of the row may be the current section's title
        elif (
            _PAGE_NUMBER_PREFIX.search(text, 0, match.start())
            or text[match.end() :].lstrip().startswith("页")
            or (is_footer and offset <= 1)
        ):
            yield text[: match.start()], offset, text[match.end() :]


def _adjoins_body(rows: _Rows, count: int) -> bool:
    if count == len(rows):
        return False
    first, second = rows[count - 1][0], rows[count][0]
    return max(first.top - second.bottom, second.top - first.bottom) < 0.7 * second.font_size
