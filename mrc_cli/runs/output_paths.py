"""Choose and validate output paths, so that no existing run is overwritten."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from mrc_cli.errors import MrcError, UsageError
from mrc_cli.files import is_temporary_path
from mrc_cli.runs.layout import LOCK_FILE, RESERVED_NAMES, RUNS_DIRECTORY, WEIGHTS_FILE
from mrc_cli.runs.run import Run, is_run


def check_not_run_file(output_path: Path) -> None:
    """Raise `UsageError` if writing `output_path` would replace or create a file of any run."""
    # A run's file may itself be a symlink, so every link of a chain is checked.
    link_chain = [output_path.absolute()]
    while link_chain[-1].is_symlink():
        target = link_chain[-1].parent.resolve() / link_chain[-1].readlink()
        if target in link_chain:
            raise UsageError(f"cannot write {output_path}: it is a symlink loop")
        link_chain.append(target)
    resolved_path = output_path.resolve()
    for path in (*link_chain, resolved_path, *resolved_path.parents):
        if path.name.lower() in RESERVED_NAMES and _contains_run(path.parent):
            raise UsageError(
                f"cannot write {output_path}: {path.name} belongs to the run "
                f"{path.parent.resolve()}, which --force does not override. Choose another path."
            )


def _contains_run(directory: Path) -> bool:
    """Unlike `is_run`, reject an unrelated file that is named run.json."""
    try:
        Run.open(directory)
    except MrcError:  # a damaged manifest, or one of a newer format, still has weights to protect
        return is_run(directory) and (directory / WEIGHTS_FILE).exists()
    return True


def check_output_directory(directory: Path) -> None:
    """Raise `UsageError` unless `directory` is absent or empty.

    The lock and temporary files of a job that was killed before writing its manifest are ignored.
    """
    check_not_run_file(directory)
    if not directory.exists() or (
        directory.is_dir()
        and all(path.name == LOCK_FILE or is_temporary_path(path) for path in directory.iterdir())
    ):
        return
    hint = ""
    with suppress(MrcError):  # only a readable run can be resumed
        if not Run.open(directory).manifest.finished:
            hint = f", or resume the run: mrc train --resume {directory}"
    raise UsageError(f"{directory} is not an empty directory. Choose another --out{hint}")


def make_slug(source: str | Path) -> str:
    """Convert a model or data source to a component of a directory name."""
    path = Path(source)
    name = path.resolve().name.split(".")[0] if path.exists() else path.name
    return re.sub(r"\W+", "-", name).strip("-") or "stdin"


def create_run_directory(name: str) -> Path:
    """Create runs/NAME or, if that exists, runs/NAME-2, runs/NAME-3 and so on."""
    RUNS_DIRECTORY.mkdir(exist_ok=True)
    for number in count(1):
        path = RUNS_DIRECTORY / (name if number == 1 else f"{name}-{number}")
        try:
            path.mkdir()
        except FileExistsError:
            continue
        break
    return path
