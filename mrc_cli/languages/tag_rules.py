"""Contextual corrections of jieba's tags, which are one per dictionary word."""

import re
from collections.abc import Iterator
from typing import NamedTuple

NOUN_TAGS = ("noun", "name", "person", "place")
CLAUSE_ENDS = frozenset("，。；：！？,;:!?")
ASPECT_MARKERS = frozenset("了着过")
NUMERAL = "[一两二三四五六七八九十百千万几半数0-9]+多?"
CLASSIFIER = (
    "[个位名只条张把件本台辆部份封幅间座家所支根块颗粒棵株朵片批群双对套副种类项篇首道门场架"
    "艘匹头枚盏顶款笔段截盒袋箱筐篮瓶杯碗盆桶罐包束串堆锅盘壶坛栋幢处口面扇尊则具卷册捆窝队伙]"
)
_DETERMINER = re.compile(f"([这那该某每]({NUMERAL})?|{NUMERAL}){CLASSIFIER}")
_QUANTIFIER = re.compile("不少|许多|很多|好多|[一这那]些|大量|大批|部分|多数")
_AGENT_NOUN = re.compile(".+[员者师士官嫂婶匠贩商迷们]")
_NICKNAME_PREFIXES = frozenset("小老阿")
_CONTENT_TAGS = ("verb", "adjective")


class TaggedWord(NamedTuple):
    start: int
    end: int
    text: str
    part_of_speech: str


_BOUNDARY = TaggedWord(0, 0, "。", "other")


def correct_tags(words: list[TaggedWord]) -> list[TaggedWord]:
    """Merge determiners and nicknames into single words, and retag words by their neighbours."""
    merged_words = list(_merge_words(words))
    corrected = [_BOUNDARY]
    for word, following in zip(merged_words, [*merged_words[1:], _BOUNDARY], strict=False):
        corrected.append(word._replace(part_of_speech=_choose_tag(corrected[-1], word, following)))
    return corrected[1:]


def _merge_words(words: list[TaggedWord]) -> Iterator[TaggedWord]:
    index = 0
    while index < len(words):
        word, *rest = words[index : index + 2]
        if rest and rest[0].start == word.end and (tag := _get_merged_tag(word, rest[0])):
            word = TaggedWord(word.start, rest[0].end, word.text + rest[0].text, tag)
            index += 1
        index += 1
        yield word


def _get_merged_tag(first: TaggedWord, second: TaggedWord) -> str | None:
    if _DETERMINER.fullmatch(first.text + second.text):
        return "number"
    is_surname = len(second.text) == 1 and second.part_of_speech == "person"
    return "person" if first.text in _NICKNAME_PREFIXES and is_surname else None


def _choose_tag(previous: TaggedWord, word: TaggedWord, following: TaggedWord) -> str:
    tag = word.part_of_speech
    if _DETERMINER.fullmatch(word.text) or _QUANTIFIER.fullmatch(word.text):
        return "number"
    if _AGENT_NOUN.fullmatch(word.text) and tag != "pronoun":
        return tag if tag in NOUN_TAGS else "noun"
    if len(word.text) == 3 and _DETERMINER.match(word.text) and tag not in (*NOUN_TAGS, "number"):
        return "noun"  # a determiner and its noun as one dictionary word, such as 一封信
    if following.text in ASPECT_MARKERS:
        return "verb" if tag in NOUN_TAGS and previous.part_of_speech in NOUN_TAGS else tag
    if tag in NOUN_TAGS or word.text in CLAUSE_ENDS or len(word.text) < 2:
        return tag
    precedes_verb = following.part_of_speech in ("verb", "adverb", "preposition")
    is_head = following.text in CLAUSE_ENDS or precedes_verb
    if is_head and (_DETERMINER.fullmatch(previous.text) or previous.text == "的"):
        return "noun"
    if previous.text in CLAUSE_ENDS and tag in _CONTENT_TAGS and precedes_verb:
        return "noun"
    if _DETERMINER.fullmatch(previous.text) and tag == "verb":
        return "adjective"  # an attributive verb, as in 一位退休法官
    return tag
