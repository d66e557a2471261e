"""Entry-point objects. `mrc list` imports this module, so it must not import torch."""

from pathlib import Path

from mrc_cli.datasets import Dataset
from mrc_cli.models import Model
from mrc_cli.models.settings import WordSettings
from mrc_cli.registry import Lazy

READER = Model("mrc_extras.reader:Lean", "One BiLSTM over word vectors", WordSettings)
METRIC = Lazy("mrc_extras.scoring:Verbatim", "EM and F1 without case or punctuation normalisation")
FACET = Lazy("mrc_extras.scoring:build_number_facet", "whether the question contains a digit")
DATASET = Dataset(
    "timetable",
    lang="en",
    metric="verbatim",
    summary="Four questions about a ferry",
    terms="part of this example",
    citation="model-written for this example",
    files={"dev": (str(Path(__file__).with_name("timetable.csv")),)},
    bundled=True,
)
