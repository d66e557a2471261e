"""Machine reading comprehension in Chinese, Vietnamese and English."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrc_cli.calibration.job import calibrate
    from mrc_cli.datasets import load
    from mrc_cli.errors import MrcError
    from mrc_cli.evaluation.scoring import evaluate
    from mrc_cli.inference.reader import Reader
    from mrc_cli.records import Answer, Prediction
    from mrc_cli.retrieval.collection import Collection
    from mrc_cli.training.job import train

__version__ = "0.1.0"
__all__ = [
    "Answer",
    "Collection",
    "MrcError",
    "Prediction",
    "Reader",
    "calibrate",
    "evaluate",
    "load",
    "train",
]

# Imported on first use, so that each command loads only the modules that it needs.
_MODULE_BY_NAME = {
    "Answer": "records",
    "Collection": "retrieval.collection",
    "MrcError": "errors",
    "Prediction": "records",
    "Reader": "inference.reader",
    "calibrate": "calibration.job",
    "evaluate": "evaluation.scoring",
    "load": "datasets",
    "train": "training.job",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)
