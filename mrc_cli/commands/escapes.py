"""Escaping of the control characters that a terminal would interpret."""

import re

# Controls other than tab and newline, the bidi controls, and a file name's undecodable bytes.
_CONTROL_CHARACTER = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def escape_controls(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def escape_json_controls(data: bytes) -> bytes:
    """Replace control characters with JSON escapes, which leaves the decoded values unchanged."""
    return _CONTROL_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()
