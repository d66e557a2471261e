"""Facets that group by a value in the range [0, 1]."""

from mrc_cli.analysis.facets import (
    NO_ANSWER_GROUP,
    UNKNOWN_GROUP,
    Facet,
    FacetOptions,
    Group,
    find_range_group,
)
from mrc_cli.analysis.spans import locate_answer
from mrc_cli.metrics.base import Metric
from mrc_cli.records import Record, get_gold_answers, get_texts


def build_answer_position_facet(options: FacetOptions) -> Facet:
    custom_edges = _get_fraction_edges(options)

    def assign_group(record: Record, _: Metric) -> Group:
        answers, texts = get_gold_answers(record), get_texts(record)
        if not answers:
            return NO_ANSWER_GROUP
        spans = locate_answer(answers[0], texts)
        if not spans:
            return UNKNOWN_GROUP
        fraction = spans[0].start / len(texts[spans[0].document])
        return find_range_group(fraction, custom_edges or (0.2, 0.4, 0.6, 0.8))

    return Facet(assign_group, "share of text", takes_edges=bool(custom_edges), reads_answer=True)


def build_confidence_facet(options: FacetOptions) -> Facet:
    custom_edges = _get_fraction_edges(options)
    edges = custom_edges or tuple(index / 10 for index in range(1, 10))

    def assign_group(record: Record, _: Metric) -> Group:
        prediction = record.get("prediction")
        value = prediction.get("confidence") if isinstance(prediction, dict) else None
        return find_range_group(value, edges) if isinstance(value, int | float) else UNKNOWN_GROUP

    return Facet(assign_group, takes_edges=bool(custom_edges), reads_prediction=True)


def _get_fraction_edges(options: FacetOptions) -> tuple[float, ...]:
    """Return `options.edges` if all are in [0, 1]; other edges apply to length facets."""
    return options.edges if all(0 <= edge <= 1 for edge in options.edges) else ()
