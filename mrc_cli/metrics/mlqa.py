"""The MLQA scorer (Lewis et al. 2020). Normalisation depends on the context's language."""

import re
import string
import unicodedata
from functools import cache

from mrc_cli.metrics.base import Statistics, detect_scoring_language
from mrc_cli.metrics.overlap import OverlapMetric
from mrc_cli.metrics.squad import ENGLISH_ARTICLES
from mrc_cli.records import Record

_ARTICLES = {
    "en": ENGLISH_ARTICLES,
    "vi": re.compile(r"\b(?:của|là|cái|chiếc|những)\b"),
    "es": re.compile(r"\b(?:un|una|un[oa]s|el|la|l[oa]s)\b"),
    "de": re.compile(r"\b(?:ein|eine[nmsr]?|de[rnms]|die|das)\b"),
    "ar": re.compile("ال"),
}
_HAN = re.compile(r"[\u4e00-\u9fa5]")


@cache
def _is_punctuation(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")


class Mlqa(OverlapMetric):
    name = "mlqa"

    def __init__(self, lang: str | None = None) -> None:
        self.lang = lang

    def statistics(self, record: Record) -> Statistics:
        if self.lang is None:
            return Mlqa(detect_scoring_language(record)).statistics(record)
        return super().statistics(record)

    def normalise(self, text: str) -> str:
        text = "".join(character for character in text.lower() if not _is_punctuation(character))
        if self.lang in _ARTICLES:
            text = _ARTICLES[self.lang].sub(" ", text)
        if self.lang == "zh":
            text = _HAN.sub(r" \g<0> ", text)
        return " ".join(text.split())
