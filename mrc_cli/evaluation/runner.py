"""Scoring of the inputs of `mrc eval`: files, run directories or stdin."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mrc_cli.evaluation.joining import join_predictions
from mrc_cli.evaluation.official_gold import load_official_gold
from mrc_cli.evaluation.prediction_files import (
    STDIN,
    get_source_name,
    index_predictions,
    load_predictions,
)
from mrc_cli.evaluation.scoring import evaluate_prepared
from mrc_cli.records import Record


@dataclass(frozen=True)
class EvaluationOptions:
    """The options of `mrc eval` that control how each source is read and scored."""

    data: str | None = None
    against: str | None = None
    metric: str | None = None
    lang: str | None = None
    encoding: str = "utf-8"
    ci: bool = False
    seed: int = 0


def score_records(records: Iterable[Record], name: str, options: EvaluationOptions) -> list[Record]:
    if options.against is None:
        return evaluate_prepared(records, metric=options.metric, ci=options.ci, seed=options.seed)
    from mrc_cli.evaluation.comparison import compare_predictions

    return compare_predictions(
        records,
        index_predictions(options.against, encoding=options.encoding),
        name=get_source_name(options.data or name),
        metric=options.metric,
        shared_only=options.data is None,
        ci=options.ci,
        seed=options.seed,
    )


def score_source(source: str, options: EvaluationOptions) -> list[Record]:
    data, encoding = options.data, options.encoding
    if data is not None and options.lang is None and (gold := load_official_gold(data)):
        records = join_predictions(index_predictions(source, encoding=encoding), gold, data)
    else:
        records = load_predictions(source, data=data, lang=options.lang, encoding=encoding)
    return score_records(records, source, options)


def score_sources(sources: Sequence[str], options: EvaluationOptions) -> list[Record]:
    """Score each source. Of several, files come first, then runs aggregated over seeds."""
    unique_sources = {
        source if source == STDIN else Path(source).resolve(): source for source in sources
    }
    if len(unique_sources) == 1:
        return score_source(sources[0], options)
    from mrc_cli.evaluation.seeds import RunScores, group_by_seed
    from mrc_cli.runs import Run, is_run

    rows: list[Record] = []
    run_scores: list[RunScores] = []
    for source in unique_sources.values():
        run = Run.open(Path(source)) if is_run(Path(source)) else None
        for row in score_source(source, options):
            if run is not None:
                run_scores.append((run, row))
            # Intervals and paired tests apply to one set of predictions, not to a mean over seeds.
            if run is None or options.ci or options.against:
                rows.append({"source": get_source_name(source), **row})
    return [*rows, *group_by_seed(run_scores)]
