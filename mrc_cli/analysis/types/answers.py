"""Answer type classification, in the paper's order of priority: number, entity, phrase, other."""

import re
import unicodedata
from importlib import import_module
from itertools import pairwise

from mrc_cli.languages import CHINESE_DIGIT, fold_text, is_word, split_sentences

_MAX_PHRASE_CHARACTERS = 600  # longer answers are slow to tag, and are not phrases
_TIME = {
    "en": r"\b(?:january|february|march|april|june|july|august|september|october|november|december"
    r"|\w+day|century|centuries|bce?|ad|years?|months?|weeks?|days?|hours?|minutes?|seconds)\b"
    r"|\b(?:1\d|20)\d\ds?\b(?! \w)|\d:\d\d",
    "vi": r"\b(?:năm|tháng|ngày|thế k[ỷỉ]|thập (?:niên|k[ỷỉ])|tuần) (?:thứ |\d|[ivx]+\b)"
    r"|\w (?:năm|tháng|tuần|ngày|giờ|phút|giây)\b|^(?:1\d|20)\d\d$|\d:\d\d",
    "zh": rf"{CHINESE_DIGIT}[ 多个個]*(?:年(?![级級])|月|日|天|世[纪紀]|小?[时時]|分[钟鐘]|秒)"
    r"|元年|^(?:1\d|20)\d\d$",
}
_NUMBER = {
    "en": r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty"
    r"|thirty|forty|fifty|sixty|seventy|eighty|ninety|half|twice|hundred|thousand|[mb]illion)",
    "vi": r"\d|\b(?:một|hai|ba|bốn|năm|sáu|bảy|tám|chín|mười|trăm|nghìn|ngàn|triệu|tỷ|nửa)\b",
    "zh": CHINESE_DIGIT,
}
_LEADING_NUMBER = re.compile(r"\W*\d[\d.,]*\W*(?:\w+\W*)?")
_MODIFIER_TAGS = ("adverb", "conjunction", "other")
_NOMINAL_TAGS = ("noun", "name", "person", "place", "pronoun")
_CONTENT_TAGS = (*_NOMINAL_TAGS, "verb", "adjective", "finite")


def classify_answer(answer: str, question_type: str, lang: str) -> str:
    """Return the type of `answer`. `question_type` distinguishes a person from a location."""
    if len(answer) > _MAX_PHRASE_CHARACTERS:
        return "other"
    answer = unicodedata.normalize("NFC", answer)
    tagger = import_module(f"mrc_cli.languages.{lang}")
    tagged_words = [(word, tag) for word, tag in tagger.tag_text(answer) if is_word(word)]
    if re.fullmatch(r"\W*《[^《》]+》\W*", answer):
        return "other-entity"  # the title of a work
    if not tagged_words or (len(tagged_words) > 12 and len(split_sentences(answer, lang)) > 1):
        return "other"
    return (
        _classify_number(fold_text(answer), len(tagged_words), question_type, lang)
        or _classify_entity(tagged_words, question_type, lang)
        or _classify_phrase([tag for _, tag in tagged_words], lang)
    )


def _classify_number(answer: str, word_count: int, question_type: str, lang: str) -> str | None:
    has_number = re.search(_NUMBER[lang], answer)
    has_time = re.search(_TIME[lang], answer)
    max_time_words = 14 if has_time or has_number else 4
    if question_type == "when" and word_count <= max_time_words:
        return "time"
    if has_number and word_count <= 8 and question_type == "other":
        return "time" if has_time and not answer.isdigit() else "other-numeric"
    if has_number and has_time and word_count <= (4 if lang == "en" else 6):
        return "time"
    if word_count <= 3 and _LEADING_NUMBER.fullmatch(answer):
        return "other-numeric"
    return None


def _classify_entity(
    tagged_words: list[tuple[str, str]], question_type: str, lang: str
) -> str | None:
    content_words = [(word, tag) for word, tag in tagged_words if tag in _CONTENT_TAGS]
    is_short = len(tagged_words) <= 4
    if lang == "zh":
        names = [tag for _, tag in content_words if tag in ("name", "person", "place")]
        # Most names are not in jieba's dictionary, so a short who or where answer counts as one.
        is_short_name = is_short and (question_type in ("who", "where") or bool(names))
    else:
        names = [tag for word, tag in content_words if tag == "name" or word[0].isupper()]
        ends_capitalised = tagged_words[-1][0][0].isupper()
        is_short_name = bool(names) and lang == "vi" and is_short and ends_capitalised
    if not is_short_name and (2 * len(names) <= len(content_words) or len(content_words) > 12):
        return None
    return {"who": "person", "where": "location"}.get(question_type, "other-entity")


def _classify_phrase(tags: list[str], lang: str) -> str:
    heads = [tag for tag in tags if tag not in _MODIFIER_TAGS]
    if not heads:
        return "other"
    if "linker" in heads[-4:-1] and heads[0] != "verb" and len(heads) <= 12:
        return "noun-phrase"  # the text before 的 modifies the noun after it
    if heads[0] == "preposition":
        # A Chinese verb follows its prepositional phrase.
        return "verb-phrase" if lang == "zh" and "verb" in heads else "prepositional-phrase"
    if heads[0] in ("verb", "finite"):
        return "verb-phrase"
    if heads[0] == "adjective" and (lang == "vi" or not set(heads) & set(_NOMINAL_TAGS)):
        return "adjective-phrase"
    return "clause" if _has_predicate(tags, lang) else "noun-phrase"


def _has_predicate(tags: list[str], lang: str) -> bool:
    if lang == "zh":
        return len(tags) > 5 and "verb" in tags[1:-1]
    if lang == "vi":
        # A verb directly after a noun is often a modifier; đã, sẽ or không marks a predicate.
        has_marker = ("adverb", "verb") in pairwise(tags) or tags[0] in ("pronoun", "name")
        return "verb" in tags and (has_marker or (len(tags) > 6 and "verb" in tags[1:4]))
    # A verb after "that" or "which" is in a relative clause.
    main_clause = tags[: tags.index("conjunction", 1)] if "conjunction" in tags[1:] else tags
    return "finite" in main_clause or main_clause[0] == "pronoun"
