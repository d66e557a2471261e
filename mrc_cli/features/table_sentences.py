"""Rewrite each table cell as a sentence with its headers: readers are trained on prose."""

from collections.abc import Iterator
from typing import NamedTuple

from mrc_cli.features.table_headers import has_year, is_number
from mrc_cli.features.tables import BodyRow, Cell, Row, Table, build_row_header, iter_body_rows
from mrc_cli.features.text_view import Edit
from mrc_cli.languages.detection import detect_text_language

_LANGUAGE_SAMPLE_LENGTH = 1000


class _Templates(NamedTuple):
    """The text before a cell's value, by type of column header, and the punctuation."""

    period: str
    attribute: str
    one_header: str
    separator: str
    terminator: str


_TEMPLATES = {
    "en": _Templates("{row} in {column} is ", "The {column} of {row} is ", "{row} is ", ", ", ". "),
    "vi": _Templates("{row} trong {column} là ", "{column} của {row} là ", "{row} là ", ", ", ". "),
    "zh": _Templates("{column}的{row}是", "{row}的{column}是", "{row}是", "，", "。"),
}


def generate_table_edits(text: str, table: Table) -> Iterator[Edit]:
    """Yield the edits that rewrite `table`. Only the pipes and the delimiter row are deleted."""
    sample = text[table.start : min(table.end, table.start + _LANGUAGE_SAMPLE_LENGTH)]
    templates = _TEMPLATES.get(detect_text_language(sample), _TEMPLATES["en"])
    segments = [segment for row in table.header_rows for segment in _list_cells(row, templates)]
    for body_row in iter_body_rows(text, table):
        segments += _build_sentences(table, body_row, templates)
    offset, pending_text = table.start, ""
    for segment in segments:
        if isinstance(segment, str):
            pending_text += segment
            continue
        yield from _replace_gap(offset, segment.start, pending_text)
        if is_number(segment.text):  # any part of it maps to all of it, with its sign and unit
            yield Edit(segment.start, segment.end, segment.text)
        offset, pending_text = segment.end, ""
    yield from _replace_gap(offset, table.end, f"{pending_text.rstrip()}\n")


def _replace_gap(start: int, end: int, text: str) -> Iterator[Edit]:
    """Replace the pipes between two cells with inserted text.

    A token such as `).` joins a cell to the punctuation after it, which is therefore inserted
    before the pipes: otherwise the token's span would include them.
    """
    remainder = text.lstrip(".,。，")
    yield Edit(start, start, text.removesuffix(remainder))
    yield Edit(start, end)
    yield Edit(end, end, remainder)


def _list_cells(row: Row, templates: _Templates) -> list[str | Cell]:
    """Return the row's distinct cells as one sentence."""
    cells = {cell.text: cell for cell in reversed(row.cells) if cell.text}.values()
    segments: list[str | Cell] = []
    for cell in sorted(cells):
        segments += [cell, templates.separator]
    return [*segments[:-1], templates.terminator] if segments else []


def _build_sentences(table: Table, body_row: BodyRow, templates: _Templates) -> list[str | Cell]:
    """Return a sentence for each cell after the first, as inserted texts and source cells."""
    row, section = body_row.row, body_row.section_label
    first = row.cells[0]
    values = [(column, cell) for column, cell in enumerate(row.cells) if column and cell.text]
    if body_row.section is row or not values:
        return _list_cells(row, templates)
    segments: list[str | Cell] = []
    for column, cell in values:
        row_header = build_row_header(table, body_row, column)
        column_header = table.get_column_header(column)
        template = templates.period if has_year(column_header) else templates.attribute
        if not column_header:
            template = templates.one_header
        elif not (row_header or section):
            template, row_header = templates.one_header, column_header
        before, after = (part.format(column=column_header) for part in template.split("{row}"))
        # The first sentence has the source's row header, so that it can be an answer too.
        subject = first if first.text and not segments else row_header
        segments += [before, section and f"{section} ", subject, after, cell]
        segments.append(" " if cell.text[-1] in ".!?。！？" else templates.terminator)
    return segments
