"""Language-specific text processing for Chinese, Vietnamese and English.

Importing this package loads no segmenter: segmenters are loaded lazily, on first use.
"""

import unicodedata
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path

OffsetRange = tuple[int, int]

SUPPORTED_LANGUAGES = ("zh", "vi", "en")
# Trained networks store indexes into this tuple, so its order must not change.
PARTS_OF_SPEECH = (
    *("other", "noun", "name", "person", "place", "pronoun", "verb", "finite", "adjective"),
    *("adverb", "preposition", "conjunction", "determiner", "number", "linker"),
)
CHINESE_DIGIT = r"[\d〇零一二两兩三四五六七八九十百千万萬亿億]"
# The contents of regular expression character classes.
HAN_RANGES = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
ZERO_WIDTH_RANGES = "\xad\u200b-\u200f\u202a-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
_MAX_PASSAGE_CHARACTERS = 20_000


def segment_words(text: str, lang: str) -> list[OffsetRange]:
    """Return the ranges of words and punctuation marks, which cover `text` except white space."""
    return list(_segment_words_cached(text, lang))


# Cached because a passage is repeated for every question about it.
@lru_cache(maxsize=256)
def _segment_words_cached(text: str, lang: str) -> tuple[OffsetRange, ...]:
    module = import_module(f"{__name__}.{lang if lang in ('zh', 'vi') else 'regex_segmenter'}")
    return tuple(module.segment_words(text))


def tag_words(words: list[str], lang: str) -> list[str]:
    """Return one of `PARTS_OF_SPEECH` for each of a text's `words`."""
    if lang not in SUPPORTED_LANGUAGES or not words:
        return ["other"] * len(words)
    tags: list[str] = import_module(f"{__name__}.{lang}").tag_words(words)
    return tags


def split_sentences(text: str, lang: str) -> list[OffsetRange]:
    """Return the sentence ranges, which cover `text` except the white space between them."""
    split = _split_passage if len(text) < _MAX_PASSAGE_CHARACTERS else _split_document
    return list(split(text, lang))


def _split_sentences(text: str, lang: str) -> tuple[OffsetRange, ...]:
    from mrc_cli.languages import regex_segmenter

    return regex_segmenter.split_sentences(text, lang)


# A text is repeated for every question about it. Only one long document is cached, to limit memory.
_split_passage = lru_cache(maxsize=256)(_split_sentences)
_split_document = lru_cache(maxsize=1)(_split_sentences)


def is_word(token: str) -> bool:
    """Return whether `token` contains a letter or digit, unlike punctuation and symbols."""
    return token.isalnum() or any(character.isalnum() for character in token)


def fold_text(text: str) -> str:
    """Normalise case, white space and Unicode form for comparison. Tone marks are preserved."""
    return " ".join(unicodedata.normalize("NFC", text).lower().split())


@cache
def load_stop_words(lang: str) -> frozenset[str]:
    """Load case-folded function and question words. The set is empty for an unsupported `lang`."""
    if lang not in SUPPORTED_LANGUAGES:
        return frozenset()
    text = (Path(__file__).parent / "stop_words" / f"{lang}.txt").read_text(encoding="utf-8")
    return frozenset(word.replace("_", " ") for word in text.split())
