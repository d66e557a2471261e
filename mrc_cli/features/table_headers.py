"""Infer the header rows of a table from its cell texts, and combine them for each column."""

import re
from collections.abc import Sequence
from itertools import zip_longest

MAX_HEADER_ROWS = 6
_MAX_HEADER_LENGTH = 100  # a header is repeated for each cell, so its length must be bounded
_NUMBER = re.compile(r"[-+−–(\s$€£¥₫]*+\d[\d.,\s]*+[)%\s$€£¥₫]*+")
_YEAR = re.compile(r"(?<![\d.,])(?:19|20)\d\d(?![.,]\d|\d\d)")
_YEAR_CELL = re.compile(r"(?:19|20)\d\d")

CellTexts = Sequence[str]


def is_number(text: str) -> bool:
    """Return whether `text` is an amount, such as `$ (1,200)` or `4%`. A bare year is not."""
    return bool(_NUMBER.fullmatch(text)) and not _YEAR_CELL.fullmatch(text)


def has_year(text: str) -> bool:
    return bool(_YEAR.search(text))


def shorten_header(text: str) -> str:
    return text[:_MAX_HEADER_LENGTH].rstrip(":： ")


def count_header_rows(header_rows: Sequence[CellTexts], body_rows: Sequence[CellTexts]) -> int:
    """Count the leading `body_rows` that are headers: most formats mark only one header row."""
    rows = list(header_rows)
    for index, row in enumerate(body_rows[:-1]):
        if len(rows) >= MAX_HEADER_ROWS or not _is_header_row(row, rows, body_rows[index + 1 :]):
            break
        rows.append(row)
    return len(rows) - len(header_rows)


def combine_column_headers(header_rows: Sequence[CellTexts]) -> list[str]:
    """Join each column's headers, omitting a title, and text that all period columns share."""
    rows = [[shorten_header(text) for text in row] for row in header_rows]
    rows = [row[:1] + _fill_merged_cells(row[1:]) for row in rows[:-1]] + rows[-1:]
    distinct_rows = [row for row in rows if len(set(row[1:]) - {""}) > 1]
    if any(has_year(text) for row in distinct_rows for text in row[1:]):
        rows = distinct_rows
    rows = [row for row in rows[:-1] if len(set(row)) > 1] + rows[-1:]
    columns = zip_longest(*rows, fillvalue="")
    return [" ".join(filter(None, dict.fromkeys(column))) for column in columns]


def _is_header_row(row: CellTexts, above: Sequence[CellTexts], below: Sequence[CellTexts]) -> bool:
    values = [text for text in row[1:] if text]
    if not values or any(map(is_number, values)) or (row[0] and set(row) == {row[0]}):
        return False
    heads_numbers = any(
        text and is_number(lower_text)
        for lower_row in below
        for text, lower_text in zip(row[1:], lower_row[1:], strict=False)
    )
    if not any(map(any, above)):
        return not row[0] or (heads_numbers and len(values) > 1)
    columns = list(zip_longest(*above, fillvalue=""))[1:]
    is_ambiguous = len(set(columns)) < len(columns) or not all(map(any, columns))
    if row[0] in {"", above[-1][0]}:
        return is_ambiguous or heads_numbers
    is_below_title = len(row) > 2 and len({text for texts in above for text in texts if text}) == 1
    return is_below_title or (is_ambiguous and heads_numbers)


def _fill_merged_cells(texts: list[str]) -> list[str]:
    """Repeat each header over the empty cells that it spans, whether it is centred or leftmost."""
    indexes = [index for index, text in enumerate(texts) if text]
    if not indexes:
        return texts
    width, remainder = divmod(len(texts), len(indexes))
    if not remainder and all(index // width == group for group, index in enumerate(indexes)):
        return [texts[index] for index in indexes for _ in range(width)]
    filled = texts[:1]
    for text in texts[1:]:
        filled.append(text or filled[-1])
    return filled
