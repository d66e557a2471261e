"""Find tables whose cells are bounded by ruling lines."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product, zip_longest

import numpy as np

from mrc_cli.documents.pdf.geometry import Table, TextBox, group_rows, merge_boxes, merge_words
from mrc_cli.documents.pdf.graphics import Graphics, Rule
from mrc_cli.features.table_headers import is_number

_TOLERANCE = 3  # points; nearer rules are one rule
_MAX_RULES = 1000  # in each direction, after merging
_MAX_CELL_WORDS = 400  # a larger cell is a frame around the page's text

_Position = tuple[int, int]  # row index, column index


def extract_ruled_tables(
    words: list[TextBox], graphics: Graphics
) -> tuple[list[Table], list[TextBox]]:
    """Return the tables, and the words outside them. A cell's lines are joined by newlines."""
    tables = []
    for horizontal_rules, vertical_rules in _iter_grids(graphics):
        ys = _find_boundaries(horizontal_rules, vertical_rules)
        xs = _find_boundaries(vertical_rules, horizontal_rules)
        if min(len(xs), len(ys)) < 3:
            continue
        origins = _find_cell_origins(xs, ys, horizontal_rules, vertical_rules)
        cell_words, outside_words = defaultdict(list), []
        for word in words:
            position = bisect(ys, word.center_y) - 1, bisect(xs, word.center_x) - 1
            if position in origins:
                cell_words[origins[position]].append(word)
            else:
                outside_words.append(word)
        row_indexes = sorted({row for row, _ in cell_words})
        column_indexes = sorted({column for _, column in cell_words})
        if (
            min(len(row_indexes), len(column_indexes)) < 2
            or max(map(len, cell_words.values())) > _MAX_CELL_WORDS
        ):
            continue
        texts = {origin: _join_cell(words) for origin, words in cell_words.items()}
        rows = [
            [texts.get(origins[row, column], "") for column in column_indexes]
            for row in row_indexes
        ]
        rows = [subrow for row in rows for subrow in _split_unruled_rows(row)]
        font_size = next(iter(cell_words.values()))[0].font_size
        tables.append(Table("", xs[0], ys[0], xs[-1], ys[-1], font_size, rows=rows))
        words = outside_words
    return tables, words


def _iter_grids(graphics: Graphics) -> Iterator[tuple[list[Rule], list[Rule]]]:
    """Yield the horizontal and vertical rules of each connected set of rules."""
    horizontal_rules = _merge_rules(graphics.horizontal_rules)
    vertical_rules = _merge_rules(graphics.vertical_rules)
    if not (0 < len(horizontal_rules) <= _MAX_RULES and 0 < len(vertical_rules) <= _MAX_RULES):
        return
    y, left, right = np.array(horizontal_rules).T[:, :, None]  # each (horizontal_count, 1)
    x, top, bottom = np.array(vertical_rules).T  # each (vertical_count,)
    crosses = (np.maximum(left - x, x - right) <= _TOLERANCE) & (
        np.maximum(top - y, y - bottom) <= _TOLERANCE
    )
    is_unvisited = crosses.any(axis=1)
    while is_unvisited.any():
        rows = np.array([is_unvisited.argmax()])
        while True:
            columns = np.flatnonzero(crosses[rows].any(axis=0))
            previous_count, rows = len(rows), np.flatnonzero(crosses[:, columns].any(axis=1))
            if len(rows) == previous_count:
                break
        is_unvisited[rows] = False
        yield [horizontal_rules[row] for row in rows], [vertical_rules[index] for index in columns]


def _merge_rules(rules: list[Rule]) -> list[Rule]:
    """Snap nearly collinear rules to one position, and join those that touch."""
    snapped_rules: list[Rule] = []
    for rule in sorted(rules):
        if snapped_rules and rule.position - snapped_rules[-1].position <= _TOLERANCE:
            rule = rule._replace(position=snapped_rules[-1].position)
        snapped_rules.append(rule)
    merged_rules: list[Rule] = []
    for rule in sorted(snapped_rules):
        previous = merged_rules[-1] if merged_rules else None
        if (
            previous
            and previous.position == rule.position
            and rule.start <= previous.end + _TOLERANCE
        ):
            merged_rules[-1] = previous._replace(end=max(previous.end, rule.end))
        else:
            merged_rules.append(rule)
    return merged_rules


def _find_boundaries(rules: list[Rule], crossing_rules: list[Rule]) -> list[float]:
    """Return the cell boundaries on one axis, including those of a table with no outer border."""
    boundaries = sorted({rule.position for rule in rules})
    if (start := min(rule.start for rule in crossing_rules)) < boundaries[0] - _TOLERANCE:
        boundaries.insert(0, start)
    if (end := max(rule.end for rule in crossing_rules)) > boundaries[-1] + _TOLERANCE:
        boundaries.append(end)
    return boundaries


def _find_cell_origins(
    xs: list[float], ys: list[float], horizontal_rules: list[Rule], vertical_rules: list[Rule]
) -> dict[_Position, _Position]:
    """Map each grid position to the top left position of its possibly merged cell."""
    top_borders = _find_borders(horizontal_rules, xs)
    left_borders = _find_borders(vertical_rules, ys)
    origins: dict[_Position, _Position] = {}
    for row, column in product(range(len(ys) - 1), range(len(xs) - 1)):
        if column and (xs[column], row) not in left_borders:
            origins[row, column] = origins[row, column - 1]
        elif row and (ys[row], column) not in top_borders:
            origins[row, column] = origins[row - 1, column]
        else:
            origins[row, column] = row, column
    return origins


def _find_borders(rules: list[Rule], boundaries: list[float]) -> set[tuple[float, int]]:
    """Return each rule's position with the index of every interval whose midpoint it covers."""
    midpoints = [(start + end) / 2 for start, end in pairwise(boundaries)]
    return {
        (rule.position, index)
        for rule in rules
        for index in range(bisect(midpoints, rule.start), bisect(midpoints, rule.end))
    }


def _split_unruled_rows(row: list[str]) -> list[list[str]]:
    """Split a row whose cells have equally many lines, if a cell has a number on each line."""
    cell_lines = [cell.split("\n") for cell in row]
    line_count = max(map(len, cell_lines))
    if any(len(lines) < line_count for lines in cell_lines if lines[0]) or not any(
        all(map(is_number, lines)) for lines in cell_lines if lines[0]
    ):
        return [row]
    return [list(cells) for cells in zip_longest(*cell_lines, fillvalue="")]


def _join_cell(words: list[TextBox]) -> str:
    return "\n".join(merge_boxes(row).text for row in group_rows(merge_words(words)))
