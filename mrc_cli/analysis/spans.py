"""Location of gold and predicted answers in a record's texts."""

import re
from bisect import bisect_left

from mrc_cli.datasets.repair import find_occurrences
from mrc_cli.metrics.base import get_predicted_text
from mrc_cli.records import Record, Span, get_gold_answers

_TWO_WORD_CHARACTERS = re.compile(r"[0-9A-Za-z\u00c0-\u024f\u1e00-\u1eff]{2}")


def compute_iou(first: Span, second: Span) -> float:
    """Compute the intersection over union of two spans, in code points."""
    intersection = min(first.end, second.end) - max(first.start, second.start)
    if first.document != second.document or intersection <= 0:
        return 0.0
    return intersection / (max(first.end, second.end) - min(first.start, second.start))


def get_predicted_answer(record: Record) -> Record:
    """Return the prediction in the format of a gold answer."""
    prediction = record.get("prediction")
    fields = prediction if isinstance(prediction, dict) else {}
    start = fields.get("start")
    start = start if type(start) is int and start >= 0 else None
    return {**fields, "start": start, "text": get_predicted_text(record) or None}


def locate_answer(answer: Record, texts: list[str]) -> list[Span]:
    """Return the answer's span if its `start` is valid, else all occurrences of its text.

    Surrounding white space is excluded, and whole-word occurrences take precedence.
    """
    answer_text, start = answer["text"] or "", answer.get("start")
    stripped_text, document = answer_text.strip(), answer.get("document") or 0
    if not stripped_text:
        return []
    has_offset = isinstance(start, int) and start >= 0 and document in range(len(texts))
    if has_offset and texts[int(document)].startswith(answer_text, start):
        offset = answer["start"] + answer_text.index(stripped_text)
        return [Span(int(document), offset, offset + len(stripped_text))]
    spans = [
        Span(index, offset, offset + len(stripped_text))
        for index, text in enumerate(texts)
        for offset in find_occurrences(text, stripped_text)
    ] or _find_detokenized_matches(stripped_text, texts)
    return [span for span in spans if _has_word_boundaries(span, texts[span.document])] or spans


def find_closest_spans(record: Record, texts: list[str]) -> tuple[Span | None, Span | None]:
    """Return the (gold, predicted) pair with the highest IoU, else the first span of each."""
    answers = get_gold_answers(record)
    gold_spans = [span for answer in answers for span in locate_answer(answer, texts)]
    predicted_spans = locate_answer(get_predicted_answer(record), texts)
    overlapping_pairs = [
        (gold, predicted)
        for gold in gold_spans
        for index in [bisect_left(predicted_spans, gold)]
        for predicted in predicted_spans[max(index - 1, 0) : index + 1]
        if compute_iou(gold, predicted)
    ]
    if overlapping_pairs:
        return max(overlapping_pairs, key=lambda pair: compute_iou(*pair))
    return next(iter(gold_spans), None), next(iter(predicted_spans), None)


def _find_detokenized_matches(answer_text: str, texts: list[str]) -> list[Span]:
    """Match ignoring case and white space, which change when other tools detokenize answers."""
    pattern = re.compile(r"\s*".join(map(re.escape, "".join(answer_text.split()))), re.IGNORECASE)
    return [
        Span(document, *match.span())
        for document, text in enumerate(texts)
        for match in pattern.finditer(text)
    ]


def _has_word_boundaries(span: Span, text: str) -> bool:
    offsets = (span.start, span.end)
    return not any(offset and _TWO_WORD_CHARACTERS.match(text, offset - 1) for offset in offsets)
