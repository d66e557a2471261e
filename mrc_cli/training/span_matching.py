"""Fuzzy matching of a free-text answer to a span, which becomes its training label."""

from rapidfuzz import fuzz, process

from mrc_cli.records import Record

_MAX_SPAN_CHARACTERS = 400  # so that the span and its question fit a window of 512 tokens
_MIN_SIMILARITY = 50
_ITERATION_COUNT = 2


def find_best_match(answers: list[str], texts: list[str]) -> Record | None:
    """Return the span most similar to any answer as a gold answer, or None if none is similar.

    Similarity is the F1 of the longest common subsequence, from 0 to 100, as in ROUGE-L.
    """
    matches = [
        (*_match_span(answer, text), document)
        for answer in dict.fromkeys(answers)
        for document, text in enumerate(texts)
        if text
    ]
    score, start, end, document = max(matches, key=lambda match: match[0], default=(0, 0, 0, 0))
    if score < _MIN_SIMILARITY:
        return None
    return {"text": texts[document][start:end], "start": start, "document": document}


def _match_span(answer: str, text: str) -> tuple[float, int, int]:
    """Align a span of the answer's length, then optimise its start and end alternately."""
    start, end = 0, min(len(text), _MAX_SPAN_CHARACTERS)
    prefix = answer[:_MAX_SPAN_CHARACTERS]
    if len(text) > len(prefix) and (alignment := fuzz.partial_ratio_alignment(prefix, text)):
        start, end = alignment.dest_start, alignment.dest_end
    score, max_length = 0.0, min(2 * len(answer), _MAX_SPAN_CHARACTERS)
    for _ in range(_ITERATION_COUNT):
        starts = range(max(0, end - max_length), max(end, 1))
        score, start = _select_offset(answer, {offset: text[offset:end] for offset in starts})
        ends = range(start + 1, min(len(text), start + max_length) + 1)
        score, end = _select_offset(answer, {offset: text[start:offset] for offset in ends})
    return score, start, end


def _select_offset(answer: str, spans_by_offset: dict[int, str]) -> tuple[float, int]:
    """Return the similarity and the offset of the span that is most similar to `answer`."""
    match = process.extractOne(answer, spans_by_offset, scorer=fuzz.ratio)
    assert match is not None  # `spans_by_offset` is never empty
    return match[1], match[2]
