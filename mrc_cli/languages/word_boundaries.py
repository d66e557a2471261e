"""Expand a span to whole words, in scripts that separate words by spaces."""

import re
import unicodedata
from functools import lru_cache

from mrc_cli.languages import HAN_RANGES, ZERO_WIDTH_RANGES, OffsetRange

_MAX_WORD_LENGTH = 200  # a longer run of letters is encoded data, and is not expanded
# Patterns with Han ranges are slow to compile, so they are compiled on first use.
# Thai, Lao, Tibetan, Myanmar, Khmer, kana, Yi and Han have no spaces. Korean attaches particles.
_UNSPACED_SCRIPT = (
    "[\u0e00-\u109f\u1100-\u11ff\u1780-\u17ff\u3000-\u31ff\ua000-\ua4cf\uac00-\ud7af\uff66-\uffdc"
    f"{HAN_RANGES}]"
)
_DIGIT_SEPARATOR = re.compile(r"(?<=\d)[.,](?=\d)")
# What may lie between two characters of one word. Hyphens and apostrophes are boundaries.
_CONNECTOR = re.compile(rf"(?:\xad\r?\n|[{ZERO_WIDTH_RANGES}])+|{_DIGIT_SEPARATOR.pattern}|")
_REVERSED_CONNECTOR = re.compile(
    rf"(?:\n\r?\xad|[{ZERO_WIDTH_RANGES}])+|{_DIGIT_SEPARATOR.pattern}|"
)


def expand_to_words(text: str, start: int, end: int) -> OffsetRange:
    """Return the smallest span that contains `[start, end)` and splits no word or number."""
    before = text[max(0, start - _MAX_WORD_LENGTH) : start + 2][::-1]
    after = text[max(0, end - 2) : end + _MAX_WORD_LENGTH]
    return (
        start - _measure_continuation(before, min(2, len(text) - start), _REVERSED_CONNECTOR),
        end + _measure_continuation(after, min(2, end), _CONNECTOR),
    )


def _measure_continuation(text: str, offset: int, connector: re.Pattern[str]) -> int:
    """Count the characters from `offset` that continue the word before it."""
    if not (_is_word_character(text[offset - 1]) or _DIGIT_SEPARATOR.match(text, offset - 1)):
        return 0
    end = offset
    while (match := connector.match(text, end)) and _is_word_character(
        text[match.end() : match.end() + 1]
    ):
        end = match.end() + 1
    return end - offset if end - offset < _MAX_WORD_LENGTH else 0


@lru_cache(maxsize=4096)
def _is_word_character(character: str) -> bool:
    if character.isascii():
        return character.isalnum()
    if re.match(_UNSPACED_SCRIPT, character):
        return False
    return unicodedata.category(character).startswith(("L", "M", "Nd"))
