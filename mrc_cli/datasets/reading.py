"""Conversion of a file's items to records, using the layout that matches each item."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from mrc_cli.datasets.formats import LAYOUTS, ConvertedRecord, onf, row
from mrc_cli.datasets.formats.label_studio import Annotation
from mrc_cli.datasets.formats.layout import HeaderSpec, convert_items
from mrc_cli.datasets.items import read_items
from mrc_cli.datasets.json_text import get_encoding_error, get_record_array, is_collection
from mrc_cli.records import ErrorRecord, Record, SourceRecord

# A record, and whether it was in the native layout rather than converted from another.
ParsedRecord = tuple[SourceRecord | ErrorRecord, bool]


def read_records(
    path: Path | None, encoding: str, header: HeaderSpec, is_interactive: bool = False
) -> Iterator[ParsedRecord]:
    """Yield a file's records. In a JSON document, `line` is the record's one-based position.

    The parameters are those of `read_items`.
    """
    pending: Annotation | None = None  # accumulates the consecutive annotations of one task
    pending_line = position = 0
    for item_line, item in read_items(path, encoding, header, is_interactive):
        is_document = is_collection(item)
        for record, is_native in _convert_item(item):
            position += 1
            line = position if is_document else item_line
            if pending:
                if isinstance(record, Annotation) and pending.merge_annotation(record):
                    continue
                yield SourceRecord(pending.record, pending_line), False
                pending = None
            if isinstance(record, Annotation):
                pending, pending_line = record, line
            elif isinstance(record, ErrorRecord):
                yield ErrorRecord(record.record, record.message, line), is_native
            else:
                yield SourceRecord(record, line), is_native
    if pending:
        yield SourceRecord(pending.record, pending_line), False


def _convert_item(item: Any, is_nested: bool = False) -> Iterator[tuple[ConvertedRecord, bool]]:
    if isinstance(item, ErrorRecord):
        yield item, True
    elif isinstance(item, onf.Gap):
        yield item.record, False
    elif isinstance(item, row.Row):
        yield from _apply_layout(item.record, partial(row.convert_item, row=item))
    elif isinstance(item, dict) and (
        layout := next((layout for layout in LAYOUTS if layout.matches_item(item)), None)
    ):
        yield from _apply_layout(item, layout.convert_item)
    elif not is_nested and (members := get_record_array(item)):
        for member in members:
            yield from _convert_item(member, is_nested=True)
    elif isinstance(item, dict):
        yield _build_encoding_error(item) or item, True
    else:
        yield ErrorRecord({}, "not a JSON object", 0), True


def _apply_layout(
    item: Record, convert: Callable[[Record], Iterable[ConvertedRecord]]
) -> Iterator[tuple[ConvertedRecord, bool]]:
    is_serialisable = get_encoding_error(item) is None
    for record in convert_items([item], convert):
        fields = record if isinstance(record, dict) else record.record
        yield record if is_serialisable else _build_encoding_error(fields) or record, False


def check_serialisable(entry: SourceRecord | ErrorRecord) -> SourceRecord | ErrorRecord:
    """Return `entry`, or an `ErrorRecord` if it cannot be serialised as JSON."""
    return _build_encoding_error(entry.record, entry.line) or entry


def _build_encoding_error(record: Record, line: int = 0) -> ErrorRecord | None:
    """Return an error with only the serialisable fields, or None if all are serialisable."""
    if not (message := get_encoding_error(record)):
        return None
    fields = {k: v for k, v in record.items() if not get_encoding_error({k: v})}
    return ErrorRecord(fields, message, line)
