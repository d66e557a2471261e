"""Find the runs under ./runs."""

import logging
from pathlib import Path

from mrc_cli.errors import MrcError
from mrc_cli.runs.layout import (
    MANIFEST_FILE,
    RUNS_DIRECTORY,
)
from mrc_cli.runs.run import Run

log = logging.getLogger(__name__)


def list_run_directories() -> list[Path]:
    return [path.parent for path in sorted(RUNS_DIRECTORY.glob(f"[!.]*/{MANIFEST_FILE}"))]


def open_all_runs() -> list[Run]:
    """Open the runs under ./runs. Other tools write there too, so unreadable ones are skipped."""
    runs = []
    for path in list_run_directories():
        try:
            runs.append(Run.open(path))
        except MrcError as error:
            log.warning("skipping a run: %s", error)
    return runs


def list_finished_runs(lang: str | None = None, task: str | None = None) -> list[Run]:
    """List the finished runs under ./runs for this language and task, newest first."""
    runs = [
        run
        for run in open_all_runs()
        if run.manifest.finished
        and task in (None, run.manifest.task)
        and (lang is None or lang in run.manifest.languages)
    ]
    return sorted(runs, key=lambda run: run.manifest.finished or "", reverse=True)


def find_newest_run(lang: str | None = None, task: str | None = None) -> Run | None:
    """Return the most recently finished run under ./runs for this language and task."""
    return next(iter(list_finished_runs(lang, task)), None)
