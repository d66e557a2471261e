"""Reversible escaping of CSV text that a spreadsheet would evaluate as a formula.

Quoting alone is insufficient. An import with another delimiter ignores a quote in mid-line, so a
cell can also start after any semicolon, tab, `|` or line break inside the text.

Text that already has apostrophes at such an offset gets one more, which makes unescaping exact.
"""

import re
from typing import Any

from mrc_cli.records import encode_json_line

_OPERATOR = r"[=+\-@＝＋－＠]"
_SEPARATOR = r"[;|\t\r\n]"
_LEADING_FORMULA = rf"'*+(?:[\s\x00-\x1f]*+{_OPERATOR}|[\t\r])"
_INNER_FORMULA = rf"""'*+(?:(?!{_SEPARATOR})[\s\x00-\x1f"])*+{_OPERATOR}"""

_UNESCAPED_START = re.compile(_LEADING_FORMULA)
_ESCAPED_START = re.compile(f"'{_LEADING_FORMULA}")
_UNESCAPED_SEPARATOR = re.compile(f"{_SEPARATOR}(?={_INNER_FORMULA})")
_ESCAPED_SEPARATOR = re.compile(f"({_SEPARATOR})'(?={_INNER_FORMULA})")


def escape_formulas(text: str) -> str:
    """Insert an apostrophe at each offset of `text` where a formula could start."""
    prefix = "'" if _UNESCAPED_START.match(text) else ""
    return prefix + _UNESCAPED_SEPARATOR.sub(r"\g<0>'", text)


def unescape_formulas(cell: str) -> str:
    """Invert `escape_formulas`."""
    if "'" not in cell:
        return cell
    text = _ESCAPED_SEPARATOR.sub(r"\1", cell)
    return text[1:] if _ESCAPED_START.match(text) else text


def encode_cell(value: Any) -> str | float | None:
    """Convert a field to a `csv.writer` value: escaped text, a number, None, or escaped JSON."""
    if isinstance(value, str):
        return escape_formulas(value)
    if isinstance(value, int | float | None) and not isinstance(value, bool):
        return value
    # In JSON, an escape sequence for the separator leaves the value unchanged.
    json_text = encode_json_line(value).decode().rstrip()
    return _UNESCAPED_SEPARATOR.sub(lambda match: f"\\u{ord(match[0]):04x}", json_text)
