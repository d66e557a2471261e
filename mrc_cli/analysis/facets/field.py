"""The facet that groups by an arbitrary record field."""

import math
import sys
import unicodedata
from typing import Any

from mrc_cli.analysis.facets import Facet, FacetOptions, Group, find_range_group
from mrc_cli.metrics.base import Metric
from mrc_cli.records import Record, encode_json

_MISSING_GROUP = Group(math.inf, "(missing)")  # "unknown" can be a value of the field
_NON_NUMERIC_RANK = sys.float_info.max


def build_field_facet(path: str, options: FacetOptions) -> Facet:
    def assign_group(record: Record, _: Metric) -> Group:
        value = get_field_value(record, path)
        text = value if isinstance(value, str) else encode_json(value).decode()
        label = unicodedata.normalize("NFC", text.strip())
        if value is None or not label:
            return _MISSING_GROUP
        try:
            number = float(label)  # spreadsheets can store numbers as text
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            return Group(_NON_NUMERIC_RANK, label)
        return find_range_group(number, options.edges) if options.edges else Group(number, label)

    return Facet(assign_group, takes_edges=bool(options.edges), reads_prediction=True)


def get_field_value(record: Record, path: str) -> Any:
    """Return the value at a dotted `path`, such as `prediction.model`, or None if it is absent."""
    if path in record:
        return record[path]
    key, separator, subpath = path.partition(".")
    child = record.get(key)
    return get_field_value(child, subpath) if separator and isinstance(child, dict) else None
