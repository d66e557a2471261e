"""Rule-based English part-of-speech tagging from word lists, suffixes and capitalisation."""

import re
from itertools import pairwise

from mrc_cli.languages import regex_segmenter

_CLOSED_CLASSES = {
    "determiner": "a an the this these those some any each every all both no my our your his her "
    "its their another other several many most",
    "pronoun": "i we you he she it they there",
    "preposition": "about above across after against along among around as at before behind below "
    "between beyond by during for from in inside into near of off on onto outside over since "
    "through throughout toward towards under until upon via with within without",
    "conjunction": "and or but because although if when while that which who whose where whether",
    "adverb": "not very too more less also only often never always well quite",
    "verb": "to be being been make take give get keep go become use build find bring",
    "finite": "is are was were has have had do does did can could may might must shall should "
    "will would became made took gave went came got led won lost left fell began grew said",
    "adjective": "good bad high low large small big long short old new hot cold warm cool dry wet "
    "red blue green yellow white black strong weak poor rich hard easy free rare safe cheap "
    "better worse higher lower larger smaller",
}
_CLOSED_CLASS_TAGS = {word: tag for tag, words in _CLOSED_CLASSES.items() for word in words.split()}
_SUFFIX_PATTERNS = {
    "number": re.compile(r"\d.*"),
    "adverb": re.compile(r"(?!family|supply|assembly|monopoly)\w{3,}ly"),
    "verb": re.compile(
        r"(?!\w*thing|spring|string|hundred|infrared)\w{2,}(?:[^e]ed|\wing|ize|ify)"
    ),
    "adjective": re.compile(r"\w{3,}(?:ous|ful|less|ive|able|ible|ical|ic|ial|ish|ular)"),
}


def tag_text(text: str) -> list[tuple[str, str]]:
    """Segment a short text into `(word, part_of_speech)` pairs."""
    words = [text[start:end] for start, end in regex_segmenter.segment_words(text)]
    return list(zip(words, tag_words(words), strict=True))


def tag_words(words: list[str]) -> list[str]:
    return [_tag_word(word, previous in ".!?") for previous, word in pairwise([".", *words])]


def _tag_word(word: str, starts_sentence: bool) -> str:
    if not word[0].isalnum():
        return "other"
    is_lowercase = word.islower() or (starts_sentence and word[1:] == word[1:].lower())
    if is_lowercase and word.lower() in _CLOSED_CLASS_TAGS:
        return _CLOSED_CLASS_TAGS[word.lower()]
    if word[0].isupper():
        return "name"
    return next(
        (tag for tag, pattern in _SUFFIX_PATTERNS.items() if pattern.fullmatch(word)), "noun"
    )
