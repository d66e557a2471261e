"""The SQuAD 1.1 scorer (Rajpurkar et al. 2016)."""

import re
import string

from mrc_cli.metrics.overlap import OverlapMetric

ASCII_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]")
ENGLISH_ARTICLES = re.compile(r"\b(?:an?|the)\b")
_PUNCTUATION_BYTES = string.punctuation.encode()
_ARTICLE_WORDS = frozenset({"a", "an", "the"})


class Squad(OverlapMetric):
    name = "squad"

    def normalise(self, text: str) -> str:
        if (
            text.isascii() and text.isprintable()
        ):  # equivalent fast path without regular expressions
            words = text.encode().translate(None, _PUNCTUATION_BYTES).decode().lower().split()
            if not _ARTICLE_WORDS.isdisjoint(words):
                words = [word for word in words if word not in _ARTICLE_WORDS]
            return " ".join(words)
        text = ASCII_PUNCTUATION.sub("", text.lower())
        return " ".join(ENGLISH_ARTICLES.sub(" ", text).split())
