"""Adjust a reader's scores for a search of a collection. See docs/long-documents.md.

A published reader was trained on unanswerable questions that were written to resemble their
passage. On a collection it abstains too often.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from mrc_cli.features.normalisation import normalise_text
from mrc_cli.languages.terms import extract_terms

_MAX_COVERAGE_BONUS, _MIN_COVERAGE = 6.0, 0.8
_UNKNOWN_NAME_PENALTY = 8.0

_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class ScoreAdjuster:
    """The properties of one question that adjust the scores of its windows.

    Attributes:
        terms: The question's index terms.
        has_unknown_name: Whether the question has a name that occurs in no document.
    """

    terms: frozenset[str]
    has_unknown_name: bool

    @classmethod
    def from_question(cls, question: str, score_passages: Callable[[str], np.ndarray]) -> Self:
        """Analyse `question`, using the collection's `score_passages` to look up its names."""
        question = normalise_text(question).text
        return cls(
            frozenset(extract_terms(question)),
            any(not score_passages(name).any() for name in _find_names(question)),
        )

    def compute_margin_offset(self, passage: str) -> float:
        """Compute the amount to add to the margins of `passage`, which includes its headings."""
        if self.has_unknown_name:
            return -_UNKNOWN_NAME_PENALTY
        shared_terms = self.terms.intersection(extract_terms(normalise_text(passage).text))
        coverage = len(shared_terms) / max(len(self.terms), 1)
        return _MAX_COVERAGE_BONUS * max(coverage - _MIN_COVERAGE, 0) / (1 - _MIN_COVERAGE)


def _find_names(question: str) -> list[str]:
    """Return the words with an inner capital, except acronyms: documents often spell those out."""
    return [
        word
        for word in _WORD.findall(question)
        if word.isalpha()
        and not word.isupper()
        and any(map(str.isupper, word[1:]))
        and extract_terms(word)
    ]
