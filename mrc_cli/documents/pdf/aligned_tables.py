"""Find tables that have no vertical rules, from the alignment of their cells."""

import re
from bisect import bisect
from collections.abc import Iterator

from mrc_cli.documents.pdf.geometry import Line, Table, TextBox, merge_boxes

_MIN_ROWS = 3
_MIN_CELL_GAP_EMS = 1.3
_MAX_ROW_GAP_EMS = 2
_MAX_MEAN_CELL_LENGTH = 25
_CURRENCY_SIGNS = frozenset("$€£¥")
_LIST_MARKER = re.compile(r"\W|\(?\w{1,3}[.)]|\d+(\.\d+)+\.?")


def merge_aligned_tables(boxes: list[TextBox]) -> Iterator[TextBox]:
    """Replace each run of lines whose short cells form columns with a table."""
    run: list[Line] = []
    for box in boxes:
        is_row = isinstance(box, Line) and not box.is_contents and len(_split_cells(box)) > 1
        if run and not (
            is_row and -box.font_size < box.top - run[-1].bottom < _MAX_ROW_GAP_EMS * box.font_size
        ):
            yield from _convert_run(run)
            run = []
        if is_row and isinstance(box, Line):
            run.append(box)
        else:
            yield box
    yield from _convert_run(run)


def _split_cells(line: Line) -> list[TextBox]:
    groups = [[line.spans[0]]]
    for span in line.spans[1:]:
        previous = groups[-1][-1]
        is_adjacent = span.left - previous.right < _MIN_CELL_GAP_EMS * line.font_size
        if previous.text in _CURRENCY_SIGNS or (is_adjacent and span.text not in _CURRENCY_SIGNS):
            groups[-1].append(span)
        else:
            groups.append([span])
    return [merge_boxes(group) for group in groups]


def _convert_run(lines: list[Line]) -> list[TextBox]:
    """Return `lines` as one table, or unchanged if they are not one."""
    if len(lines) < _MIN_ROWS:
        return list(lines)
    cell_rows = [_split_cells(line) for line in lines]
    column_lefts: list[float] = []
    right = float("-inf")
    for cell in sorted((cell for row in cell_rows for cell in row), key=lambda cell: cell.left):
        if cell.left > right:
            column_lefts.append(cell.left)
        right = max(right, cell.right)
    rows = [[""] * len(column_lefts) for _ in lines]
    for row, cells in zip(rows, cell_rows, strict=True):
        for cell in cells:
            index = bisect(column_lefts, cell.left) - 1
            if row[index]:
                return list(lines)
            row[index] = cell.text
    values = [cell for row in rows for cell in row[1:] if cell]
    label_count = sum(row[0].endswith((":", "：")) for row in rows)
    marker_count = sum(bool(_LIST_MARKER.fullmatch(row[0])) for row in rows)
    if (
        len(column_lefts) < 3  # two columns are labels and values, which are readable as lines
        or sum(map(len, values)) > _MAX_MEAN_CELL_LENGTH * len(values)
        or 2 * max(label_count, marker_count) > len(rows)
        or not all(rows[0][1:])
        or rows[0][0].endswith((":", "："))
    ):
        return list(lines)
    top, bottom = lines[0].top, lines[-1].bottom
    return [Table("", column_lefts[0], top, right, bottom, lines[0].font_size, rows=rows)]
