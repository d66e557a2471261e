"""Conversion of worksheet numbers and dates to text."""

import datetime
import re
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

_NUMBER_FORMAT = re.compile(
    r"(?P<currency>[$£€¥￥]?)(?P<grouped>#,##)?0(?:\.(?P<decimals>0+))?(?P<percent>%)?(?![\dE.,#])"
)
_STRIP_QUOTING = str.maketrans("", "", '"\\')
_SWAP_SEPARATORS = str.maketrans(",.", ".,")
_FULL_DATE_FORMATS: tuple[str, ...] = (
    *("{y}年{m}月{d}日", "{d} {name} {y}", "{name} {d}, {y}", "{y}-{m}-{d}", "{y}/{m}/{d}"),
    *("{d}/{m}/{y}", "{m}/{d}/{y}", "{d}-{m}-{y}", "{d}.{m}.{y}"),
)
_NO_YEAR_FORMATS = (
    "{m}月{d}日",
    "{d} {name}",
    "{name} {d}",
    "{d}/{m}",
    "{m}/{d}",
    "{d}-{m}",
    "{m}-{d}",
)
_NO_DAY_FORMATS = ("{y}年{m}月", "{name} {y}", "{m}/{y}", "{y}-{m}")


class TypedCell(str):
    """A number or date cell, with the text variants that its author may have entered."""

    variants: tuple[str, ...]

    def __new__(cls, text: str, variants: Iterable[str]) -> "TypedCell":
        cell = super().__new__(cls, text)
        cell.variants = (text, *variants)
        return cell

    def find_in_passage(self, passage: str) -> str:
        """Return the first variant that occurs in `passage` and is not part of a longer number."""
        for variant in self.variants:
            pattern = rf"(?<!\d)(?<!\d[.,/:-]){re.escape(variant)}(?![.,/:-]?\d)"
            if match := re.search(pattern, passage, re.IGNORECASE):
                return match[0]
        return str(self)


def format_cell(cell: Any) -> str:
    value, number_format = cell.value, cell.number_format
    if value is None:
        return ""
    if isinstance(value, str):
        return value.replace("_x000D_", "\r")
    if isinstance(value, bool):
        return TypedCell(str(value), ())
    if isinstance(value, int | float):
        return _format_number(value, number_format)
    if isinstance(value, datetime.time):
        text = f"{value:%H:%M:%S}".removesuffix(":00")
        return TypedCell(text, [text.removeprefix("0"), f"{value:%H:%M:%S}"])
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return TypedCell(value.date().isoformat(), _format_dates(value, number_format))
    return str(value)


def _format_number(value: float, number_format: str) -> TypedCell:
    """Format `value` as displayed, with variants for other separators and trailing zeros."""
    match = _NUMBER_FORMAT.match(number_format.split(";")[0].translate(_STRIP_QUOTING))
    unformatted = str(value) if isinstance(value, int) else f"{value:.15g}"
    if match is None:
        text, currency = unformatted, ""
    else:
        digits, format_type = len(match["decimals"] or ""), "%" if match["percent"] else "f"
        text = format(value, f"{',' if match['grouped'] else ''}.{digits}{format_type}")
        currency = match["currency"]
    padded = (f"{value:.{digits}f}" for digits in (1, 2, 3) if round(value, digits) == value)
    forms = [currency + text, text, unformatted, f"{value:,.15g}", *padded]
    return TypedCell(
        currency + text, [v for form in forms for v in (form, form.translate(_SWAP_SEPARATORS))]
    )


def _format_dates(date: datetime.datetime, number_format: str) -> Iterator[str]:
    """Yield text variants of `date`. A day or year that `number_format` omits may be a default."""
    format_codes = re.sub(r'"[^"]*"|\[[^]]*\]', "", number_format.lower())
    patterns = _FULL_DATE_FORMATS
    if "y" not in format_codes:
        patterns += _NO_YEAR_FORMATS
    elif "d" not in format_codes:
        patterns += _NO_DAY_FORMATS
    for pattern in patterns:
        for name in (f"{date:%B}", f"{date:%b}"):
            for day, month in product(("", "02"), repeat=2):
                yield pattern.format(
                    y=date.year, m=format(date.month, month), d=format(date.day, day), name=name
                )
