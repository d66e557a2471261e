"""The facet that groups by the sentence distance from a zero pronoun to its antecedent."""

from mrc_cli.analysis.facets import NO_ANSWER_GROUP, UNKNOWN_GROUP, Facet, FacetOptions, Group
from mrc_cli.analysis.spans import locate_answer
from mrc_cli.metrics.base import Metric
from mrc_cli.records import Record, get_gold_answers
from mrc_cli.tasks import ZERO_PRONOUN, get_task
from mrc_cli.tasks.zero_pronoun import get_gap

_LABELS = ("same sentence", "1 sentence back", "2 sentences back", "further back")


def build_distance_facet(_: FacetOptions) -> Facet:
    return Facet(_assign_group, reads_answer=True)


def _assign_group(record: Record, _: Metric) -> Group:
    if get_task(record) != ZERO_PRONOUN:
        return UNKNOWN_GROUP
    from mrc_cli.languages.noun_phrases import find_nearby_sentences

    gap, text, answers = get_gap(record), record["context"], get_gold_answers(record)
    starts = (span.start for answer in answers for span in locate_answer(answer, [text]))
    nearest_start = max((start for start in starts if start < gap), default=None)
    if nearest_start is None:
        return UNKNOWN_GROUP if answers else NO_ANSWER_GROUP
    distance = sum(nearest_start < start for start, _ in find_nearby_sentences(text, gap))
    return Group(distance, _LABELS[distance])
