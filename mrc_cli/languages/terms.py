"""Index terms for passage ranking. They need no segmenter and support mixed-language text."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import pairwise

from Stemmer import Stemmer

from mrc_cli.languages import load_stop_words

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"  # Thai, kana and Han
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+")


def extract_terms(text: str) -> list[str]:
    """Return English stems, and unigrams and bigrams of Vietnamese syllables and Han characters."""
    text = unicodedata.normalize("NFKC", text).lower()
    words, stop_words = _WORD.findall(text), load_stop_words("en")
    terms: list[str] = Stemmer("english", 0).stemWords(
        [word for word in words if word not in stop_words]
    )
    if not text.isascii():
        terms += [bigram for bigram in map(" ".join, pairwise(words)) if not bigram.isascii()]
        for run in _simplify_runs(_UNSPACED_RUN.findall(text)):
            terms += [*run, *map("".join, pairwise(run))]
    return terms


def _simplify_runs(runs: list[str]) -> list[str]:
    """Convert Traditional characters to Simplified, so that either script matches both."""
    # OpenCC keeps 著, which Taiwan also writes for the particle 着.
    return _load_converter()(" ".join(runs)).replace("著", "着").split() if runs else []


@cache
def _load_converter() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("t2s").convert
    return convert


def stem_word(word: str) -> str:
    return str(Stemmer("english", 0).stemWord(word))
