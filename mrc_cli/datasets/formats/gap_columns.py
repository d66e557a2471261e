"""Zero-pronoun records in tables: `gap` and `candidates` columns, or `<ZP>` markers."""

from collections.abc import Iterable

from mrc_cli.datasets.answers import parse_offset
from mrc_cli.datasets.formats.cells import normalise_column_name, parse_structured_cell
from mrc_cli.datasets.formats.layout import HeaderSpec
from mrc_cli.records import Record
from mrc_cli.tasks.zero_pronoun import GAP_MARKER

DESCRIPTION = "'context', with a 'gap' column or <ZP> markers"
MARKER_HEADER = HeaderSpec(
    lambda cells: "context" in map(normalise_column_name, cells), "a 'context' column"
)
_CELL_PARSERS = {"gap": parse_offset, "candidates": parse_structured_cell}


def has_gap_columns(names: Iterable[str]) -> bool:
    return {"gap", "context"} <= set(map(str.lower, names))


def select_marker_header(header: HeaderSpec, cells: Iterable[str]) -> HeaderSpec | None:
    """Return `header.marker_header` if one of `cells` contains a `<ZP>` marker."""
    return header.marker_header if any(map(GAP_MARKER.search, cells)) else None


def parse_gap_columns(record: Record) -> None:
    """Parse `gap` and `candidates` in place. In a row with a question they are user-defined."""
    if "question" in record:
        return
    for name in [name for name in record if name.lower() in _CELL_PARSERS]:
        if cell := record.pop(name).strip():
            value = _CELL_PARSERS[name.lower()](cell)
            record[name.lower()] = cell if value is None else value
