"""Loading of data sets and files as records. See docs/datasets.md."""

from mrc_cli.datasets.catalogue import CATALOGUE, Dataset, get_dataset, is_always_answerable
from mrc_cli.datasets.loading import load, prepare_records, read_source
from mrc_cli.datasets.resolution import list_splits
from mrc_cli.datasets.submission import read_submission

__all__ = [
    "CATALOGUE",
    "Dataset",
    "get_dataset",
    "is_always_answerable",
    "list_splits",
    "load",
    "prepare_records",
    "read_source",
    "read_submission",
]
