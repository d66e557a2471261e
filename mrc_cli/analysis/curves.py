"""Learning curves from run directories, by epoch or by training size (ViNewsQA, section 6.7)."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mrc_cli.analysis.display_names import SCORE_NAMES
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.evaluation.scoring import round_scores
from mrc_cli.records import Record
from mrc_cli.runs import Run, find_newest_run

log = logging.getLogger(__name__)


def open_runs(directories: Sequence[str]) -> list[Run]:
    """Open the runs in `directories`, or the newest finished run if it is empty."""
    if directories:
        return [Run.open(Path(directory)) for directory in directories]
    run = find_newest_run()
    if run is None:
        raise UsageError("--curve found no finished run under ./runs. Pass a run directory.")
    log.info("using the newest run, %s", run.format_summary())
    return [run]


def compute_curve_rows(runs: Sequence[Run]) -> list[Record]:
    """Return rows by training size if one of several runs used `--train-size`, else by epoch."""
    if len(runs) > 1 and any(run.manifest.settings.get("train_size") for run in runs):
        return _compute_train_size_rows(runs)
    return [row for run in runs for row in _compute_epoch_rows(run)]


def build_curve_table(rows: list[Record]) -> list[Record]:
    """Rename each row's `group` field to the value of its `by` field, and drop `by`."""
    return [
        {row["by"] if field == "group" else field: row[field] for field in row if field != "by"}
        for row in rows
    ]


def _compute_epoch_rows(run: Run) -> list[Record]:
    rows = [
        {
            "source": str(run.path),
            "by": "epoch",
            "group": entry["epoch"],
            **_select_score_fields(entry["dev"]),
            "step": entry["step"],
            "loss": entry.get("loss"),
        }
        for entry in run.read_log()
    ]
    if not rows:
        raise MrcError(f"{run.path} has no learning curve: its log has no validation scores yet")
    return [round_scores(row) for row in rows]


def _compute_train_size_rows(runs: Sequence[Run]) -> list[Record]:
    dev_sets = set()
    for run in runs:
        if not run.manifest.scores:
            raise MrcError(f"{run.path} has no dev scores: the run is unfinished")
        dev_sets.add((run.manifest.dev, sum(scores["count"] for scores in run.manifest.scores)))
    if len(dev_sets) > 1:
        log.warning("the runs were scored on different dev sets")
    rows = [
        {
            "source": str(run.path),
            "by": "train-size",
            "group": run.manifest.settings.get("train_size") or run.manifest.train_questions,
            "vocabulary_size": run.manifest.vocabulary_size,
            "reader": _format_reader_name(run, runs),
            "metric": scores["metric"],
            **_select_score_fields(scores),
        }
        for run in runs
        for scores in run.manifest.scores
    ]
    return sorted(rows, key=lambda row: (row["reader"], row["metric"], row["group"]))


def _select_score_fields(scores: Record) -> Record:
    return {field: scores[field] for field in ("count", *SCORE_NAMES, "labels") if field in scores}


def _format_reader_name(run: Run, all_runs: Sequence[Run]) -> str:
    """Join the model name and the settings whose values differ between that model's runs."""
    model = run.manifest.model
    peer_configs = [_get_config(peer) for peer in all_runs if peer.manifest.model == model]
    differences = [
        f"{name}={value}"
        for name, value in _get_config(run).items()
        if name not in ("seed", "train_size")
        and any(config.get(name) != value for config in peer_configs)
    ]
    return " ".join([model, *differences])


def _get_config(run: Run) -> Record:
    return {"data": run.manifest.data, **run.manifest.get_configured_settings()}
