"""Normalisation of gold answers and ids to the record schema."""

import re
from itertools import zip_longest
from typing import Any, cast

from mrc_cli.errors import RecordError
from mrc_cli.records import Answer, Record

_TRUE_STRINGS = {"true", "t", "yes", "y", "1", "1.0", "x", "是", "真", "có", "đúng"}
_FALSE_STRINGS = {"false", "f", "no", "n", "0", "0.0", "", "none", "否", "假", "không", "sai"}
_GROUPED_DIGITS = re.compile(r"\d{1,3}([,.'\s]\d{3})+")  # digits with thousands separators
_LARGEST_EXACT_FLOAT = 2**53


def format_id(value: Any) -> str:
    """Convert a JSON id to text, or raise `RecordError` if that would be lossy or ambiguous."""
    if isinstance(value, float):
        if abs(value) > _LARGEST_EXACT_FLOAT:
            raise RecordError("'id' has too many digits for a number. Write it as text")
        return str(value).removesuffix(".0")  # pandas writes 7.0 for 7 in a column with nulls
    if isinstance(value, dict | list):
        raise RecordError("'id' must be text or a number")
    return str(value)


def _parse_is_impossible(value: Any) -> bool | None:
    if value is None or isinstance(value, bool):
        return value
    text = str(value).strip().lower()
    if text not in _TRUE_STRINGS and text not in _FALSE_STRINGS:
        raise RecordError(f"'is_impossible' is {value!r}. Write true or false")
    return text in _TRUE_STRINGS


def normalise_answers(record: Record) -> None:
    """Set `answers` to a new list of `Answer`s, or remove it if the record is unlabelled."""
    value = record.get("answers")
    is_impossible = _parse_is_impossible(record.get("is_impossible"))
    has_single_answer = value is None and "answer" in record
    if has_single_answer:
        value = record["answer"]
        if not isinstance(value, dict | list):
            value = None if value is None else {"text": value, "start": record.get("answer_start")}
    raw_answers = value if type(value) is list else _convert_to_list(value)
    answers = [answer for answer in map(_parse_answer, raw_answers) if answer is not None]
    is_empty_list = (
        value is not None and not raw_answers and not has_single_answer and is_impossible is None
    )

    record.pop("is_impossible", None)
    if has_single_answer:
        del record["answer"]
        record.pop("answer_start", None)
    if is_impossible and any(answer["text"] is not None for answer in answers):
        record.setdefault("plausible_answers", answers)
        record["answers"] = []
    elif answers or is_impossible or is_empty_list:
        record["answers"] = answers
    else:
        record.pop("answers", None)


def _convert_to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, dict) and isinstance(value.get("text"), list):  # Hugging Face's columns
        starts = value.get("answer_start") or value.get("start") or []
        starts = starts if isinstance(starts, list) else [starts]
        pairs = zip_longest(value["text"], starts[: len(value["text"])])
        return [{"text": text, "start": start} for text, start in pairs]
    return list(value) if isinstance(value, tuple) else [value]


def _parse_answer(value: Any) -> Answer | None:
    """Convert `value` to an `Answer`. Return None if it is null or its text is blank."""
    if not isinstance(value, dict):
        if value is None:
            return None
        value = {"text": value}
    elif "text" not in value:
        raise RecordError("each of 'answers' must be text, or an object with 'text'")
    text, start = value["text"], value.get("answer_start")
    if type(text) is not str:
        if isinstance(text, dict | list | bool):
            raise RecordError("an answer's 'text' must be text, a number or null")
        text = None if text is None else str(text)
    elif not text or text.isspace():
        return None
    if start is None:
        start = value.get("start")
    elif len(value) == 2 and type(start) is int and start >= 0 and text is not None:
        return {"text": text, "start": start}  # fast path for SQuAD's layout
    answer = {"text": text, **value, "start": None if text is None else parse_offset(start)}
    answer["text"] = text
    answer.pop("answer_start", None)
    return cast(Answer, answer)  # user-defined fields pass through


def parse_offset(value: Any) -> int | None:
    """Parse a non-negative offset. Return None if it is invalid: offsets are repaired later."""
    if value is None or type(value) is int:
        return value if value is not None and value >= 0 else None
    text = str(value).strip()
    try:
        number = float(
            re.sub(r"\D", "", text) if _GROUPED_DIGITS.fullmatch(text) else text.replace(",", ".")
        )
    except ValueError:
        return None
    return int(number) if 0 <= number < _LARGEST_EXACT_FLOAT and number.is_integer() else None
