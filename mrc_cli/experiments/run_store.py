"""A directory of runs, named by a digest of their configuration so that experiments share them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path
from random import Random

import orjson
from msgspec import to_builtins

from mrc_cli import runs
from mrc_cli.datasets.labelled import LabelledData, load_labelled_records
from mrc_cli.errors import MrcError
from mrc_cli.evaluation.prediction_files import load_predictions
from mrc_cli.experiments.configurations import Configuration
from mrc_cli.files import translate_write_errors, write_atomically
from mrc_cli.inference.reader import Reader
from mrc_cli.models import MODELS
from mrc_cli.records import Record, encode_json_line
from mrc_cli.tasks import TASKS, Task
from mrc_cli.training import job
from mrc_cli.training.recipes import resolve_settings
from mrc_cli.training.time_budget import TimeBudget

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DevSet:
    """The questions that every row is scored on, and the file in the store that has them."""

    records: list[Record]
    path: Path

    def is_dev_set_of(self, run: runs.Run) -> bool:
        return Path(run.manifest.dev or "").name == self.path.name


class RunStore:
    """Trains, resumes or reuses runs, and caches their predictions.

    Args:
        directory: The parent directory of the runs.
        max_minutes: The time budget of each run.
        allow_training: If false, a run that is not finished is an error.
    """

    def __init__(self, directory: Path, max_minutes: float | None, allow_training: bool) -> None:
        TimeBudget(max_minutes)  # raises `UsageError` for an invalid value
        self._directory, self._max_minutes = directory, max_minutes
        self._allow_training = allow_training
        self._get_data_digest = cache(_compute_data_digest)

    def save_dev_set(self, source: str, task: Task, size: int | None) -> DevSet:
        """Load the labelled questions of `source`, sample `size` of them and store them."""
        records = load_labelled_records(source, "dev", task, None, "utf-8")
        if size and size < len(records):
            indexes = sorted(Random(0).sample(range(len(records)), size))
            records = [records[index] for index in indexes]
        path = self._directory / f"dev-{LabelledData([], records).digest}.jsonl"
        with translate_write_errors(path):
            self._directory.mkdir(parents=True, exist_ok=True)
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(b"".join(map(encode_json_line, records)))
        return DevSet(records, path)

    def obtain_run(
        self, configuration: Configuration, seed: int, dev: DevSet, initial_run: runs.Run | None
    ) -> runs.Run:
        """Return the finished run of `configuration`, after training or resuming it if needed."""
        model, data, recipe = configuration.row.model, configuration.data, configuration.recipe
        assert model
        settings = configuration.settings | {"seed": seed}
        if initial_run:
            settings["encoder"] = str(initial_run.path)
        path = (
            self._directory / f"{model}-{seed}-{self._compute_key(model, data, recipe, settings)}"
        )
        run = runs.Run.open(path) if runs.is_run(path) else None
        if run and run.manifest.finished:
            log.info("%s, seed %s: reusing %s", configuration.label, seed, path)
            return run
        if not self._allow_training:
            raise MrcError(f"seed {seed} has no finished run. Omit --no-train to train it.")
        log.info("%s, seed %s: %s", configuration.label, seed, "resuming" if run else "training")
        if run:
            dev_path = self._directory / Path(run.manifest.dev or "").name
            run = job.resume_run(path, data=data, dev=dev_path)
        else:
            run = job.train(
                model,
                data,
                dev=dev.path,
                out=path,
                recipe=recipe,
                max_minutes=self._max_minutes,
                settings=settings,
            )
        # It is three times the size of the weights, and a finished run cannot be resumed.
        (path / runs.CHECKPOINT_FILE).unlink(missing_ok=True)
        return run

    def _compute_key(self, model: str, data: str, recipe: str | None, settings: Record) -> str:
        """Hash everything that determines the weights. The dev set does not."""
        recipes = {
            name: to_builtins(resolve_settings(model, data, name, settings))
            for name in job.list_candidate_recipes(recipe, self._max_minutes)
        }
        data_digest = self._get_data_digest(data, MODELS[model].task.name)
        fields = [recipes, sorted(settings), data_digest, self._max_minutes]
        return blake2b(orjson.dumps(fields, option=orjson.OPT_SORT_KEYS), digest_size=6).hexdigest()


def _compute_data_digest(source: str, task_name: str) -> str:
    task = TASKS[task_name]
    records = load_labelled_records(source, "train", task, None, "utf-8", allow_unlabelled=True)
    return LabelledData(records, []).digest


def predict_dev_set(model: str | Path, dev: DevSet) -> list[Record]:
    with Reader.load(model, exact=True) as reader:
        return list(reader.predict(dev.records))


def obtain_predictions(run: runs.Run, dev: DevSet) -> Iterable[Record]:
    """Return the run's predictions for all of `dev`, which are cached in its directory."""
    is_sample = any("sample_of" in row for row in run.manifest.scores)
    if dev.is_dev_set_of(run) and not is_sample:
        return load_predictions(run.path)
    path = run.path / f"predictions-{dev.path.name}"
    if not path.is_file():
        log.info("scoring %s on %s questions", run.path, f"{len(dev.records):,}")
        run.write_jsonl(path.name, predict_dev_set(run.path, dev))
    return load_predictions(path)
