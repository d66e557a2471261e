"""Inter-annotator agreement on a label field and on answerability."""

import logging
from collections import defaultdict
from itertools import combinations

from mrc_cli.analysis.corpus import kappa
from mrc_cli.analysis.corpus.corpus import Corpus, InapplicableSectionError, Options, SectionRows
from mrc_cli.analysis.human_scores import group_by_annotator
from mrc_cli.analysis.labels import parse_annotator_labels
from mrc_cli.records import Record
from mrc_cli.tasks import get_record_id

log = logging.getLogger(__name__)

AnnotatedRecords = list[tuple[Record, dict[str, str]]]  # (record, labels by annotator)


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    if options.labels is not None:
        yield from _compute_agreement(
            corpus, options.labels, _read_field_labels(corpus, options.labels)
        )
    votes = [
        (entry.record, _get_answerability_votes(entry.record)) for entry in corpus.valid_entries
    ]
    if annotated := [(record, labels) for record, labels in votes if len(labels) > 1]:
        yield from _compute_agreement(corpus, "answerable", annotated)
    elif options.labels is None:
        raise InapplicableSectionError(
            "no question has answers from more than one annotator. "
            "Pass --labels FIELD to compare another field"
        )


def _read_field_labels(corpus: Corpus, field: str) -> AnnotatedRecords:
    # Labels need no question or passage, so invalid records are included.
    records = [record for record in corpus.records if record.get(field) is not None]
    if not records:
        raise InapplicableSectionError(f"no record has the field '{field}'")
    annotated = [(record, parse_annotator_labels(record[field])) for record in records]
    annotated = [(record, labels) for record, labels in annotated if len(labels) > 1]
    if not annotated:
        raise InapplicableSectionError(
            f"no record has labels from more than one annotator in '{field}'. "
            "Provide two or more, as a list or as an object keyed by annotator"
        )
    if skipped_count := len(corpus.records) - len(annotated):
        log.info(
            "%s: records skipped for having fewer than two labels: %d", corpus.name, skipped_count
        )
    return annotated


def _get_answerability_votes(record: Record) -> dict[str, str]:
    return {
        name: "answerable" if any(answer["text"] for answer in answers) else "unanswerable"
        for name, answers in group_by_annotator(record).items()
    }


def _compute_agreement(corpus: Corpus, field: str, annotated: AnnotatedRecords) -> SectionRows:
    def build_row(
        statistic: str, annotators: list[str] | None, count: int, agreement: kappa.Agreement
    ) -> Record:
        keys = {"labels": field, "statistic": statistic, "annotators": annotators, "count": count}
        observed = round(100 * agreement.observed, 2)
        return {**keys, "agreement_percent": observed, "kappa": agreement.kappa}

    overall = kappa.compute_fleiss_kappa([labels.values() for _, labels in annotated])
    yield "kappa", build_row("fleiss", None, len(annotated), overall)
    if overall.kappa is None:
        log.info("%s: kappa is undefined for '%s': every label is the same", corpus.name, field)
        return
    pairs_by_annotators = defaultdict(list)
    for _, labels in annotated:
        for first, second in combinations(sorted(labels), 2):
            pairs_by_annotators[first, second].append((labels[first], labels[second]))
    for annotators, pairs in sorted(pairs_by_annotators.items()):
        agreement = kappa.compute_cohen_kappa(pairs)
        yield "kappa", build_row("cohen", list(annotators), len(pairs), agreement)
    for record, labels in annotated:
        if len(set(labels.values())) > 1:
            keys = {"labels": field, "id": get_record_id(record)}
            yield "disagreements", {**keys, "question": record.get("question"), "given": labels}
