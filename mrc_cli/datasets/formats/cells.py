"""Parsing of table cells: column names, and lists or objects written as text."""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from mrc_cli.datasets.json_text import STRICT_DECODER
from mrc_cli.errors import RecordError
from mrc_cli.records import encode_json

KNOWN_COLUMNS = {
    *("id", "question", "context", "documents", "answer", "answers", "answer_start"),
    *("is_impossible", "title", "lang", "dataset", "split", "official_data", "prediction"),
}
_COLUMN_ALIASES = {
    "answer_text": "answer",
    "answers.text": "answer",
    "answers.answer_start": "answer_start",
    "answerstart": "answer_start",
    "isimpossible": "is_impossible",
}
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# numpy's `array(['a'], dtype=object)` and `['a' 'b']`, outside strings.
_NUMPY_SYNTAX = re.compile(
    rf"(?P<item>{_STRING}|\d++)(?P<gap>\s++(?=['\"\d-]))?|array(?=\()|,\s*+dtype=[^)]*+"
)


@lru_cache(maxsize=1024)
def normalise_column_name(header: str) -> str:
    """Return the field name of a known column, or else the stripped `header`."""
    header = header.replace("\ufeff", "").strip()
    name = re.sub(r"[\s_-]+", "_", header.lower())
    return name if name in KNOWN_COLUMNS else _COLUMN_ALIASES.get(name, header)


def parse_structured_cell(cell: str) -> Any:
    """Parse a list or object in JSON, Python or numpy syntax. Return None for other text."""
    cell = cell.strip()
    if not cell.startswith(("[", "{")):
        return None
    with suppress(msgspec.DecodeError, RecursionError):
        return STRICT_DECODER.decode(cell)
    literal = _NUMPY_SYNTAX.sub(
        lambda match: (match["item"] or "") + "," * bool(match["gap"]), cell
    )
    with suppress(RecordError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        value = msgspec.json.decode(encode_json(ast.literal_eval(literal)))
        return value if isinstance(value, list | dict) else None
    return None
