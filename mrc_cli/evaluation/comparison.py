"""Paired comparison of two systems on the same questions."""

import logging
from collections.abc import Iterable

from mrc_cli.evaluation.bootstrap import build_difference_fields, run_paired_test
from mrc_cli.evaluation.contamination import ON_TRAINING_PASSAGES
from mrc_cli.evaluation.joining import PredictionIndex
from mrc_cli.evaluation.scoring import Evaluator, build_score_row, round_scores
from mrc_cli.records import Record

_BASELINE_COUNT_FIELDS = ("missing", "errors", ON_TRAINING_PASSAGES)

log = logging.getLogger(__name__)


def compare_predictions(
    records: Iterable[Record],
    baseline: PredictionIndex,
    *,
    name: str = "the predictions",
    metric: str | None = None,
    shared_only: bool = True,
    ci: bool = False,
    seed: int = 0,
) -> list[Record]:
    """Return the rows of `evaluate`, with each score's paired difference from `baseline`.

    A question with no baseline prediction is excluded from both systems if `shared_only` is set,
    and otherwise counts as incorrect for the baseline.
    """
    evaluator, baseline_evaluator = (
        Evaluator(metric, keep_statistics=True),
        Evaluator(metric, keep_statistics=True),
    )
    unpaired_count = 0
    for record in records:
        baseline_record = baseline.attach_prediction(record)
        if record.get("answers") is None:
            baseline_record = (
                record  # unlabelled or unreadable: both systems must count it identically
            )
        elif baseline_record is None and shared_only:
            unpaired_count += 1
            continue
        evaluator.add_record(record)
        baseline_evaluator.add_record(baseline_record or {**record, "prediction": None})
    baseline.validate_join(name)
    if unpaired_count:
        log.warning("questions that %s lacks, left out: %s", baseline.name, f"{unpaired_count:,}")
    score_rows = []
    for accumulator, baseline_accumulator in zip(
        evaluator.finalise_accumulators(), baseline_evaluator.finalise_accumulators(), strict=True
    ):
        row = build_score_row(accumulator, ci=ci, seed=seed) | {"against": baseline.name}
        counts = baseline_accumulator.problem_counts
        row |= {
            f"against_{field}": counts[field] for field in _BASELINE_COUNT_FIELDS if counts[field]
        }
        baseline_scores = baseline_accumulator.metric.scores(
            baseline_accumulator.totals, baseline_accumulator.count
        )
        tests = run_paired_test(
            accumulator.metric, accumulator.statistics, baseline_accumulator.statistics, seed=seed
        )
        for score, test in tests.items():
            row[f"against_{score}"] = baseline_scores[score]
            row |= build_difference_fields({score: test})
        score_rows.append(round_scores(row))
    return score_rows
