"""Formatting of rows as CSV, Markdown, LaTeX or a terminal table, with all cell text escaped."""

import csv
import io
import re
from typing import Any

from mrc_cli.commands.escapes import escape_controls
from mrc_cli.records import Record, encode_json

_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&$]")
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a row's final `\\`, LaTeX would parse these as an argument.
    | {character: f"{{{character}}}" for character in "[*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "≤": r"$\leq$", "\n": " "}
)


def format_csv(rows: list[Record]) -> str:
    from mrc_cli.datasets.formats.formula_escaping import encode_cell

    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_STRINGS)
    writer.writerows(map(encode_cell, cells) for cells in _build_grid(rows))
    return text.getvalue()


def format_markdown(rows: list[Record]) -> str:
    header, *body = (list(map(_format_markdown_cell, cells)) for cells in _build_grid(rows))
    grid = [header, ["---"] * len(header), *body]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in grid) + "\n"


def format_latex(rows: list[Record]) -> str:
    """Format a `tabular` environment that requires no package."""
    grid = _build_grid(rows)
    header, *body = (
        " & ".join(_format_cell(cell).translate(_LATEX_ESCAPES) for cell in cells) + r" \\"
        for cells in grid
    )
    alignment = "".join(
        "r" if _is_numeric(values) else "l" for _, *values in zip(*grid, strict=True)
    )
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", "", ""])


def format_table(rows: list[Record], styled: bool) -> str:
    from mrc_cli.commands.table_view import Column, render_table

    columns = [
        Column(
            escape_controls(name),
            list(map(_format_cell, values)),
            numeric=_is_numeric(values),
        )
        for name, *values in zip(*_build_grid(rows), strict=True)
    ]
    return render_table(columns, styled)


def _is_numeric(values: list[Any]) -> bool:
    return all(isinstance(value, int | float | None) for value in values)


def _build_grid(rows: list[Record]) -> list[list[Any]]:
    """Return a header of all field names, followed by each row's values in that order."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    return [header, *([row.get(name) for name in header] for row in rows)]


def _format_markdown_cell(value: Any) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _format_cell(value)).replace("\n", "<br>")


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 1 or value == 0 else f"{value:.3g}"
    if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
        return ", ".join(map(_format_cell, value))
    if value is None:
        return ""
    return escape_controls(value if isinstance(value, str) else encode_json(value).decode())
