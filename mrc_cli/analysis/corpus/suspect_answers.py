"""Annotation checks on the gold answers of one question."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import combinations

import regex

from mrc_cli.analysis.corpus.corpus import Corpus, CorpusEntry, LanguageText
from mrc_cli.analysis.lengths import Unit
from mrc_cli.languages import fold_text
from mrc_cli.records import Record

AnswerProblem = tuple[str, str]  # (reason, detail)

_EXCERPT_MARGIN = 12  # characters shown on each side of an answer
_MIN_LENGTH_RATIO, _MIN_LENGTH_DIFFERENCE = 3, 5  # longest against shortest answer, in words
_SEPARATOR = "[,;:，、；：。]"
_STRAY_PUNCTUATION = regex.compile(
    rf"^(?:{_SEPARATOR}|[!?！？\p{{Pe}}”]|\.(?!\w))|(?:{_SEPARATOR}|[\p{{Ps}}“])$"
    # A full stop may belong to an abbreviation.
    r"|(?<!\b(?:\p{Lu}|\w\.\w|Inc|Ltd|Co|Corp|Bros|Jr|Sr|St|etc|al)|\.)\.$"
)
_BRACKETS = ("()", "[]", "（）", "“”", "《》", "「」", "『』")
_INSIDE_WORD = regex.compile(
    r"(?<=[\p{LC}\p{M}])\p{LC}|(?<=\d)\d|(?<=\d)[.,]\d|(?<=\d[.,])\d|(?<=.)\p{M}"
)


def check_answers(corpus: Corpus, entry: CorpusEntry) -> Iterator[AnswerProblem]:
    for reason in entry.repair_reasons:
        locations = (
            f"⟦{answer['text']}⟧ is at {answer['start']}"
            for answer in entry.answers
            if answer["start"] is not None
        )
        yield reason, "; ".join(dict.fromkeys(locations))
    for answer in entry.answers:
        yield from _check_boundaries(corpus, entry, answer)
    distinct_answers = list({answer["text"]: answer for answer in entry.answers}.values())
    if len(distinct_answers) > 1:
        yield from _check_disagreement(corpus, entry.lang, distinct_answers)


def _check_boundaries(
    corpus: Corpus, entry: CorpusEntry, answer: Record
) -> Iterator[AnswerProblem]:
    text, start = answer["text"], answer.get("start")
    excerpt = f"⟦{text}⟧"
    if start is None:
        if not any(text in passage for passage in entry.passages):
            yield "not-in-passage", excerpt
    else:
        passage = entry.passages[answer["document"] if len(entry.passages) > 1 else 0]
        end = start + len(text)
        prefix = passage[max(start - _EXCERPT_MARGIN, 0) : start]
        excerpt = f"{prefix}{excerpt}{passage[end : end + _EXCERPT_MARGIN]}"
        if any(_INSIDE_WORD.match(passage, offset) for offset in (start, end)):
            yield "inside-word", excerpt
        elif _splits_word(corpus, LanguageText(passage, entry.lang), start, end):
            yield "inside-segmented-word", excerpt
    if text != text.strip():
        yield "stray-space", excerpt
    if _has_stray_punctuation(text.strip()):
        yield "stray-punctuation", excerpt


def _splits_word(corpus: Corpus, passage: LanguageText, start: int, end: int) -> bool:
    if passage.lang not in ("zh", "vi"):
        return False
    boundaries = corpus.segment_text(passage).boundaries
    # pyvi treats a full stop after capitals as part of an abbreviation.
    offsets = [start] if passage.text.startswith(".", end) else [start, end]
    insertion_points = ((offset, bisect_left(boundaries, offset)) for offset in offsets)
    # Starts and ends alternate, so an odd index lies between a word's start and its end.
    return any(index % 2 and boundaries[index] != offset for offset, index in insertion_points)


def _has_stray_punctuation(text: str) -> bool:
    has_unpaired_bracket = any(
        (text.startswith(pair[0]) and pair[1] not in text)
        or (text.endswith(pair[1]) and pair[0] not in text)
        for pair in _BRACKETS
    )
    has_unpaired_quote = text.count('"') == 1 and text != text.strip('"')
    return has_unpaired_bracket or has_unpaired_quote or bool(_STRAY_PUNCTUATION.search(text))


def _check_disagreement(
    corpus: Corpus, lang: str, answers: list[Record]
) -> Iterator[AnswerProblem]:
    for first, second in combinations(answers, 2):
        if not _has_overlap(corpus, lang, first, second):
            yield "no-overlap", f"⟦{first['text']}⟧ ⟦{second['text']}⟧"
            break
    lengths = {
        answer["text"]: corpus.measure_length(LanguageText(answer["text"], lang), Unit.WORD)
        for answer in answers
    }
    shortest, *_, longest = sorted(lengths, key=lengths.__getitem__)
    min_length = lengths[shortest]
    if lengths[longest] >= max(_MIN_LENGTH_RATIO * min_length, min_length + _MIN_LENGTH_DIFFERENCE):
        yield "lengths-differ", f"⟦{shortest}⟧ ⟦{longest}⟧"


def _has_overlap(corpus: Corpus, lang: str, *pair: Record) -> bool:
    """Compare offsets if known, else words. A substring of the other answer always overlaps."""
    shorter, longer = sorted((fold_text(answer["text"]) for answer in pair), key=len)
    if shorter in longer:
        return True
    first, second = pair
    starts = [answer.get("start") for answer in pair]
    if None in starts or first.get("document") != second.get("document"):
        words = [corpus.segment_text(LanguageText(answer["text"], lang)).words for answer in pair]
        return not set(words[0]).isdisjoint(words[1])
    overlap_start: int = max(answer["start"] for answer in pair)
    return all(overlap_start < answer["start"] + len(answer["text"]) for answer in pair)
