"""Positioned text. Coordinates are points, with y increasing down the upright page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import regex

HAN = r"[\p{Han}\u3000-\u303f\uff00-\uffef]"
_HAN_CHARACTER = regex.compile(HAN)
MIN_GUTTER_EMS = 0.8  # a wider gap ends a span
_MIN_SPACE_EMS = 0.13


@dataclass(slots=True)
class TextBox:
    """A word, or a span of adjacent words on one line.

    Attributes:
        stream_index: Its position in drawing order.
        has_leading_space: Whether the PDF has a space character before it.
    """

    text: str
    left: float
    top: float
    right: float
    bottom: float
    font_size: float
    is_bold: bool = False
    stream_index: int = 0
    has_leading_space: bool = False

    @property
    def center_x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def center_y(self) -> float:
        return (self.top + self.bottom) / 2


@dataclass(slots=True)
class Table(TextBox):
    rows: list[list[str]] = field(default_factory=list)


@dataclass(slots=True)
class Field(TextBox):
    """A filled form field. `text` is its value."""

    label: str = ""


@dataclass(slots=True)
class Line(TextBox):
    """The spans that share a baseline in one column.

    Attributes:
        is_wrapped: Whether it ends near the right edge of its column.
    """

    spans: Sequence[TextBox] = ()
    is_wrapped: bool = False
    is_contents: bool = False
    heading_level: int = 0


@dataclass
class Page:
    """The content of a page.

    Attributes:
        boxes: Spans, tables and fields; after layout analysis, lines in place of the spans.
        marginal_texts: Text outside the reading order: running headers, footers and rotated text.
    """

    height: float = 0
    boxes: list[TextBox] = field(default_factory=list)
    marginal_texts: list[str] = field(default_factory=list)
    is_ocr: bool = False


def is_han(character: str) -> bool:
    return bool(_HAN_CHARACTER.match(character))


def measure_text(text: str) -> int:
    """Return the length of `text` in Latin characters: a Chinese character counts as two."""
    return len(text) if text.isascii() else len(text) + len(_HAN_CHARACTER.findall(text))


def is_same_row(first: TextBox, second: TextBox) -> bool:
    return abs(first.center_y - second.center_y) < 0.55 * max(first.font_size, second.font_size)


def find_body_font_size(boxes: Iterable[TextBox]) -> float:
    """Return the font size of the most characters."""
    character_counts: dict[float, int] = Counter()
    for box in boxes:
        character_counts[box.font_size] += len(box.text)
    return max(character_counts, key=character_counts.__getitem__, default=10.0)


def merge_boxes(boxes: Sequence[TextBox]) -> TextBox:
    """Merge the boxes of one row, given from left to right."""
    chunks, previous = [boxes[0].text], boxes[0]
    for box in boxes[1:]:
        gap = (box.left - previous.right) / box.font_size
        if gap > MIN_GUTTER_EMS or (
            (box.has_leading_space or not -0.5 < gap < _MIN_SPACE_EMS)
            and not (is_han(previous.text[-1]) and is_han(box.text[0]))
        ):
            chunks.append(" ")
        chunks.append(box.text)
        previous = box
    return replace(
        max(boxes, key=lambda box: len(box.text)),
        text="".join(chunks),
        left=boxes[0].left,
        right=max(box.right for box in boxes),
        is_bold=all(box.is_bold for box in boxes),
        stream_index=boxes[0].stream_index,
        has_leading_space=boxes[0].has_leading_space,
    )


def merge_words(words: Iterable[TextBox]) -> list[TextBox]:
    """Merge words that are adjacent both in drawing order and on the page into spans."""
    groups: list[list[TextBox]] = []
    for word in words:
        if (
            groups
            and -0.5 < (word.left - groups[-1][-1].right) / word.font_size < MIN_GUTTER_EMS
            and is_same_row(groups[-1][-1], word)
        ):
            groups[-1].append(word)
        else:
            groups.append([word])
    return [merge_boxes(group) for group in groups]


def group_rows(boxes: Iterable[TextBox]) -> list[list[TextBox]]:
    """Group boxes into rows, from top to bottom and left to right. A table is a row by itself."""
    rows: list[list[TextBox]] = []
    for box in sorted(boxes, key=lambda box: box.center_y):
        if rows and Table not in (type(box), type(rows[-1][0])) and is_same_row(rows[-1][0], box):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [sorted(row, key=lambda box: box.left) for row in rows]
