"""Facets that group by the type of question, answer, reasoning or error."""

from mrc_cli.analysis import types
from mrc_cli.analysis.error_types import ERROR_TYPES, classify_error
from mrc_cli.analysis.facets import NO_ANSWER_GROUP, UNKNOWN_GROUP, Facet, FacetOptions, Group
from mrc_cli.metrics.base import Metric
from mrc_cli.records import Record, is_unanswerable


def build_question_type_facet(_: FacetOptions) -> Facet:
    return _build_type_facet("question")


def build_answer_type_facet(_: FacetOptions) -> Facet:
    return _build_type_facet("answer")


def build_reasoning_type_facet(_: FacetOptions) -> Facet:
    return _build_type_facet("reasoning")


def _build_type_facet(taxonomy: str) -> Facet:
    labels = types.TYPE_LABELS[taxonomy]
    ranks: dict[str, float] = {label: rank for rank, label in enumerate(labels)}
    ranks |= {types.NO_ANSWER_LABEL: NO_ANSWER_GROUP.rank, types.UNKNOWN_LABEL: UNKNOWN_GROUP.rank}

    def assign_group(record: Record, _: Metric) -> Group:
        label, is_estimated = types.get_type_label(record, taxonomy)
        return Group(ranks.get(label, len(labels)), label, is_estimated)

    return Facet(assign_group, reads_answer=taxonomy != "question")


def build_answerable_facet(_: FacetOptions) -> Facet:
    def assign_group(record: Record, _: Metric) -> Group:
        return Group(1, "unanswerable") if is_unanswerable(record) else Group(0, "answerable")

    return Facet(assign_group, reads_answer=True)


def build_error_type_facet(_: FacetOptions) -> Facet:
    def assign_group(record: Record, metric: Metric) -> Group:
        label = classify_error(record, metric)
        return Group(ERROR_TYPES.index(label), label)

    return Facet(assign_group, reads_prediction=True, judges_prediction=True)
