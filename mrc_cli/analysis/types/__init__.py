"""The question, answer and reasoning types of the ViNewsQA paper (its section 4.4)."""

import re

from mrc_cli.analysis.labels import get_majority_label
from mrc_cli.analysis.types.answers import classify_answer
from mrc_cli.analysis.types.reasoning import classify_reasoning
from mrc_cli.languages import SUPPORTED_LANGUAGES
from mrc_cli.languages.detection import detect_language
from mrc_cli.languages.questions import classify_question
from mrc_cli.records import Record, get_gold_answers, get_question, is_labelled

TYPE_LABELS = {
    "question": ("who", "what", "when", "where", "why", "how", "other"),
    "answer": (
        "time",
        "other-numeric",
        "person",
        "location",
        "other-entity",
        "noun-phrase",
        "adjective-phrase",
        "verb-phrase",
        "prepositional-phrase",
        "clause",
        "other",
    ),
    "reasoning": (
        "word-matching",
        "paraphrasing",
        "single-sentence",
        "multi-sentence",
        "ambiguous",
    ),
}
NO_ANSWER_LABEL = "no answer"
UNLABELLED_LABEL = "unlabelled"
UNKNOWN_LABEL = "unknown"  # the language has no rules


def get_type_label(record: Record, taxonomy: str) -> tuple[str, bool]:
    """Return the record's annotated type, or estimate it by rules.

    Args:
        record: A prepared record.
        taxonomy: `question`, `answer` or `reasoning`.

    Returns:
        The type label, and whether it was estimated.
    """
    if annotated_label := get_majority_label(record.get(f"{taxonomy}_type")):
        normalised_label = re.sub(r"[\s_]+", "-", annotated_label.lower())  # as in "Noun Phrase"
        is_standard = normalised_label in TYPE_LABELS[taxonomy]
        return normalised_label if is_standard else annotated_label, False
    return _estimate_type(record, taxonomy), True


def _estimate_type(record: Record, taxonomy: str) -> str:
    lang, question = detect_language(record), get_question(record)
    question_type = classify_question(question, lang) or UNKNOWN_LABEL
    if taxonomy == "question":
        return question_type
    if not is_labelled(record):
        return UNLABELLED_LABEL
    answers = get_gold_answers(record)
    if not answers:
        return NO_ANSWER_LABEL if taxonomy == "answer" else "ambiguous"
    if lang not in SUPPORTED_LANGUAGES:
        return UNKNOWN_LABEL
    if taxonomy == "answer":
        return classify_answer(answers[0]["text"], question_type, lang)
    return classify_reasoning(record, lang)
