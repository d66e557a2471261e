"""Types and conversion helpers shared by the formats."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

from mrc_cli.errors import RecordError
from mrc_cli.records import ErrorRecord, Record

log = logging.getLogger(__name__)

MAX_TITLE_ROWS = 50  # rows searched for a table's header

_MALFORMED_ITEM_ERRORS = (AttributeError, IndexError, KeyError, TypeError, ValueError)


class SkippedSheet(NamedTuple):
    """A non-empty worksheet that was not read."""

    description: str  # its title and the reason
    is_table: bool  # visible, with several columns, so its rows may be questions


def _log_skipped_sheets(sheets: list[SkippedSheet]) -> None:
    for sheet in sheets:
        log.warning("skipped sheet %s", sheet.description)


class QuotedCells(list[str]):
    """A CSV row in which every cell was quoted, as in the header that `--format csv` writes."""


class SparseCells(list[str]):
    """A worksheet row's non-empty cells, with the zero-based column index of each."""

    def __init__(self, text_by_column: dict[int, str]) -> None:
        self.column_indices = sorted(text_by_column)
        super().__init__(map(text_by_column.__getitem__, self.column_indices))


class HeaderSpec(NamedTuple):
    """Criteria that identify the header row of a table."""

    matches: Callable[[Iterable[str]], bool]
    description: str  # the required columns, for error messages
    marker_header: "HeaderSpec | None" = None  # weaker criteria; see `gap_columns`
    on_skipped_sheets: Callable[[list[SkippedSheet]], None] = _log_skipped_sheets


def convert_items[T](
    items: Any, convert: Callable[[Record], Iterable[T]]
) -> Iterator[T | ErrorRecord]:
    """Apply `convert` to each item, yielding an `ErrorRecord` for a malformed one."""
    for item in items if isinstance(items, list) else [items]:
        try:
            if not isinstance(item, dict):
                raise RecordError(f"expected a JSON object, got {item!r:.40}")
            yield from convert(item)
        except (RecordError, *_MALFORMED_ITEM_ERRORS) as error:
            if isinstance(error, KeyError):
                reason = f"no {error} field"
            elif isinstance(error, RecordError):
                reason = str(error)
            else:
                reason = f"a field has the wrong type for this layout ({error})"
            yield ErrorRecord(dict(item) if isinstance(item, dict) else {}, reason, 0)


def omit_fields(item: Record, names: Collection[str]) -> Record:
    return {name: value for name, value in item.items() if name not in names}


def build_inferred_fields(dataset: str) -> Record:
    """Build the fields for records that match a data set's layout but are not verified."""
    return {"dataset": dataset, "official_data": False}
