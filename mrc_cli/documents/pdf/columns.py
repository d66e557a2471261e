"""Arrange the spans of a page into lines, in reading order."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from statistics import median

from mrc_cli.documents.pdf.geometry import (
    MIN_GUTTER_EMS,
    Line,
    TextBox,
    find_body_font_size,
    group_rows,
    is_han,
    measure_text,
    merge_boxes,
)

_MAX_DEPTH = 4
_MAX_CANDIDATES = 5
_MIN_COLUMN_EMS = 8
_MIN_WRAPPED_FRACTION = 0.75

_Rows = list[list[TextBox]]


def arrange_lines(boxes: list[TextBox]) -> list[TextBox]:
    """Return the lines, tables and fields of a page, column by column."""
    return [
        line
        for rows in _iter_regions(group_rows(boxes), find_body_font_size(boxes))
        for line in _iter_lines(rows)
    ]


def _iter_regions(rows: _Rows, font_size: float, depth: int = 0) -> Iterator[_Rows]:
    """Split `rows` recursively at gutters, and yield regions of one column in reading order."""
    if not rows:
        return
    for x in _find_column_starts(rows, font_size) if depth < _MAX_DEPTH else ():
        regions: list[_Rows] = [[]]
        for run in _iter_runs(rows, x, font_size):
            boxes = [box for row in run for box in row]
            left_rows = group_rows(box for box in boxes if box.right <= x)
            right_rows = group_rows(box for box in boxes if box.right > x)
            if _are_columns(left_rows, right_rows, font_size):
                regions += [left_rows, right_rows, []]
            else:
                regions[-1] += run
        if len(regions) > 1:
            for region in regions:
                yield from _iter_regions(region, font_size, depth + 1)
            return
    yield rows


def _find_column_starts(rows: _Rows, font_size: float) -> list[int]:
    """Return the most frequent left edges that leave room for a column before them."""
    min_x = min(row[0].left for row in rows) + _MIN_COLUMN_EMS * font_size
    counts = Counter(int(box.left) for row in rows for box in row if box.left > min_x)
    return sorted(x for x, count in counts.most_common(_MAX_CANDIDATES) if count > 1)


def _iter_runs(rows: _Rows, x: float, font_size: float) -> Iterator[_Rows]:
    """Split `rows` into runs that all cross the gutter to the left of `x`, or all leave it free."""
    gutter_center = x - MIN_GUTTER_EMS * font_size / 2
    for _, group in groupby(rows, lambda row: any(b.left < gutter_center < b.right for b in row)):
        run = list(group)
        end = max((index for index, row in enumerate(run) if row[-1].right > x), default=0) + 1
        # The left column may be the longer one, but text after a blank line follows both.
        while end < len(run) and run[end][0].top - run[end - 1][0].bottom < 1.5 * font_size:
            end += 1
        yield run[:end]
        yield run[end:]


def _are_columns(left_rows: _Rows, right_rows: _Rows, font_size: float) -> bool:
    """Distinguish columns of text from the cells of a table and from coincident spaces."""
    row_count = min(len(left_rows), len(right_rows))
    if row_count < 2:
        return False
    gutter = min(row[0].left for row in right_rows) - max(row[-1].right for row in left_rows)
    if gutter < (MIN_GUTTER_EMS / 2 if row_count >= 8 else 1.5) * font_size:
        return False
    sides = [
        [" ".join(box.text for box in row) for row in rows] for rows in (left_rows, right_rows)
    ]
    length = min(median(map(measure_text, texts)) for texts in sides)
    # A producer that draws one whole side before the other has laid them out as columns.
    left_indexes = [row[0].stream_index for row in left_rows]
    right_indexes = [row[0].stream_index for row in right_rows]
    if max(left_indexes) < min(right_indexes) and row_count >= 4 and length >= 16:
        return True
    return length >= 20 and all(map(_is_prose, sides))


def _is_prose(texts: list[str]) -> bool:
    """Return whether sentences continue from line to line."""
    if is_han(texts[0][-1:]):
        return any("。" in text or "，" in text for text in texts) and not all(
            text.endswith("。") for text in texts
        )
    continuation_count = sum(
        second[:1].islower() and not first.endswith(".") for first, second in pairwise(texts)
    )
    has_sentence = any(not text.islower() for text in texts) and any("." in text for text in texts)
    return has_sentence and 3 * continuation_count >= len(texts) - 1


def _iter_lines(rows: _Rows) -> Iterator[TextBox]:
    left, right = min(row[0].left for row in rows), max(row[-1].right for row in rows)
    for row in rows:
        for box_class, group in groupby(row, type):
            if box_class is not TextBox:
                yield from group
                continue
            spans = list(group)
            box = merge_boxes(spans)
            yield Line(
                box.text,
                box.left,
                box.top,
                box.right,
                box.bottom,
                box.font_size,
                box.is_bold,
                spans=spans,
                is_wrapped=box.right - left >= _MIN_WRAPPED_FRACTION * (right - left)
                and measure_text(box.text) >= 16,
            )
