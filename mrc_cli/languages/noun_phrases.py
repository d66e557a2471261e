"""Chinese noun phrase chunking from jieba's tags, for the antecedents of zero pronouns."""

import re
from collections.abc import Iterator
from functools import lru_cache

from mrc_cli.languages import OffsetRange, segment_words, split_sentences, tag_words, zh
from mrc_cli.languages.tag_rules import CLAUSE_ENDS, NOUN_TAGS, TaggedWord, correct_tags
from mrc_cli.tasks.zero_pronoun import MAX_PRECEDING_SENTENCES

PERSONAL_PRONOUN = re.compile("[我你您他她它咱]们?|大家")

_MAX_LOOKBACK, _MAX_LOOKAHEAD = 600, 100  # characters, for text without sentence boundaries
_TITLE = re.compile("《[^《》\n]{1,40}》")
_DEMONSTRATIVE = re.compile("[这那该本此每各某].?")
_NAME_SEPARATORS = frozenset("·・‧•-")


def tag_range(text: str, start: int, end: int) -> list[TaggedWord]:
    """Segment and tag `text[start:end]`. The returned offsets index `text`."""
    spans = [(start + left, start + right) for left, right in segment_words(text[start:end], "zh")]
    tokens = [text[left:right] for left, right in spans]
    words: list[TaggedWord] = []
    for (left, right), token, tag in zip(spans, tokens, tag_words(tokens, "zh"), strict=True):
        if not zh.may_contain_verb(token):
            tag = "adverb" if zh.is_time_word(token) else tag
            words.append(TaggedWord(left, right, token, tag))
            continue
        if words and words[-1].end == left and len(words[-1].text) == 1:
            left = words.pop().start  # a single character may be the start of a name
        for token, tag in _tag_with_hmm(text[left:right]):
            words.append(TaggedWord(left, left + len(token), token, tag))
            left += len(token)
    return words


@lru_cache(maxsize=50_000)
def _tag_with_hmm(text: str) -> list[tuple[str, str]]:
    return zh.tag_text(text)


def find_nearby_sentences(text: str, gap: int) -> list[OffsetRange]:
    """Return the ranges of up to `MAX_PRECEDING_SENTENCES` sentences, then the gap's sentence."""
    offset = max(0, gap - _MAX_LOOKBACK)
    # A placeholder pronoun assigns a gap between two sentences to the second.
    spans = split_sentences(f"{text[offset:gap]}他{text[gap : gap + _MAX_LOOKAHEAD]}", "zh")
    shifted_spans = [(offset + start, offset + end) for start, end in spans]
    *preceding, (start, end) = [span for span in shifted_spans if span[0] <= gap]
    return [*preceding[-MAX_PRECEDING_SENTENCES:], (start, end - 1)]


def find_candidate_phrases(text: str, gap: int) -> list[OffsetRange]:
    return find_noun_phrases(text, tag_range(text, find_nearby_sentences(text, gap)[0][0], gap))


def find_noun_phrases(text: str, words: list[TaggedWord]) -> list[OffsetRange]:
    """Find nouns with modifiers, pairs of those joined by 的, personal pronouns and titles."""
    if not words:
        return []
    words = correct_tags(words)
    titles = [title.span() for title in _TITLE.finditer(text, words[0].start, words[-1].end)]
    base_phrases = [
        (start, end)
        for start, end in _iter_base_phrases(text, words)
        if not any(title_start <= start < title_end for title_start, title_end in titles)
    ]
    modifier_starts = {
        end: start for start, end in (*base_phrases, *titles, *_iter_attributes(words))
    }
    modified_phrases = [
        (modifier_starts[start - 1], end)
        for start, end in base_phrases
        if start - 1 in modifier_starts and text[start - 1] == "的"
    ]
    variants = _iter_boundary_variants(words, base_phrases)
    return sorted({*titles, *base_phrases, *modified_phrases, *variants})


def _iter_attributes(words: list[TaggedWord]) -> Iterator[OffsetRange]:
    """Yield each adjective or verb, with the determiner before it."""
    for previous, word in zip([words[0], *words], words, strict=False):
        if word.part_of_speech in ("adjective", "verb"):
            yield previous.start if previous.part_of_speech == "number" else word.start, word.end


def _iter_boundary_variants(
    words: list[TaggedWord], phrases: list[OffsetRange]
) -> Iterator[OffsetRange]:
    """Yield `phrases` with one word more or fewer, where the tags leave the boundary ambiguous."""
    index_by_start = {word.start: index for index, word in enumerate(words)}
    index_by_end = {word.end: index for index, word in enumerate(words)}

    def starts_clause(index: int) -> bool:
        return index == 0 or words[index - 1].text in CLAUSE_ENDS

    for start, end in phrases:
        first, last = index_by_start[start], index_by_end[end]
        if starts_clause(first):
            # A verb that is tagged as a noun extends the phrase past the subject.
            has_predicate = is_subject(words, first, last)
            if first < last and not has_predicate and words[first].part_of_speech in NOUN_TAGS:
                yield start, words[first].end
        elif words[first].part_of_speech in NOUN_TAGS:
            previous = words[first - 1]
            is_possessor = PERSONAL_PRONOUN.fullmatch(previous.text)  # 我父亲
            is_attribute = previous.part_of_speech == "verb" and is_subject(words, first - 1, last)
            if is_attribute or (is_possessor and starts_clause(first - 1)):
                yield previous.start, end


def _iter_base_phrases(text: str, words: list[TaggedWord]) -> Iterator[OffsetRange]:
    start = end = None  # the start of the first modifier, and the end of the last noun
    for previous, word in zip([words[0], *words], words, strict=False):
        is_noun = word.part_of_speech in NOUN_TAGS
        is_demonstrative = _DEMONSTRATIVE.fullmatch(word.text)
        starts_phrase = word.part_of_speech in ("number", "adjective") or is_demonstrative
        joins_name = end is not None and word.text in _NAME_SEPARATORS
        continues_phrase = is_noun or (end is None and starts_phrase) or joins_name
        if not continues_phrase or "\n" in text[previous.end : word.start]:
            if start is not None and end is not None:
                yield start, end
            start = end = None
        if PERSONAL_PRONOUN.fullmatch(word.text):
            yield word.start, word.end
        elif is_noun or starts_phrase:
            start = word.start if start is None else start
            end = word.end if is_noun else None
    if start is not None and end is not None:
        yield start, end


def is_subject(words: list[TaggedWord], first: int, last: int) -> bool:
    """Return whether `words[first : last + 1]` start a clause, ignoring adverbs, before a verb."""
    while first and words[first - 1].part_of_speech in ("conjunction", "adverb"):
        first -= 1
    starts_clause = not first or words[first - 1].text in CLAUSE_ENDS
    next_tag = words[last + 1].part_of_speech if last + 1 < len(words) else ""
    return starts_clause and next_tag in ("verb", "adverb", "preposition")
