"""Windows from the bundled sample passages, for probing and calibrating a network."""

from collections.abc import Collection
from importlib.resources import files

import orjson

from mrc_cli.features.windows import Featuriser, InputArrays, Window

_SAMPLE_LANGUAGES = ("en", "zh", "vi")
_SAMPLE_WINDOW_COUNT = 12


def load_sample_pairs(lang: str) -> list[tuple[str, str]]:
    """Return one (question, context) pair for each sample passage."""
    data = files("mrc_cli.datasets").joinpath(f"samples/sample-{lang}-train.jsonl").read_bytes()
    records = map(orjson.loads, data.splitlines())
    questions = {record["context"]: record["question"] for record in records}
    return [(question, context) for context, question in questions.items()]


def build_first_window(featuriser: Featuriser, question: str, context: str) -> Window:
    return featuriser.build_sample_window(question, context)


def build_typical_windows(featuriser: Featuriser, languages: Collection[str]) -> list[InputArrays]:
    """Build sample windows in `languages` or, if none is supported, in all of the task's."""
    supported = featuriser.task.languages or _SAMPLE_LANGUAGES
    selected = [lang for lang in supported if lang in languages] or supported
    return [
        featuriser.build_sample_window(*pair).inputs
        for lang in selected
        for pair in load_sample_pairs(lang)[: _SAMPLE_WINDOW_COUNT // len(selected)]
    ]


def build_extreme_windows(featuriser: Featuriser) -> list[InputArrays]:
    """Build a minimum-length window and a full-length one."""
    return featuriser.build_boundary_inputs()
