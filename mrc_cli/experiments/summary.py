"""The output rows of an experiment: one for each configuration and group."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from math import prod
from statistics import fmean

import numpy as np
from safetensors import safe_open

from mrc_cli import runs
from mrc_cli.analysis.breakdown import TOTAL_GROUP
from mrc_cli.evaluation.bootstrap import build_difference_fields, compute_intervals, run_paired_test
from mrc_cli.evaluation.scoring import round_scores
from mrc_cli.evaluation.seeds import summarise_seeds
from mrc_cli.experiments.definition import Definition
from mrc_cli.experiments.runner import BY_EPOCH, ConfigurationResult, find_result
from mrc_cli.records import Record


def summarise_results(
    definition: Definition, results: list[ConfigurationResult], overrides: Sequence[str] = ()
) -> list[Record]:
    """Build the output rows, ordered by group, then by grid point and row.

    Args:
        definition: The experiment.
        results: The output of `run_experiment`.
        overrides: The options that make the scores incomparable with the published ones.
    """
    groups = _index_groups(definition, results)
    rows = []
    for group, indexes in groups.items():
        for result in results:
            row = _describe_configuration(definition, result, group)
            if result.outcomes:
                row |= _score_group(definition, results, result, indexes)
            if group == TOTAL_GROUP:
                row |= _describe_runs(result.finished_runs)
            rows.append(row | _get_published_fields(result, group, overrides))
    if definition.by == BY_EPOCH:
        rows[:0] = [
            row | _get_published_fields(result, row["group"], overrides)
            for result in results
            for row in iter_epoch_rows(definition, result)
        ]
    return list(map(round_scores, rows))


def iter_epoch_rows(definition: Definition, result: ConfigurationResult) -> Iterator[Record]:
    """Yield the scores of each validation in the training logs, averaged over the seeds."""
    for entries in zip_longest(*(run.read_log() for run in result.finished_runs)):
        scored = [entry for entry in entries if entry and entry["dev"]]
        if not scored:
            continue
        metric, epoch = result.outcomes[0][0].metric, fmean(entry["epoch"] for entry in scored)
        names = [name for name in metric.score_names if name in scored[0]["dev"]]
        row = _describe_configuration(definition, result, f"{epoch:.3g}")
        row |= {"epoch": epoch, "step": round(fmean(entry["step"] for entry in scored))}
        row |= {"metric": metric.name, "count": scored[0]["dev"]["count"], "runs": len(scored)}
        row |= summarise_seeds([entry["dev"] for entry in scored], names)
        held_out = summarise_seeds([entry["held_out"] for entry in scored], names)
        yield row | {f"held_out_{name}": held_out[name] for name in names}


def _index_groups(
    definition: Definition, results: list[ConfigurationResult]
) -> dict[str, list[int]]:
    """Return the indexes of each group's questions, in the facet's order, and then of all."""
    outcomes = next((result.outcomes[0] for result in results if result.outcomes), [])
    indexes: dict[tuple[float, str], list[int]] = defaultdict(list)
    for index, outcome in enumerate(outcomes):
        for group in outcome.groups.values():
            indexes[group.rank, group.label].append(index)
    groups: dict[str, list[int]] = defaultdict(list)
    for rank, label in sorted(indexes):
        groups[label] += indexes[rank, label]
    if not outcomes and definition.by:  # so that the published figures are still printed
        published = (item for row in definition.rows for item in row.published.items())
        groups |= {label: [] for label, scores in published if isinstance(scores, dict)}
    return groups | {TOTAL_GROUP: list(range(len(outcomes)))}


def _describe_configuration(
    definition: Definition, result: ConfigurationResult, group: str
) -> Record:
    configuration = result.configuration
    row: Record = {"name": configuration.row.name, "model": configuration.row.model}
    if configuration.grid_point:
        row["grid"] = configuration.grid_point
    if definition.by:
        row |= {"by": definition.by, "group": group}
    return row | ({"unavailable": result.unavailable} if result.unavailable else {})


def _score_group(
    definition: Definition,
    results: list[ConfigurationResult],
    result: ConfigurationResult,
    indexes: list[int],
) -> Record:
    outcomes = [result.outcomes[0][index] for index in indexes]
    metric, statistics = outcomes[0].metric, _select_statistics(result, indexes)
    row: Record = {"metric": metric.name, "count": len(indexes), "runs": len(statistics)}
    seed_scores = [metric.score_rows(rows) for rows in statistics.tolist()]
    row |= summarise_seeds(seed_scores, metric.score_names)
    mean_statistics = statistics.mean(axis=0).tolist()
    intervals = compute_intervals(metric, mean_statistics)
    row |= {f"{name}_ci": list(bounds) for name, bounds in intervals.items()}
    if definition.baseline is not None:
        baseline = find_result(results, definition.baseline, result.configuration)
        if baseline is not result and baseline.outcomes:
            baseline_statistics = _select_statistics(baseline, indexes).mean(axis=0).tolist()
            tests = run_paired_test(metric, mean_statistics, baseline_statistics)
            row |= {"against": definition.baseline} | build_difference_fields(tests)
    if not all(outcome.is_official_data for outcome in outcomes):
        row["official_data"] = False
    if origins := {outcome.label_origin for outcome in outcomes if outcome.label_origin}:
        row["labels"] = ", ".join(sorted(origins))
    return row


def _select_statistics(result: ConfigurationResult, indexes: list[int]) -> np.ndarray:
    """Return an array of shape `(seed, question, statistic)`."""
    return np.array([[seed[index].statistics for index in indexes] for seed in result.outcomes])


def _describe_runs(finished_runs: list[runs.Run]) -> Record:
    if not finished_runs:
        return {}
    manifests = [run.manifest for run in finished_runs]
    last_entries = [run.read_log()[-1] for run in finished_runs]
    row: Record = {
        "encoder": manifests[0].settings.get("encoder"),
        "recipe": manifests[0].recipe,
        "parameters": _count_parameters(finished_runs[0]),
        "train_questions": round(fmean(manifest.train_questions for manifest in manifests)),
        "steps": [entry["step"] for entry in last_entries],
        "minutes": fmean(entry["step"] * entry["step_seconds"] / 60 for entry in last_entries),
    }
    if manifests[0].vocabulary_size:
        row["vocabulary_size"] = round(fmean(m.vocabulary_size or 0 for m in manifests))
    row["seeds"] = [manifest.settings["seed"] for manifest in manifests]
    return row | {"sources": [str(run.path) for run in finished_runs]}


def _count_parameters(run: runs.Run) -> int:
    """Count the stored weights, except for word vectors."""
    with safe_open(run.path / runs.WEIGHTS_FILE, "np") as file:
        names = [name for name in file.offset_keys() if not name.endswith("vectors.table")]
        return sum(prod(file.get_slice(name).get_shape()) for name in names)


def _get_published_fields(
    result: ConfigurationResult, group: str, overrides: Sequence[str]
) -> Record:
    configuration = result.configuration
    grid_label = ",".join(map(str, configuration.grid_point.values())) or None
    scores = configuration.row.get_published_scores(grid_label if group == TOTAL_GROUP else group)
    fields: Record = {f"published_{name}": value for name, value in scores.items()}
    reasons = list(overrides)
    if any(not outcome.is_official_data for seed in result.outcomes[:1] for outcome in seed):
        reasons.append("unverified data")
    return fields | ({"not_comparable": reasons} if fields and reasons else {})
