"""Detecting questions whose passage was in the training data of the run that answered them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrc_cli.errors import RecordError
from mrc_cli.records import Record

ON_TRAINING_PASSAGES = "on_training_passages"  # the field name in a score row
_PASSAGE_FIELDS = ("context", "documents", "passage")


class ContaminationDetector:
    """Looks up passages in the run directory that `prediction.model` names."""

    def __init__(self) -> None:
        self._hashes_by_model: dict[str, set[str]] = {}
        self._previous_input: list[object] = []
        self._previous_result = False

    def is_contaminated(self, record: Record) -> bool:
        """Return whether the run, its teacher or its encoder was trained on the passage."""
        prediction = record.get("prediction")
        model = prediction.get("model") if isinstance(prediction, dict) else None
        if not isinstance(model, str):
            return False
        if model not in self._hashes_by_model:
            self._hashes_by_model[model] = _load_passage_hashes(model)
        if not (hashes := self._hashes_by_model[model]):
            return False
        # Consecutive questions usually share a passage, which is then hashed once.
        current_input = [model, *map(record.get, _PASSAGE_FIELDS)]
        if current_input != self._previous_input:
            self._previous_input = current_input
            self._previous_result = _hash_passage(record) in hashes
        return self._previous_result


def attribute_to_run(records: Iterable[Record], source: str) -> Iterator[Record]:
    """Set `prediction.model` to `source` if that is a run directory.

    The stored value is the run's path at training time, which is stale after a move or a `cd`.
    """
    is_run = _is_run_directory(source)
    for record in records:
        if is_run and isinstance(prediction := record.get("prediction"), dict):
            prediction["model"] = source
        yield record


# The imports below are deferred: predictions that name no local directory do not need them.
def _is_run_directory(name: str) -> bool:
    if not os.path.isdir(name):  # noqa: PTH112 (Path.is_dir can raise on an overlong name)
        return False
    from mrc_cli.runs import is_run

    return is_run(Path(name))


def _load_passage_hashes(model: str) -> set[str]:
    if not _is_run_directory(model):
        return set()
    from mrc_cli.runs.passage_hashes import load_passage_hashes

    return load_passage_hashes(model)


def _hash_passage(record: Record) -> str | None:
    from mrc_cli.runs.passage_hashes import hash_passage

    try:
        return hash_passage(record)
    except RecordError:  # a record can be scored without its context
        return None
