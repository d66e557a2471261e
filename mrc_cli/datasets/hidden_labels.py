"""Detection of test sets whose labels are withheld.

Hugging Face writes empty answer columns both for those and for unanswerable questions. Empty
columns mean unanswerable only in a file that also has answers.
"""

from collections import deque
from collections.abc import Iterable, Iterator

from mrc_cli.datasets.reading import ParsedRecord
from mrc_cli.records import Record

_MAX_LOOKAHEAD = 2000  # this many leading records with empty columns imply withheld labels


def _has_empty_columns(record: Record) -> bool:
    answers = record.get("answers")
    return type(answers) is dict and answers.get("text") == []


def drop_hidden_labels(entries: Iterable[ParsedRecord]) -> Iterator[ParsedRecord]:
    """Remove empty `answers` columns, unless a record with answers is within the lookahead."""
    entries = iter(entries)
    pending: deque[ParsedRecord] = deque()
    for entry in entries:
        record = entry[0].record
        pending.append(entry)
        if record.get("answers") and not _has_empty_columns(record):
            yield from pending
            yield from entries
            return
        if len(pending) > _MAX_LOOKAHEAD or not _has_empty_columns(pending[0][0].record):
            yield _remove_empty_columns(pending.popleft())
    yield from map(_remove_empty_columns, pending)


def _remove_empty_columns(entry: ParsedRecord) -> ParsedRecord:
    if _has_empty_columns(record := entry[0].record):
        del record["answers"]
    return entry
