"""Hashes of a run's training passages, so that derived runs are not evaluated on them."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from mrc_cli import runs
from mrc_cli.cache import compute_digest
from mrc_cli.errors import MrcError
from mrc_cli.files import write_atomically
from mrc_cli.records import Record
from mrc_cli.settings import Settings, get_teacher
from mrc_cli.tasks import get_normalised_passages


def hash_passage(record: Record) -> str:
    return compute_digest(get_normalised_passages(record))


def load_passage_hashes(model: str | None) -> set[str]:
    """Load a run's hashes; empty for a published checkpoint, whose training data is unknown."""
    return _read_hashes(Path(model, runs.PASSAGE_HASHES_FILE)) if model else set()


def load_inherited_hashes(settings: Settings, run_directory: Path | None = None) -> set[str]:
    """Load the hashes of the `--teacher` and `--encoder` runs.

    A run stores a copy, so that it splits its data identically when it resumes.
    """
    if run_directory and (run_directory / runs.PASSAGE_HASHES_FILE).is_file():
        return _read_hashes(run_directory / runs.INHERITED_HASHES_FILE)
    return load_passage_hashes(settings.encoder) | load_passage_hashes(get_teacher(settings))


def save_passage_hashes(
    directory: Path, records: Iterable[Record], inherited_hashes: set[str]
) -> None:
    if inherited_hashes:
        _write_hashes(directory / runs.INHERITED_HASHES_FILE, inherited_hashes)
    _write_hashes(
        directory / runs.PASSAGE_HASHES_FILE, inherited_hashes.union(map(hash_passage, records))
    )


def _read_hashes(path: Path) -> set[str]:
    if not path.is_file():
        return set()
    try:
        return msgspec.json.decode(path.read_bytes(), type=set[str])
    except msgspec.DecodeError as error:
        raise MrcError(f"{path} is damaged: {error}") from error


def _write_hashes(path: Path, hashes: set[str]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(sorted(hashes)))
