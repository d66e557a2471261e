"""Paragraphs, list items and underlined headings, as plain text and RST both write them."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from mrc_cli.documents.verbatim import VerbatimBuilder

_ADORNMENT = re.compile(r"""([-=~^"'`#*+_.:])\1+\s*""")
_LIST_MARKER = re.compile(
    r"\s*(?:[-*+•]|\(?(?:\d{1,3}|[a-z#])[.)])[ \t]+\S(?!.* \*\r?$)"
)  # not a box's border
_MAX_TITLE_CHARACTERS = 160


class Heading(NamedTuple):
    """A heading in plain text. Those of one `style` have the same level."""

    title: str
    style: str
    line_count: int


class TextBlockBuilder(VerbatimBuilder):
    """Assigns heading levels in the order in which heading styles first occur."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._levels: dict[str, int] = {}

    def iter_paragraphs(self) -> Iterator[tuple[int, int]]:
        """Yield the start and end of each run of non-blank lines."""
        start_line = 0
        for is_blank, lines in groupby(self.lines, str.isspace):
            end_line = start_line + len(list(lines))
            if not is_blank:
                yield start_line, end_line
            start_line = end_line

    def add_styled_heading(self, start_line: int, heading: Heading) -> int:
        """Add a heading, and return the index of the line after it."""
        level = self._levels.setdefault(heading.style, len(self._levels) + 1)
        self.add_heading(start_line, start_line + heading.line_count, heading.title, level)
        return start_line + heading.line_count

    def start_run_in_section(self, title: str, style: str) -> None:
        """Start a section whose title is the beginning of its first paragraph."""
        self.headings.start_section(title, self._levels[style])

    def add_paragraph(self, start_line: int, end_line: int) -> None:
        """Add non-blank lines, split at each list marker."""
        if start_line == end_line:
            return
        item_lines = {i for i in range(start_line, end_line) if _LIST_MARKER.match(self.lines[i])}
        for start, end in pairwise(sorted({start_line, end_line, *item_lines})):
            self.add_prose(start, end, "list_item" if start in item_lines else "paragraph")


def match_underlined_heading(lines: Sequence[str]) -> Heading | None:
    """Match a title with an underline, and an optional overline, at the start of `lines`."""
    has_overline = len(lines) > 2 and _ADORNMENT.fullmatch(lines[0]) is not None
    if len(lines) < 2 or not _ADORNMENT.fullmatch(lines[1 + has_overline]):
        return None
    title, underline = lines[has_overline].strip(), lines[1 + has_overline].strip()
    if (
        len(title) > _MAX_TITLE_CHARACTERS
        or len(underline) < min(len(title), 4)
        or not any(map(str.isalnum, title))
    ):
        return None
    return Heading(title, underline[0] * (1 + has_overline), 2 + has_overline)
