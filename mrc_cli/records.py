"""Records: the JSON objects that every command reads and writes. See docs/datasets.md."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import blake2b
from os import PathLike
from typing import Any, NamedTuple, NotRequired, TypedDict

import orjson

from mrc_cli.errors import RecordError, UsageError

Record = dict[str, Any]

PSEUDO_LABELLED = "pseudo-labelled"
ANSWERS_BY_FIELD = "answers_by"  # names the teacher whose predictions replace gold answers
_SYNTHETIC_LABEL_ORIGINS = (PSEUDO_LABELLED, "model-labelled")

MAX_CONTEXT_CHARACTERS = 2_000_000
_MAX_NESTING = 254  # orjson's maximum serialisation depth
NESTING_LIMIT_MESSAGE = f"nested deeper than the limit of {_MAX_NESTING} levels"
EXCERPT_MARGIN = 100  # characters shown on each side of an answer


class Answer(TypedDict):
    """A gold answer. `text` is None for an annotator's vote for no answer."""

    text: str | None
    start: int | None
    document: NotRequired[int]
    annotator: NotRequired[str]


class Citation(TypedDict, total=False):
    """The location of an answer in a record's `documents` or in a collection."""

    document: int | str | None
    document_line: int
    page: int
    section: list[str]
    ocr: bool
    excerpt: str
    excerpt_start: int


class Candidate(Citation):
    """One decision of a reader: `text` is `context[start:end]`, or None for no answer."""

    text: str | None
    start: int | None
    end: int | None
    confidence: float


class Prediction(Candidate, total=False):
    """The `prediction` field of an answered record."""

    alternatives: list[Candidate]
    read: float
    model: str | None
    attention: list[dict[str, Any]]
    below_min_confidence: bool
    question_shortened: bool


class LiteralFloat(float):
    """A JSON number that `float` would format differently, such as `1.50`.

    `str` and `encode_json_line` return its source text, so ids and answers keep their digits.
    """

    literal: str

    def __str__(self) -> str:
        return self.literal


def parse_float(literal: str) -> float:
    """Parse a JSON number, keeping `literal` if the float's `repr` differs from it."""
    number = float(literal)
    if repr(number) == literal:
        return number
    number = LiteralFloat(number)
    number.literal = literal
    return number


class Span(NamedTuple):
    """A range of code points in one of a record's texts."""

    document: int
    start: int
    end: int


@dataclass(slots=True)
class SourceRecord:
    """A record with its one-based line in the source, for errors that are detected later."""

    record: Record
    line: int


@dataclass(slots=True)
class ErrorRecord:
    """An invalid input record: the fields that were parsed, the error and its one-based line."""

    record: Record
    message: str
    line: int

    def to_record(self) -> Record:
        """Return a copy of `record` whose `prediction` holds the error."""
        return {**self.record, "prediction": {"error": self.message, "line": self.line}}


def check_record_iterable(records: object) -> None:
    """Reject a single record or a path: both are iterable, but not over records."""
    if isinstance(records, dict | str | PathLike):
        raise UsageError(
            f"records has type {type(records).__name__}. Pass a list or an iterator of records; "
            "`mrc_cli.load` reads a file"
        )


def get_error(record: Record) -> str | None:
    """Return the error message in the record's `prediction`, if any."""
    prediction = record.get("prediction")
    error = prediction.get("error") if isinstance(prediction, dict) else None
    return str(error) if error else None


def get_label_origin(record: Record) -> str | None:
    """Return the record's `labels` field if it marks the gold answers as machine-generated."""
    return labels if (labels := record.get("labels")) in _SYNTHETIC_LABEL_ORIGINS else None


def get_question(record: Record) -> str:
    """Return the record's question, or raise `RecordError` if it is missing or invalid."""
    question = record.get("question")
    if question is None:
        raise RecordError("no 'question' field")
    if not isinstance(question, str):
        raise RecordError("'question' must be text")
    if not question.strip():
        raise RecordError("'question' is blank")
    return question


def get_texts(record: Record) -> list[str]:
    """Return the texts that the record's offsets index: its context, or its documents.

    Raises:
        RecordError: A text is missing, not a string, or over `MAX_CONTEXT_CHARACTERS`.
    """
    if record.get("context") is not None:
        texts, type_error = [record["context"]], "'context' must be text"
    elif isinstance(record.get("documents"), list):
        texts = [d.get("text") if isinstance(d, dict) else d for d in record["documents"]]
        type_error = "each of 'documents' must be text, or an object with 'text'"
    else:
        raise RecordError("no 'context' field or an empty 'context' cell, and no 'documents'")
    for text in texts:
        if not isinstance(text, str):
            raise RecordError(type_error)
        if len(text) > MAX_CONTEXT_CHARACTERS:
            raise RecordError(
                f"the context has {len(text):,} characters; the limit is {MAX_CONTEXT_CHARACTERS:,}"
            )
    return texts


def get_titles(record: Record) -> list[str]:
    """Return one title per text. A context's title is empty: it cannot affect passage ranking."""
    documents = [None] if record.get("context") is not None else record["documents"]
    return [str(item.get("title") or "") if isinstance(item, dict) else "" for item in documents]


def hash_query(record: Record, query_field: str) -> str:
    """Hash the record's query and text, which do not depend on its position in a file."""
    content = [record.get(query_field), record.get("context", record.get("documents"))]
    return blake2b(encode_json(content), digest_size=6).hexdigest()


def is_labelled(record: Record) -> bool:
    return record.get("answers") is not None


def get_gold_answers(record: Record) -> list[Record]:
    """Return the gold answers that have text, excluding votes for no answer."""
    return [answer for answer in record.get("answers") or [] if answer["text"] is not None]


def is_unanswerable(record: Record) -> bool:
    return is_labelled(record) and not get_gold_answers(record)


def encode_json(value: Any, option: int = 0, default: Callable[[Any], Any] | None = None) -> bytes:
    """Serialise like `orjson.dumps`, but also support integers wider than 64 bits.

    Raises:
        RecordError: `value` is nested too deeply or is not serialisable.
    """
    try:
        return orjson.dumps(value, default or _serialise_float_value, option)
    except orjson.JSONEncodeError as error:
        if "64-bit" not in str(error):
            is_too_deep = "Recursion" in str(error)
            message = NESTING_LIMIT_MESSAGE if is_too_deep else f"not valid JSON: {error}"
            raise RecordError(message) from None
    return encode_json(_wrap_integers(value, _MAX_NESTING + 1), option, default)


def _serialise_float_value(value: Any) -> float:
    """Serialise a `LiteralFloat` by value, so that `0.50` and `0.5` compare equal as JSON."""
    if not isinstance(value, LiteralFloat):
        raise TypeError
    return float(value)


def _serialise_float_literal(value: Any) -> orjson.Fragment:
    if not isinstance(value, LiteralFloat):
        raise TypeError
    return orjson.Fragment(value.literal)


def _wrap_integers(value: Any, max_depth: int) -> Any:
    if max_depth and isinstance(value, dict):
        return {name: _wrap_integers(item, max_depth - 1) for name, item in value.items()}
    if max_depth and isinstance(value, list | tuple):
        return [_wrap_integers(item, max_depth - 1) for item in value]
    return orjson.Fragment(str(value)) if type(value) is int else value


def encode_json_line(record: Any) -> bytes:
    return encode_json(record, orjson.OPT_APPEND_NEWLINE, _serialise_float_literal)
