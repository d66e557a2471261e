"""The MRQA shared task: a header line, then a passage and its questions on each line."""

from collections.abc import Iterator
from unicodedata import normalize

from mrc_cli.datasets.answers import parse_offset
from mrc_cli.datasets.formats.layout import convert_items, omit_fields
from mrc_cli.records import Answer, ErrorRecord, Record

_REPLACED_FIELDS = ("qid", "id", "question_tokens", "answers", "detected_answers")


def matches_item(item: Record) -> bool:
    if "header" in item:
        return len(item) == 1
    questions = item.get("qas")
    return isinstance(questions, list) and any(
        isinstance(q, dict) and "qid" in q for q in questions
    )


def convert_item(item: Record) -> Iterator[Record | ErrorRecord]:
    return convert_items(
        item.get("qas", []), lambda question: [_convert_question(question, item["context"])]
    )


def _convert_question(question: Record, context: str) -> Record:
    record = {
        "id": question.get("qid"),
        **omit_fields(question, _REPLACED_FIELDS),
        "context": context,
    }
    answers_by_text: dict[str, Answer] = {}
    for detected in question.get("detected_answers") or []:
        for first, last in detected["char_spans"][:1]:
            text = str(detected["text"])
            answer = _resolve_span(text, str(context), parse_offset(first), parse_offset(last))
            answers_by_text.setdefault(text, answer)
    gold_texts = [str(text) for text in question.get("answers") or []]
    answers: list[Answer | str] = [answers_by_text.get(text, text) for text in gold_texts]
    # A detected answer may be an alias that `answers` does not list.
    answers += [answer for text, answer in answers_by_text.items() if text not in gold_texts]
    if answers:
        record["answers"] = answers
    return record


def _resolve_span(text: str, context: str, start: int | None, last: int | None) -> Answer:
    """Build the answer for the inclusive character span `[start, last]`.

    MRQA detected answers on tokens, so the span may differ from `text` in case and punctuation.
    If it has other letters and `text` occurs elsewhere, the offset is wrong and is repaired later.
    """
    if start is None or last is None:
        return {"text": text, "start": start}
    prefix, span = context[start : start + len(text)], context[start : last + 1]
    if prefix.lower() == text.lower():
        text = prefix
    elif span.strip() and (text not in context or _fold_text(span) == _fold_text(text)):
        text = span
    return {"text": text, "start": start}


def _fold_text(text: str) -> str:
    """Remove case, accents, punctuation and whitespace."""
    return "".join(filter(str.isalnum, normalize("NFKD", text.casefold())))
