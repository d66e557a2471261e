"""Parsing of JSON Lines and of multi-line JSON documents."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from mrc_cli import limits
from mrc_cli.datasets.text import (
    DECODE_ERROR_MESSAGE,
    NumberedLine,
    is_too_long,
    is_utf16_without_bom,
)
from mrc_cli.documents.charsets import has_undecoded_bytes
from mrc_cli.errors import MrcError, RecordError
from mrc_cli.records import NESTING_LIMIT_MESSAGE, ErrorRecord, encode_json, parse_float

# A one-based line number and the value parsed from that line.
NumberedValue = tuple[int, Any]

# orjson would round integers wider than 64 bits, and has no hook for floats.
STRICT_DECODER = msgspec.json.Decoder(float_hook=parse_float)
# Python and pandas write NaN for a missing value.
_LENIENT_DECODER = json.JSONDecoder(parse_float=parse_float, parse_constant=lambda _: None)
# Concatenated files keep their byte-order marks.
_WHITESPACE = re.compile(r"[\s\ufeff]*")


def parse_values(text: str) -> list[Any]:
    """Parse the JSON values in `text`. Output of `jq` or `cat` can contain several.

    Raises:
        RecordError: `text` is not valid JSON, or contains undecoded bytes.
    """
    try:
        return [STRICT_DECODER.decode(text)]
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        if has_undecoded_bytes(text) or is_utf16_without_bom(text):
            raise RecordError(DECODE_ERROR_MESSAGE) from None
    values, position = [], _skip_whitespace(text, 0)
    try:
        while position < len(text):
            value, position = _LENIENT_DECODER.raw_decode(text, position)
            values.append(value)
            position = _skip_whitespace(text, position)
    except RecursionError:
        raise RecordError(NESTING_LIMIT_MESSAGE) from None
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        cause = error.msg.removesuffix(" at")
        raise RecordError(f"not valid JSON: {cause} at {line}column {error.colno}") from None
    except ValueError:  # `sys.get_int_max_str_digits()` was exceeded
        raise RecordError("a number has too many digits. Write it as text") from None
    return values


def _skip_whitespace(text: str, position: int) -> int:
    match = _WHITESPACE.match(text, position)
    return match.end() if match else position


def get_encoding_error(value: Any) -> str | None:
    """Return the error from serialising `value` as JSON, or None if there is none."""
    try:
        encode_json(value)
    except RecordError as error:
        return str(error)
    return None


def is_incomplete_json(text: str) -> bool:
    """Return whether `text` is an incomplete prefix of valid JSON."""
    try:
        _LENIENT_DECODER.decode(text)
    except json.JSONDecodeError as error:
        return error.pos >= len(text.rstrip()) and error.msg.startswith("Expecting")
    except (RecursionError, ValueError):
        pass
    return False


def is_valid_json(text: str) -> bool:
    try:
        return bool(parse_values(text))
    except RecordError:
        return False


def is_json_object(text: str) -> bool:
    return text.lstrip().startswith("{") and is_valid_json(text)


def get_record_array(value: Any) -> list[Any] | None:
    """Return the array of records that is `value` or its `data` field, if any."""
    if isinstance(value, dict) and "question" not in value:
        value = value.get("data")
    is_array = isinstance(value, list) and any(isinstance(item, dict) for item in value)
    return value if is_array else None


def is_collection(value: Any) -> bool:
    return get_record_array(value) is not None


def parse_json_lines(lines: Iterable[NumberedLine]) -> Iterator[NumberedValue]:
    for line_number, text in lines:
        try:
            if text is None or is_too_long(text):
                raise RecordError(limits.LINE_TOO_LONG)
            values = parse_values(text.rstrip("\r\n"))
        except RecordError as error:
            values = [ErrorRecord({}, str(error), line_number)]
        for value in values:
            if not isinstance(value, dict | ErrorRecord):
                value = ErrorRecord({}, "the line is not a JSON object", line_number)
            yield line_number, value


def parse_json_document(lines: Iterable[NumberedLine], size: int) -> Iterator[NumberedValue]:
    """Parse all of `lines` as one text. `size` is the file size in bytes, or 0 if unknown."""
    texts: list[str] = []
    length = 0
    for line_number, text in lines:
        length += len(text or "")
        if text is None or max(size, length) > limits.MAX_FILE_BYTES:
            raise MrcError(limits.FILE_TOO_LARGE)
        if not texts:
            texts.append("\n" * (line_number - 1))  # preserves line numbers in error messages
        texts.append(text)
    document = "".join(texts)
    del texts
    return enumerate(parse_values(document), 1)
