"""A run directory and its manifest."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import orjson

from mrc_cli.errors import MrcError, UsageError
from mrc_cli.files import compute_sha256, write_atomically
from mrc_cli.records import ANSWERS_BY_FIELD, Record, encode_json_line
from mrc_cli.runs.layout import (
    DEV_PREDICTIONS_FILE,
    FORMAT_VERSION,
    LOCK_FILE,
    LOG_FILE,
    MANIFEST_FILE,
    MODEL_FILES,
)
from mrc_cli.settings import DERIVED_SETTINGS, Calibration
from mrc_cli.tasks import QUESTION_ANSWERING


class Manifest(msgspec.Struct, kw_only=True):
    """The contents of run.json.

    Attributes:
        format: The run format version of the file.
        task: The name of the reader's task.
        model: The reader's name, as in `--model`.
        languages: The language codes of the training data, most frequent first.
        multilingual: Whether the encoder supports other languages too.
        data: The training data source; empty for a checkpoint that was only calibrated.
        dev: The `--dev` source, if one was passed.
        data_digest: A hash of the data, which detects changes when training resumes.
        train_questions: The number of training questions.
        vocabulary_size: The number of distinct training words, counted only for `--train-size`.
        recipe: The name of the training recipe.
        overrides: The names of the settings that the user set.
        max_minutes: The time budget of training, if any.
        tensorboard: Whether training writes TensorBoard event files.
        read_as: The `--lang` and `--encoding` with which the data was read.
        settings: Every setting by name, including those that training derived.
        threshold: The reader abstains if the no-answer score exceeds the best span's by this.
        calibration: The parameters that map scores to confidences.
        calibrated_on: The data passed to `mrc calibrate`, on which `scores` were then computed.
        scores: Dev scores, one row per metric, as `mrc eval` prints them.
        checksums: The SHA-256 of each file that prediction loads, by file name.
        finished: The completion time in UTC, as ISO 8601; None for an unfinished run.
    """

    format: int = FORMAT_VERSION
    task: str = QUESTION_ANSWERING.name
    model: str
    languages: list[str]
    multilingual: bool = False
    data: str
    dev: str | None = None
    data_digest: str = ""
    train_questions: int = 0
    vocabulary_size: int | None = None
    recipe: str = ""
    overrides: list[str] = []
    max_minutes: float | None = None
    tensorboard: bool = False
    read_as: dict[str, Any] = {}
    settings: dict[str, Any]
    threshold: float = 0.0
    calibration: Calibration = Calibration()
    calibrated_on: str | None = None
    scores: list[dict[str, Any]] = []
    checksums: dict[str, str] = {}
    finished: str | None = None

    def get_configured_settings(self) -> dict[str, Any]:
        """Return the settings from the user or the recipe, without those that training derived."""
        derived_names = DERIVED_SETTINGS.difference(self.overrides)
        return {name: value for name, value in self.settings.items() if name not in derived_names}


@dataclass
class Run:
    """A run directory, as `train` and `calibrate` return it.

    Attributes:
        path: The directory, which `Reader.load` and `--model` accept.
        manifest: The contents of its run.json, including `settings` and `scores`.
    """

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> "Run":
        """Read the manifest of the run directory `path`.

        Raises:
            UsageError: `path` has no run.json.
            MrcError: run.json is damaged, or has a newer format than `FORMAT_VERSION`.
        """
        if not is_run(path):
            raise UsageError(f"{path} is not a run directory: it has no {MANIFEST_FILE}")
        try:
            fields = msgspec.json.decode((path / MANIFEST_FILE).read_bytes(), type=dict)
            if isinstance(fields.get("format"), int) and fields["format"] > FORMAT_VERSION:
                raise MrcError(
                    f"{path} has run format {fields['format']}, and this version of mrc reads "
                    f"up to format {FORMAT_VERSION}. Upgrade mrc."
                )
            return cls(path, msgspec.convert(fields, Manifest))
        except msgspec.DecodeError as error:
            raise MrcError(f"{path / MANIFEST_FILE} is damaged: {error}") from error

    @property
    def dev_predictions_path(self) -> Path:
        """The path of the predictions on which `manifest.scores` were computed."""
        return self.path / DEV_PREDICTIONS_FILE

    def save_manifest(self) -> None:
        """Write run.json atomically, in the current format."""
        self.manifest.format = FORMAT_VERSION
        with write_atomically(self.path / MANIFEST_FILE) as temporary_path:
            temporary_path.write_bytes(
                msgspec.json.format(msgspec.json.encode(self.manifest)) + b"\n"
            )

    def mark_finished(self) -> None:
        """Save the manifest with the model files' checksums and the completion time."""
        paths = [self.path / name for name in MODEL_FILES]
        self.manifest.checksums = {
            path.name: compute_sha256(path) for path in paths if path.is_file()
        }
        self.manifest.finished = datetime.now(UTC).isoformat(timespec="microseconds")
        self.save_manifest()

    def verify_checksums(self) -> None:
        """Raise `MrcError` if a model file differs from its checksum, where one is stored."""
        for name in MODEL_FILES:
            path, expected = self.path / name, self.manifest.checksums.get(name)
            if expected and path.is_file() and (actual := compute_sha256(path)) != expected:
                raise MrcError(
                    f"{path} is damaged: its SHA-256 checksum is {actual[:12]}, and "
                    f"{MANIFEST_FILE} records {expected[:12]}. Restore the file from a copy, "
                    "or train again."
                )

    def is_awaiting_dev_scores(self) -> bool:
        """Return whether a training job has locked this run and completed its last step."""
        settings, log_entries = self.manifest.settings, self.read_log()
        last_step = settings.get("stop_at") or settings.get("steps")
        is_trained = bool(log_entries and last_step and log_entries[-1]["step"] >= last_step)
        return is_trained and (self.path / LOCK_FILE).exists()

    def write_jsonl(self, name: str, rows: Iterable[Record]) -> None:
        """Write `rows` atomically to the file `name` in the run directory."""
        with write_atomically(self.path / name) as temporary_path:
            temporary_path.write_bytes(b"".join(map(encode_json_line, rows)))

    def read_log(self) -> list[Record]:
        """Return the training log, with one entry per validation."""
        path = self.path / LOG_FILE
        lines = path.read_bytes().splitlines() if path.exists() else []
        try:
            return [orjson.loads(line) for line in lines]
        except orjson.JSONDecodeError as error:
            raise MrcError(f"{path} is damaged: {error}") from error

    def format_summary(self) -> str:
        """Return the path, reader, data and dev scores as one line."""
        manifest = self.manifest
        training_summary = f"{manifest.model} trained on {manifest.data}"
        details = [training_summary if manifest.data else str(manifest.settings["encoder"])]
        if manifest.calibrated_on:
            details.append(f"calibrated on {manifest.calibrated_on}")
        else:
            details += [
                f"dev F1 {score_row['f1']:.1f}"
                for score_row in manifest.scores
                if "f1" in score_row
            ]
        if any(ANSWERS_BY_FIELD in score_row for score_row in manifest.scores):
            details.append("against its teacher's answers")
        details += [score_row["labels"] for score_row in manifest.scores if "labels" in score_row]
        if count := sum(score_row.get("on_training_passages", 0) for score_row in manifest.scores):
            details.append(f"{count:,} dev questions on training passages")
        return f"{self.path} ({', '.join(details)})"


def is_run(path: Path) -> bool:
    return (path / MANIFEST_FILE).is_file()
