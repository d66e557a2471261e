"""Reading and writing of the prediction files that official scorers and leaderboards accept."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from mrc_cli.datasets.catalogue import get_dataset
from mrc_cli.datasets.items import read_items, unwrap_item
from mrc_cli.datasets.text import check_encoding
from mrc_cli.errors import MrcError
from mrc_cli.records import Record, encode_json_line
from mrc_cli.tasks import get_record_id

log = logging.getLogger(__name__)

SUBMISSION_NO_ANSWER = "no answer"  # DuReader-checklist's value for an abstention
_RECORD_FIELDS = {"id", "question", "context", "documents", "answers", "prediction"}


def read_submission(path: str | Path, encoding: str = "utf-8") -> dict[str, str | None] | None:
    """Read an official prediction file as a mapping from id to unmodified answer text.

    Returns:
        None if `path` is in another format, or is a pipe, which cannot be read twice.
    """
    check_encoding(encoding)
    if not Path(path).is_file():
        return None
    with closing(read_items(Path(path), encoding)) as items:
        values = (unwrap_item(item) for _, item in items)
        first: Any = next(values, None)
        first_entries = first if isinstance(first, list) and first else [first]
        if _parse_entry(first_entries[0]) is None:
            return parse_answers_by_id(first)
        answers: dict[str, str | None] = {}
        for position, value in enumerate(chain(first_entries, values), 1):
            if (entry := _parse_entry(value)) is None:
                raise MrcError(
                    f"{path}: record {position} lacks the id or answer that the first has"
                )
            answers[str(entry[0])] = None if entry[1] is None else str(entry[1])
        return answers


def parse_answers_by_id(value: Any) -> dict[str, str | None] | None:
    """Parse an `{id: answer}` object. Return None if `value` has another structure."""
    if not isinstance(value, dict) or not value or value.keys() & _RECORD_FIELDS:
        return None
    if any(isinstance(answer, dict | list) for answer in value.values()):
        return None
    return {
        record_id: None if answer is None else str(answer) for record_id, answer in value.items()
    }


def _parse_entry(value: Any) -> tuple[Any, Any] | None:
    """Return the id and answer of an entry for DuReader 2.0 or Hugging Face's `evaluate`."""
    if not isinstance(value, dict) or "prediction" in value:
        return None
    if "id" in value and "prediction_text" in value:
        return value["id"], value["prediction_text"]
    is_dureader2 = "question_id" in value and isinstance(value.get("answers"), list)
    if is_dureader2 and not value.keys() & {"documents", "context"}:
        return value["question_id"], next(iter(value["answers"]), None)
    return None


def encode_submission(records: Iterable[Record]) -> Iterator[bytes]:
    """Serialise predictions in the submission format of the first record's data set."""
    remaining = iter(records)
    first = next(remaining, None)
    dataset = get_dataset(first) if first else None
    metric = dataset.metric if dataset else None
    records = chain([first] if first else [], remaining)
    if metric == "dureader2":
        yield from map(_encode_dureader2_line, records)
        return
    no_answer = SUBMISSION_NO_ANSWER if metric == "dureader-checklist" else ""
    answers: dict[str, str] = {}
    for record in records:
        text = _get_predicted_text(record) or no_answer
        if answers.setdefault(record_id := get_record_id(record), text) != text:
            log.warning("id %s has two answers; a submission holds only the first", record_id)
    yield orjson.dumps(answers, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def _get_predicted_text(record: Record) -> str | None:
    if "prediction" not in record:
        raise MrcError(
            f"question {get_record_id(record)} has no prediction. "
            "--to submission takes the output of `mrc predict`."
        )
    prediction = record["prediction"]
    text = prediction.get("text") if isinstance(prediction, dict) else prediction
    return None if text is None else str(text)


def _encode_dureader2_line(record: Record) -> bytes:
    record_id = get_record_id(record)
    return encode_json_line(
        {
            "question_id": int(record_id)
            if record_id.isdecimal() and len(record_id) < 19
            else record_id,
            "question_type": record.get("question_type"),
            "answers": [_get_predicted_text(record) or ""],
            "entity_answers": [[]],
            "yesno_answers": [],
        }
    )
