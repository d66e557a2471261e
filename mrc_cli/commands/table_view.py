"""Terminal tables. Cells wrap at word boundaries; excess columns continue in a second table."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_COLUMN_SPACING = 2
_MIN_WRAPPED_CELL_LENGTH = 16
_MAX_WORD_WIDTH = 26  # a longer word may be split across lines
_NON_TERMINAL_WIDTH = 160


@dataclass
class Column:
    heading: str
    cells: list[str]
    numeric: bool

    @cached_property
    def min_width(self) -> int:
        words = [" ", *self.heading.split()]
        for cell in self.cells:
            words += cell.split() if len(cell) >= _MIN_WRAPPED_CELL_LENGTH else [cell]
        return min(max(map(cell_len, words)), _MAX_WORD_WIDTH)

    @cached_property
    def full_width(self) -> int:
        lines = "\n".join([self.heading, *self.cells]).split("\n")
        return max(self.min_width, *map(cell_len, lines))


def render_table(columns: list[Column], styled: bool) -> str:
    console = Console(force_terminal=styled, width=None if styled else _NON_TERMINAL_WIDTH)
    with console.capture() as capture:
        for group in _split_columns(columns, console.width):
            table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False)
            for column, width in zip(group, _fit_widths(group, console.width), strict=True):
                if column.numeric:
                    table.add_column(Text(column.heading), justify="right", width=width)
                else:
                    table.add_column(Text(column.heading), overflow="fold", width=width)
            for row in zip(*(column.cells for column in group), strict=True):
                table.add_row(*map(Text, row))
            console.print(table)
    return capture.get()


def _split_columns(columns: list[Column], max_width: int) -> Iterator[list[Column]]:
    """Split columns into groups that fit `max_width`, repeating the first as the row label."""
    group = columns[:1]
    for column in columns[1:]:
        width = sum(member.min_width + _COLUMN_SPACING for member in [*group, column])
        if len(group) > 1 and width > max_width:
            yield group
            group = columns[:1]
        group.append(column)
    yield group


def _fit_widths(columns: list[Column], max_width: int) -> list[int]:
    """Fit columns to `max_width`, first shrinking the one furthest above its minimum width."""
    widths = [min(column.full_width, max_width) for column in columns]
    for _ in range(sum(widths) + _COLUMN_SPACING * len(widths) - max_width):
        index = max(range(len(widths)), key=lambda i: widths[i] - columns[i].min_width)
        widths[index] = max(widths[index] - 1, 1)
    return widths
