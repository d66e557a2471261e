"""Seeded splitting that keeps all questions on a passage in one split."""

import math
import random
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from mrc_cli.datasets.loading import read_source
from mrc_cli.datasets.resolution import find_split_names, list_data_files
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.records import Record
from mrc_cli.tasks import get_normalised_passages

_SPLIT_FRACTION = re.compile(r"\s*([\w-]+)\s*=\s*(\d*\.?\d+)\s*")
_SUM_TOLERANCE = 0.011  # accepts 0.33 + 0.33 + 0.33


def parse_split_fractions(text: str) -> dict[str, float]:
    """Parse a `--split` value such as `train=0.8,dev=0.2`."""
    matches = [_SPLIT_FRACTION.fullmatch(item) for item in text.split(",")]
    fractions = {match[1]: float(match[2]) for match in matches if match}
    # The names become file names, which some file systems compare case-insensitively.
    if len({name.lower() for name in fractions}) != len(matches) or not all(fractions.values()):
        raise UsageError(
            f"cannot parse --split {text}. Pass each name once, with a fraction above 0: "
            "train=0.8,dev=0.1,test=0.1"
        )
    if not math.isclose(total := sum(fractions.values()), 1, abs_tol=_SUM_TOLERANCE):
        raise UsageError(f"the fractions in --split add up to {total:g}, not 1")
    return fractions


def split_by_passage(
    records: list[Record], fractions: dict[str, float], seed: int
) -> dict[str, list[Record]]:
    """Assign passage groups to splits, approximating each split's fraction of the records."""
    groups = _group_by_passage(records)
    if len(groups) < len(fractions):
        raise MrcError(f"{len(groups)} separate passages cannot fill {len(fractions)} splits")
    random.Random(seed).shuffle(groups)
    assignments: dict[str, list[int]] = {name: [] for name in fractions}
    for group in groups:
        assignments[min(fractions, key=lambda name: len(assignments[name]) / fractions[name])] += (
            group
        )
    return {
        name: [_assign_split(records[index], name) for index in sorted(indices)]
        for name, indices in assignments.items()
    }


def list_split_files(directory: Path) -> list[Path]:
    """List the files in `directory` that hold a split."""
    paths = list_data_files(directory) if directory.is_dir() else []
    return [
        path for path in paths if find_split_names(path) or _read_split_field(path) == path.stem
    ]


def _read_split_field(path: Path) -> str | None:
    """Return the first record's `split`, which identifies a split file with a custom name."""
    if path.suffix in (".jsonl", ".csv"):
        with suppress(MrcError, OSError):  # an unreadable file is not a split file
            if entry := next(read_source(path, needs_text=False), None):
                return entry.record.get("split")
    return None


def _assign_split(record: Record, split: str) -> Record:
    overrides = {"official_data": False} if "dataset" in record else {}
    return {**record, "split": split, **overrides}


def _group_by_passage(records: list[Record]) -> list[list[int]]:
    """Group the indices of records that are connected by shared passages, in input order."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_indices: dict[str, int] = {}
    edges = [
        (index, first_indices.setdefault(text, index))
        for index, record in enumerate(records)
        for text in filter(None, get_normalised_passages(record))
    ]
    if not edges:
        return [[index] for index in range(len(records))]
    coordinates = tuple(zip(*edges, strict=True))
    graph = coo_array(([1] * len(edges), coordinates), shape=(len(records), len(records)))
    _, labels = connected_components(graph, directed=False)
    groups = defaultdict(list)
    for index, label in enumerate(labels.tolist()):
        groups[label].append(index)
    return list(groups.values())
