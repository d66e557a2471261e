"""Mark headings, from the PDF's outline or else from font sizes and numbering."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from mrc_cli.documents.pdf.geometry import Line, Page, find_body_font_size, measure_text

_MAX_HEADING_LENGTH = 100
_MAX_HEADING_LINES = 3
_MIN_SIZE_RATIO = 1.15
_MAX_SIZE_LEVELS = 4
_LIST_DEPTH = 3  # of "1.", which also numbers list items
_CHINESE_NUMBER = r"[\d一二三四五六七八九十百零]+"
# Each pattern has the depth of the headings that it numbers. A decimal number adds its own depth.
_NUMBERINGS = [
    (
        re.compile(
            r"(?i)(?:part|chapter|appendix|annex|schedule|exhibit|phần|chương|phụ lục) "
            r"(?:\d+|[ivx]+|[a-z])\b(?!\.\d)"
        ),
        1,
    ),
    (re.compile(rf"第 ?{_CHINESE_NUMBER} ?[编篇章]"), 1),
    (re.compile(r"(?i)(?:article|section|điều|mục) (?:\d+|[ivx]+)\b(?!\.\d)|[IVX]+\. "), 2),
    (re.compile(rf"第 ?{_CHINESE_NUMBER} ?[节節条條]|[一二三四五六七八九十]+、"), 2),
]
_DECIMAL_NUMBER = re.compile(r"(?i:section )?(\d{1,2}(?:\.\d{1,2})*)(?:\. ?| )(?=[^\W\d])")
_NUMBER_PREFIX = re.compile(r"(?i)^(?:(?:chapter|appendix|part) )?(?:\d+|[a-z]\b)(?:\.\d+)*\.? ?")


class OutlineEntry(NamedTuple):
    title: str
    level: int
    page_index: int


def mark_headings(pages: list[Page], outline: list[OutlineEntry]) -> None:
    """Set `heading_level` on the lines of each heading."""
    page_lines = [
        [box for box in page.boxes if isinstance(box, Line) and not box.is_contents]
        for page in pages
    ]
    matches = list(_match_outline(page_lines, outline))
    if len({id(line) for line, _ in matches}) >= max(2, len(outline) / 2):
        for line, level in matches:
            line.heading_level = level
        return
    groups = [group for lines in page_lines for group in _group_by_style(lines)]
    _mark_numbered_headings(groups)
    _mark_large_headings(groups)


def _mark_large_headings(groups: list[list[Line]]) -> None:
    min_size = _MIN_SIZE_RATIO * find_body_font_size(line for group in groups for line in group)
    headings = [
        group
        for group in groups
        if group[0].font_size >= min_size and _is_title(group) and group[-1].text[-1] != "."
    ]
    sizes = sorted({round(group[0].font_size) for group in headings}, reverse=True)
    for group in headings:
        for line in group:
            line.heading_level = min(sizes.index(round(line.font_size)) + 1, _MAX_SIZE_LEVELS)


def _mark_numbered_headings(groups: list[list[Line]]) -> None:
    """Mark short or emphasised numbered lines, at each depth where they are the majority.

    Where most numbers start a paragraph, a heading would extend over the clauses that follow it.
    """
    groups_by_depth = defaultdict(list)
    for group in groups:
        if depth := _find_numbering_depth(group[0].text):
            groups_by_depth[depth].append(group)
    for depth, numbered_groups in groups_by_depth.items():
        headings = [group for group in numbered_groups if _is_numbered_title(group, depth)]
        if 2 * len(headings) >= len(numbered_groups) or depth == _LIST_DEPTH:
            for line in chain.from_iterable(headings):
                line.heading_level = _MAX_SIZE_LEVELS + depth


def _is_title(group: list[Line]) -> bool:
    text = " ".join(line.text for line in group)
    return (
        len(group) <= _MAX_HEADING_LINES
        and measure_text(text) <= _MAX_HEADING_LENGTH
        and not text.endswith((",", ";", "，", "；", "。"))
        and not text[0].islower()
        and sum(map(str.isalpha, text)) >= 2
    )


def _is_numbered_title(group: list[Line], depth: int) -> bool:
    text = " ".join(line.text for line in group)
    is_short = measure_text(text) <= 50 and not text.endswith((".", ":", "："))
    return _is_title(group) and (
        group[0].is_bold or text.isupper() or (is_short and depth != _LIST_DEPTH)
    )


def _match_outline(
    page_lines: list[list[Line]], outline: list[OutlineEntry]
) -> Iterator[tuple[Line, int]]:
    """Yield the lines that spell each entry on its page, with the entry's level."""
    page_index = -1
    candidates: dict[str, list[list[Line]]] = {}
    for entry in sorted(outline, key=lambda entry: entry.page_index):
        if entry.page_index != page_index:
            page_index, candidates = entry.page_index, {}
            lines = page_lines[page_index]
            for start in range(len(lines)):
                for end in range(start + 1, min(start + _MAX_HEADING_LINES, len(lines)) + 1):
                    text = " ".join(line.text for line in lines[start:end])
                    candidates.setdefault(_normalise_title(text), []).append(lines[start:end])
        if groups := candidates.get(_normalise_title(entry.title)):
            group = max(groups, key=lambda group: (group[0].font_size, group[0].is_bold))
            groups.remove(group)
            yield from ((line, entry.level) for line in group)


def _normalise_title(text: str) -> str:
    return re.sub(r"[\W_]+", "", _NUMBER_PREFIX.sub("", text) or text).casefold()


def _group_by_style(lines: list[Line]) -> list[list[Line]]:
    """Group adjacent lines of equal font size, weight and case."""
    groups: list[list[Line]] = []
    for line in lines:
        previous = groups[-1][-1] if groups else None
        if (
            previous
            and (previous.font_size, previous.is_bold) == (line.font_size, line.is_bold)
            and 0 < line.top - previous.top < 1.6 * line.font_size
            and (
                line.text[0].islower()
                or previous.text.isupper() == line.text.isupper()
                or (previous.is_wrapped and not previous.text.endswith("."))
            )
        ):
            groups[-1].append(line)
        else:
            groups.append([line])
    return groups


def _find_numbering_depth(text: str) -> int:
    """Return the depth of the number that starts `text`, or 0 if it has none."""
    for pattern, depth in _NUMBERINGS:
        if pattern.match(text):
            return depth
    match = _DECIMAL_NUMBER.match(text)
    if not match or text[match.end()].islower():  # a quantity: "2.5 litres"
        return 0
    return _LIST_DEPTH + match[1].removesuffix(".0").count(".")
