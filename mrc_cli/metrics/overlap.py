"""Exact match and token F1: the base class of the scorers for extractive answers."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from mrc_cli.metrics.base import Metric, Statistics, get_gold_texts, get_predicted_text
from mrc_cli.records import Record


def count_common_tokens(first: list[str], second: list[str]) -> int:
    """Return the size of the multiset intersection of `first` and `second`."""
    distinct = set(first)
    if len(distinct) == len(first):
        return len(distinct.intersection(second))
    return (Counter(first) & Counter(second)).total()


def measure_longest_common_run(first: list[str], second: list[str]) -> int:
    """Return the length of the longest contiguous token sequence in both lists."""
    return SequenceMatcher(None, first, second, autojunk=False).find_longest_match().size


class OverlapMetric(Metric):
    """Exact match (EM) and token F1, each maximised over the gold answers.

    A subclass sets `name` and implements `normalise`. It may override `tokens`, `overlap` and
    `compare`. The statistics are EM, F1, whether the question is unanswerable, and its EM if so.
    """

    score_names = ("em", "f1")
    headline = "f1"

    @abstractmethod
    def normalise(self, text: str) -> str:
        """Normalise an answer for comparison.

        Args:
            text: A predicted or gold answer.

        Returns:
            The form in which two answers must be equal for an exact match.
        """

    def tokens(self, normalised: str) -> list[str]:
        """Split an answer into the tokens that F1 counts.

        Args:
            normalised: A result of `normalise`.

        Returns:
            The tokens. By default, the answer is split at white space.
        """
        return normalised.split()

    def overlap(self, first: list[str], second: list[str]) -> int:
        """Count the tokens that two answers have in common.

        Args:
            first: The gold answer's tokens.
            second: The predicted answer's tokens.

        Returns:
            The true positive count for F1. By default, the size of the multiset intersection.
        """
        return count_common_tokens(first, second)

    def statistics(self, record: Record) -> Statistics:
        predicted = get_predicted_text(record)
        golds, may_abstain = get_gold_texts(record)
        if predicted is None or not (golds or may_abstain):
            em = f1 = 0.0
        elif may_abstain and not predicted:
            em = f1 = 1.0
        elif (normalised := self.normalise(predicted)).strip() and predicted in golds:
            em = f1 = 1.0  # fast path for the common case: skip normalising the gold answers
        else:
            em, f1 = self.compare(normalised, set(map(self.normalise, golds)))
        return (em, f1, 1.0, em) if may_abstain and not golds else (em, f1, 0.0, 0.0)

    def compare(self, predicted: str, golds: set[str]) -> tuple[float, float]:
        """Compare a prediction with the gold answers.

        Args:
            predicted: The normalised predicted answer.
            golds: The distinct normalised gold answers.

        Returns:
            EM and F1, from 0 to 1, each maximised over `golds`.
        """
        if predicted in golds:
            return 1.0, float(bool(predicted.strip() or self.tokens(predicted)))
        tokens = self.tokens(predicted)
        f1 = 0.0
        for gold in map(self.tokens, golds):
            if common_count := self.overlap(gold, tokens):
                f1 = max(f1, 2 * common_count / (len(gold) + len(tokens)))
        return 0.0, f1

    def scores(self, totals: Sequence[float], count: int) -> dict[str, float]:
        return {"em": 100 * totals[0] / count, "f1": 100 * totals[1] / count}

    def is_right(self, statistics: Statistics) -> bool:
        return statistics[0] == 1

    def details(self, totals: Sequence[float], count: int) -> dict[str, float]:
        em, f1, unanswerable, unanswerable_em = totals
        answerable = count - round(unanswerable)
        if not (answerable and unanswerable):
            return {}
        return {
            "answerable": answerable,
            "answerable_em": 100 * (em - unanswerable_em) / answerable,
            "answerable_f1": 100 * (f1 - unanswerable_em) / answerable,
            "unanswerable": round(unanswerable),
            "unanswerable_em": 100 * unanswerable_em / unanswerable,
        }
