"""Conversion of a reader's input to one record for each query, with its line number."""

from collections.abc import Iterable, Iterator

from mrc_cli.datasets import prepare_records
from mrc_cli.datasets.formats.row import EXTRA_CELLS_MESSAGE
from mrc_cli.errors import RecordError
from mrc_cli.records import (
    ErrorRecord,
    Record,
    SourceRecord,
    check_record_iterable,
    get_error,
    get_texts,
)
from mrc_cli.tasks import expand_queries, validate_query

InputRecord = Record | SourceRecord | ErrorRecord


def iter_queries(
    records: Iterable[InputRecord], needs_text: bool
) -> Iterator[SourceRecord | ErrorRecord]:
    """Yield each query in `records`, or the error of a record that is malformed.

    Args:
        records: A dictionary's line number is its position, counted from 1.
        needs_text: Whether a record is invalid without `context` or `documents`.
    """
    check_record_iterable(records)
    for position, item in enumerate(records, 1):
        source = _attach_line(item, position, needs_text)
        if isinstance(source, ErrorRecord):
            yield source
            continue
        try:
            yield from (SourceRecord(query, source.line) for query in expand_queries(source.record))
        except RecordError as error:
            yield ErrorRecord(source.record, str(error), source.line)


def _attach_line(item: object, position: int, needs_text: bool) -> SourceRecord | ErrorRecord:
    if isinstance(item, SourceRecord | ErrorRecord):
        return item
    if not isinstance(item, dict):
        return ErrorRecord({}, "a record must be an object with a question", position)
    if (message := get_error(item)) and _is_error_current(item, message, needs_text):
        return ErrorRecord(item, message, item["prediction"].get("line", position))
    return SourceRecord(item, position)


def _is_error_current(record: Record, message: str, needs_text: bool) -> bool:
    """Distinguish a line that `load` rejected from a valid record that is being retried."""
    if message == EXTRA_CELLS_MESSAGE:  # the fields are valid, but their text is incomplete
        return True
    fields = {name: value for name, value in record.items() if name != "prediction"}
    if not needs_text:
        fields["context"] = ""
    try:
        validate_query(expand_queries(fields)[0])
        get_texts(fields)
    except RecordError:
        return True
    # `load` also validates fields that a reader ignores, such as `answers`.
    (prepared,) = prepare_records([fields])
    return get_error(prepared) == message
