"""Corpus statistics and error analysis of predictions. See docs/analysis.md."""

from mrc_cli.plugins import EntryPointGroup
from mrc_cli.registry import Lazy, Registry

# Facet name: (function from `FacetOptions` to `Facet`, summary).
_BUILTIN_FACETS = {
    "answer-length": ("length:build_answer_length_facet", "length of the first gold answer"),
    "question-length": ("length:build_question_length_facet", "length of the question"),
    "context-length": ("length:build_context_length_facet", "length of the context or documents"),
    "question-type": ("category:build_question_type_facet", "who, what, when, where, why, how"),
    "answer-type": ("category:build_answer_type_facet", "entity or phrase type of the answer"),
    "reasoning-type": ("category:build_reasoning_type_facet", "from word matching to inference"),
    "answerable": ("category:build_answerable_facet", "whether the question has an answer"),
    "answer-position": ("fraction:build_answer_position_facet", "relative offset of the answer"),
    "confidence": ("fraction:build_confidence_facet", "confidence of the prediction"),
    "error-type": ("category:build_error_type_facet", "how the prediction differs from the gold"),
    "distance": (
        "distance:build_distance_facet",
        "sentences from a zero pronoun to its antecedent",
    ),
}

FACETS: Registry[Lazy] = Registry(
    "facet",
    {
        name: Lazy(f"{__name__}.facets.{target}", summary)
        for name, (target, summary) in _BUILTIN_FACETS.items()
    },
    EntryPointGroup("mrc_cli.facets", Lazy),
)
