"""Facets that group by the length of the answer, question or context."""

from collections.abc import Callable

from mrc_cli.analysis.facets import NO_ANSWER_GROUP, Facet, FacetOptions, Group
from mrc_cli.analysis.lengths import Buckets, get_default_buckets, measure_length
from mrc_cli.metrics.base import Metric, detect_scoring_language
from mrc_cli.records import Record, get_gold_answers, get_question, get_texts


def build_answer_length_facet(options: FacetOptions) -> Facet:
    def select_texts(record: Record) -> list[str]:
        return [answer["text"] for answer in get_gold_answers(record)[:1]]

    return _build_length_facet("answer", select_texts, options)


def build_question_length_facet(options: FacetOptions) -> Facet:
    return _build_length_facet("question", lambda record: [get_question(record)], options)


def build_context_length_facet(options: FacetOptions) -> Facet:
    return _build_length_facet("context", lambda record: get_texts(record) or [""], options)


def _build_length_facet(
    field: str, select_texts: Callable[[Record], list[str]], options: FacetOptions
) -> Facet:
    edges, unit = options.edges, options.unit
    takes_edges = bool(edges) and all(edge >= 0 and edge % 1 == 0 for edge in edges)
    buckets = Buckets(tuple(map(int, edges))) if takes_edges else get_default_buckets(field, unit)
    groups = [Group(rank, label) for rank, label in enumerate(buckets.labels)]

    def assign_group(record: Record, _: Metric) -> Group:
        texts, lang = select_texts(record), detect_scoring_language(record)
        if not texts:
            return NO_ANSWER_GROUP
        length = sum(measure_length(text, lang, unit) for text in texts)
        return groups[buckets.find_index(length)]

    return Facet(assign_group, str(unit), takes_edges, reads_answer=field == "answer")
