"""Detection of omitted subjects in unmarked Chinese text."""

import re
from collections.abc import Iterator
from itertools import dropwhile, groupby

from mrc_cli.languages import is_word, split_sentences
from mrc_cli.languages.noun_phrases import tag_range
from mrc_cli.languages.tag_rules import (
    ASPECT_MARKERS,
    CLAUSE_ENDS,
    NOUN_TAGS,
    TaggedWord,
    correct_tags,
)

_CONNECTIVE = re.compile("但是?|可是|不过|然而|而且?|所以|因此|于是|如果|虽然|因为|若")
_IMPERSONAL_VERB = re.compile("据.*|有人|[下刮][雨雪风].?|例如|比如|包括")
_PRONOUN_SUBJECT = re.compile("[这那][些是就也]?|其中?|谁|有的|大家|[我你您他她它咱]们?.?")
# Modal and control verbs that jieba tags as nouns, and verbs joined to their complement marker.
_PREDICATE_WORD = re.compile("打算|决定|计划|预计|希望|准备|可能|应该|需要|不得|只有|[^不].?得")
_VERB_SUFFIXES = ASPECT_MARKERS | {"得", "于"}
_POST_SUBJECT_ADVERB = re.compile(
    "[就才也都还又却便再很太更最不没已正只竟仍刚]|已经|正在|一直|一共|非常|十分|从不|只好|居然"
)


def find_subject_gaps(text: str) -> Iterator[int]:
    """Yield the offset of each clause that has a predicate but no subject."""
    for sentence in split_sentences(text, "zh"):
        words = correct_tags(tag_range(text, *sentence))
        for is_punctuation, clause in groupby(words, lambda word: word.text in CLAUSE_ENDS):
            remainder = [] if is_punctuation else list(dropwhile(_precedes_subject, clause))
            if _lacks_subject(remainder):
                yield remainder[0].start


def _precedes_subject(word: TaggedWord) -> bool:
    return not is_word(word.text) or bool(_CONNECTIVE.fullmatch(word.text))


def _lacks_subject(clause: list[TaggedWord]) -> bool:
    """Return whether a predicate starts before any noun phrase that no preposition governs."""
    has_preposition = has_adverb = False
    for word, next_text in zip(clause, [*(word.text for word in clause[1:]), ""], strict=False):
        tag = word.part_of_speech
        if _IMPERSONAL_VERB.fullmatch(word.text):
            return False
        if tag == "verb" or next_text in _VERB_SUFFIXES or _PREDICATE_WORD.fullmatch(word.text):
            return True
        if _PRONOUN_SUBJECT.fullmatch(word.text) and not has_preposition:
            return False
        if tag in NOUN_TAGS and not has_preposition:
            return has_adverb  # a subject precedes such an adverb, so this is a mistagged verb
        if tag == "adjective" and not next_text:
            return not has_preposition
        has_preposition |= tag == "preposition"
        has_adverb |= bool(_POST_SUBJECT_ADVERB.fullmatch(word.text))
    return has_adverb
