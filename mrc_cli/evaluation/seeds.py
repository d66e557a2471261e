"""Aggregation of runs that differ only in their seed: mean, standard deviation and run count."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

import orjson

from mrc_cli.evaluation.contamination import ON_TRAINING_PASSAGES
from mrc_cli.evaluation.scoring import get_metric, round_scores
from mrc_cli.records import Record
from mrc_cli.runs import Run
from mrc_cli.settings import DERIVED_SETTINGS

RunScores = tuple[Run, Record]  # a run and one of its score rows

log = logging.getLogger(__name__)


def _build_experiment_key(run: Run) -> bytes:
    """Serialise the run's user-specified configuration, excluding the seed."""
    manifest = run.manifest
    settings = {
        name: value for name, value in manifest.get_configured_settings().items() if name != "seed"
    }
    data = manifest.data_digest or manifest.data
    configuration = [
        manifest.task,
        manifest.model,
        data,
        manifest.dev,
        manifest.max_minutes,
        settings,
    ]
    return orjson.dumps(configuration, option=orjson.OPT_SORT_KEYS)


def group_by_seed(run_scores: Sequence[RunScores]) -> Iterator[Record]:
    """Return one row per experiment and metric, in order of first appearance."""
    groups: dict[tuple[bytes, str], list[RunScores]] = defaultdict(list)
    for run, row in run_scores:
        groups[_build_experiment_key(run), row["metric"]].append((run, row))
    return map(_aggregate_scores, groups.values())


def summarise_seeds(rows: Sequence[Record], score_names: Sequence[str]) -> Record:
    """Return each score's mean over `rows` and, as `NAME_std`, its sample standard deviation."""
    summary: Record = {}
    for name in score_names:
        values = [row[name] for row in rows]
        summary[name] = fmean(values)
        summary[f"{name}_std"] = stdev(values) if len(values) > 1 else None
    return summary


def _aggregate_scores(group: list[RunScores]) -> Record:
    runs, rows = zip(*group, strict=True)
    sources = [str(run.path) for run in runs]
    counts = sorted({row["count"] for row in rows})
    if len(counts) > 1:
        log.warning(
            "%s were scored on %d to %d questions; 'count' is the minimum",
            *(", ".join(sources), counts[0], counts[-1]),
        )
    differing_settings = [
        name
        for name in sorted(DERIVED_SETTINGS)
        if len({run.manifest.settings.get(name) for run in runs}) > 1
    ]
    if differing_settings:
        log.info(
            "besides the seed, %s differ in: %s", ", ".join(sources), ", ".join(differing_settings)
        )
    summary: Record = {
        "model": runs[0].manifest.model,
        "data": runs[0].manifest.data,
        "metric": rows[0]["metric"],
        "count": counts[0],
        "runs": len(runs),
    }
    summary |= summarise_seeds(rows, get_metric(rows[0]["metric"]).score_names)
    for field in ("errors", "missing", "unlabelled", ON_TRAINING_PASSAGES):
        if total := sum(row.get(field, 0) for row in rows):
            summary[field] = total
    if any(row.get("official_data") is False for row in rows):
        summary["official_data"] = False
    summary["seeds"] = [run.manifest.settings.get("seed") for run in runs]
    summary["sources"] = sources
    return round_scores(summary)
