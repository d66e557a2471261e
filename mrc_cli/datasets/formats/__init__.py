"""Record file formats. To add one, write a module and list it in `LAYOUTS` or `BINARY_FORMATS`."""

from collections.abc import Iterable
from typing import Protocol

from mrc_cli.datasets.formats import (
    cmrc,
    columns,
    dureader2,
    dureader_robust,
    label_studio,
    mrqa,
    parquet,
    row,
    squad,
    xlsx,
)
from mrc_cli.records import ErrorRecord, Record

ConvertedRecord = Record | ErrorRecord | label_studio.Annotation


class Layout(Protocol):
    """A module that converts JSON objects of one structure to records."""

    def matches_item(self, item: Record) -> bool:
        """Return whether `item` has this layout."""

    def convert_item(self, item: Record) -> Iterable[ConvertedRecord]:
        """Return one record per question. Ids and answers are normalised later."""


# Tried in order. An object that matches none is a record in the native layout.
LAYOUTS: tuple[Layout, ...] = (
    columns,
    row,
    mrqa,
    dureader_robust,
    squad,
    cmrc,
    dureader2,
    label_studio,
)

# Parsers by file signature (the first four bytes).
BINARY_FORMATS = {b"PAR1": parquet.read_rows, b"PK\x03\x04": xlsx.read_rows}
