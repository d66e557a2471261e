"""The tasks that a record can pose, and the record operations that depend on the task."""

from unicodedata import normalize

from mrc_cli.errors import RecordError
from mrc_cli.records import Record, get_texts, hash_query
from mrc_cli.tasks.base import Task
from mrc_cli.tasks.question_answering import QUESTION_ANSWERING
from mrc_cli.tasks.zero_pronoun import GAP_MARKER, ZERO_PRONOUN, expand_gap_markers

__all__ = ["QUESTION_ANSWERING", "TASKS", "ZERO_PRONOUN", "Task"]

TASKS = {task.name: task for task in (QUESTION_ANSWERING, ZERO_PRONOUN)}

_HINT_SAMPLE_LENGTH = 200


def get_task(record: Record) -> Task:
    """Return the record's task. In a record with a question, `gap` is a user-defined field."""
    has_gap = "gap" in record and record.get("question") is None
    return ZERO_PRONOUN if has_gap else QUESTION_ANSWERING


def expand_queries(record: Record) -> list[Record]:
    """Return one record for each query in `record`.

    Raises:
        RecordError: The record's queries are malformed.
    """
    return expand_gap_markers(record)


def has_inline_query(context: str) -> bool:
    """Return whether `context` marks its own queries, so that it needs no question."""
    return GAP_MARKER.search(context) is not None


def validate_query(record: Record) -> None:
    """Raise `RecordError` if the record's query is missing or malformed."""
    task = get_task(record)
    if task.has_question and record.get("question") is None and _may_lack_gap(record):
        raise RecordError("no 'question' field, nor a <ZP> marker or 'gap'")
    task.validate_query(record)


def _may_lack_gap(record: Record) -> bool:
    sample = str(record.get("context"))[:_HINT_SAMPLE_LENGTH]
    return "candidates" in record or any("\u4e00" <= char <= "\u9fff" for char in sample)


def format_query(record: Record) -> str:
    """Return the record's question, or the text around its gap."""
    return get_task(record).format_query(record)


def get_record_id(record: Record) -> str:
    """Return the record's `id` as text or, if it has none, a hash of its query and text."""
    if record.get("id") is not None:
        return str(record["id"])
    return hash_query(record, get_task(record).query_field)


def get_normalised_passages(record: Record) -> list[str]:
    """Return the passages that must not be in two splits, in NFC and without white space."""
    field = get_task(record).passage_field
    texts = [str(record[field])] if field and record.get(field) else get_texts(record)
    return ["".join(normalize("NFC", text).split()) for text in texts]
