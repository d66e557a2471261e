"""Parsing of fields that contain one label, or one label per annotator."""

from collections import Counter
from typing import Any

import orjson

from mrc_cli.datasets.formats.cells import parse_structured_cell
from mrc_cli.languages import fold_text
from mrc_cli.records import encode_json


def parse_annotator_labels(value: Any) -> dict[str, str]:
    """Return normalised labels by annotator, omitting null and empty labels (skipped items)."""
    if isinstance(value, str):
        value = parse_structured_cell(value)  # a CSV or spreadsheet cell
    if isinstance(value, list):
        value = dict(enumerate(value, 1))
    entries = value.items() if isinstance(value, dict) else ()
    labels = {str(name): _normalise_label(label) for name, label in entries if label is not None}
    return {name: label for name, label in labels.items() if label}


def get_majority_label(value: Any) -> str:
    """Return the single label, the annotators' most frequent label, or "" if there is none."""
    if labels := parse_annotator_labels(value):
        return Counter(labels.values()).most_common(1)[0][0]
    return "" if value is None or isinstance(value, list | dict) else str(value).strip()


def _normalise_label(label: Any) -> str:
    if isinstance(label, float) and label.is_integer():
        label = int(label)  # a column with missing values often stores 1 as 1.0
    if isinstance(label, str):
        return fold_text(label)
    return encode_json(label, orjson.OPT_SORT_KEYS).decode()
