"""Human performance by leave-one-out scoring of annotators (ViNewsQA, section 5.4)."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean

from mrc_cli.evaluation.scoring import choose_metric
from mrc_cli.metrics.base import Metric, Statistics
from mrc_cli.records import Record
from mrc_cli.tasks import get_task


def group_by_annotator(record: Record) -> dict[str, list[Record]]:
    """Group the record's gold answers by annotator.

    An answer without an `annotator` is keyed by its 1-based index, or by "1" if the task has a
    single annotator.
    """
    answers_by_annotator = defaultdict(list)
    for number, answer in enumerate(record.get("answers") or [], 1):
        annotator = answer.get("annotator")
        if annotator is None:
            annotator = 1 if get_task(record).has_single_annotator else number
        answers_by_annotator[str(annotator)].append(answer)
    return answers_by_annotator


def score_annotators(record: Record, metric: Metric) -> dict[str, Statistics]:
    """Score each annotator's first answer against the answers of all other annotators.

    Returns:
        Statistics by annotator; empty if the record has fewer than two annotators.
    """
    answers_by_annotator = group_by_annotator(record)
    if len(answers_by_annotator) < 2:
        return {}
    statistics = {}
    for annotator, (first_answer, *_) in answers_by_annotator.items():
        references = [
            answer
            for other_annotator, answers in answers_by_annotator.items()
            if other_annotator != annotator
            for answer in answers
        ]
        fields = {"answers": references, "prediction": {"text": first_answer["text"]}}
        statistics[annotator] = metric.statistics(record | fields)
    return statistics


def average_annotator_statistics(statistics: dict[str, Statistics]) -> Statistics:
    """Average over annotators, so that a question's weight is independent of their number."""
    return tuple(map(fmean, zip(*statistics.values(), strict=True)))


def compute_human_scores(records: Iterable[Record], metric: str | None = None) -> list[Record]:
    """Compute human scores, overall and for each annotator.

    Args:
        records: Prepared records. Those with fewer than two annotators are skipped.
        metric: A metric name; None selects each record's default metric.

    Returns:
        Rows of `metric`, `annotator`, `count` and scores. `annotator` is None in the overall row.
    """
    metrics: dict[str, Metric] = {}
    statistics: dict[str, dict[str | None, list[Statistics]]] = {}  # by metric, then annotator
    for record in records:
        if len(group_by_annotator(record)) < 2:
            continue
        record_metric = choose_metric(record, metric)
        metrics[record_metric.name] = record_metric
        record_statistics = score_annotators(record, record_metric)
        rows_by_annotator = statistics.setdefault(record_metric.name, defaultdict(list))
        rows_by_annotator[None].append(average_annotator_statistics(record_statistics))
        for annotator, row in record_statistics.items():
            rows_by_annotator[annotator].append(row)
    return [
        {
            "metric": name,
            "annotator": annotator,
            "count": len(rows),
            **metrics[name].score_rows(rows),
        }
        for name, rows_by_annotator in statistics.items()
        for annotator, rows in rows_by_annotator.items()
    ]
