"""The DuReader 2.0 scorer (He et al. 2018): ROUGE-L and corpus BLEU-4 over characters."""

import math
from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import LCSseq

from mrc_cli.metrics.base import Metric, Statistics, get_gold_texts, get_predicted_text
from mrc_cli.records import Record, is_labelled

BETA = 1.2
NGRAM_ORDERS = (1, 2, 3, 4)


def _remove_whitespace(text: str) -> str:
    return "".join(text.split())


def _get_references(record: Record) -> set[str]:
    return set(map(_remove_whitespace, get_gold_texts(record)[0])) - {""}


def _compute_rouge_l(candidate: str, references: set[str]) -> float:
    lcs_lengths = {reference: LCSseq.similarity(candidate, reference) for reference in references}
    if not any(lcs_lengths.values()):
        return 0.0
    precision = max(lcs_lengths.values()) / len(candidate)
    recall = max(length / len(reference) for reference, length in lcs_lengths.items())
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _count_ngrams(text: str, order: int) -> Counter[str]:
    return Counter(text[start : start + order] for start in range(len(text) - order + 1))


def _count_clipped_matches(candidate: str, references: set[str], order: int) -> int:
    """Count the candidate's n-grams, clipped to their maximum count in any one reference."""
    max_counts: Counter[str] = Counter()
    for reference in references:
        max_counts |= _count_ngrams(reference, order)
    return (_count_ngrams(candidate, order) & max_counts).total()


class Dureader2(Metric):
    """ROUGE-L and BLEU-4.

    The statistics are: whether the question is scored, ROUGE-L, the closest reference length, the
    candidate n-gram count for each order, and the matched n-gram count for each order.
    """

    name = "dureader2"
    score_names = ("rouge_l", "bleu4")
    headline = "rouge_l"
    scores_free_text = True

    def covers(self, record: Record) -> bool:
        return bool(_get_references(record))

    def statistics(self, record: Record) -> Statistics:
        no_ngrams = (0.0,) * (2 * len(NGRAM_ORDERS))
        references, predicted = _get_references(record), get_predicted_text(record)
        if not references:
            # Excluded, except for an unparseable line, which is scored as incorrect.
            return (float(predicted is None and not is_labelled(record)), 0.0, 0.0, *no_ngrams)
        if predicted == "" and get_gold_texts(record)[1]:
            return (1.0, 1.0, 0.0, *no_ngrams)
        candidate = _remove_whitespace(predicted or "")
        lengths = sorted(map(len, references))
        closest_length = min(lengths, key=lambda length: abs(length - len(candidate)))
        return (
            1.0,
            _compute_rouge_l(candidate, references),
            closest_length,
            *(max(0, len(candidate) - order + 1) for order in NGRAM_ORDERS),
            *(_count_clipped_matches(candidate, references, order) for order in NGRAM_ORDERS),
        )

    def is_right(self, statistics: Statistics) -> bool:
        """Accept a ROUGE-L of at least 0.5, because a span rarely equals a free-text answer."""
        return statistics[1] >= 0.5

    def scores(self, totals: Sequence[float], count: int) -> dict[str, float]:
        scored_count, rouge_l, reference_length, *ngram_counts = totals
        candidate_counts = ngram_counts[: len(NGRAM_ORDERS)]
        match_counts = ngram_counts[len(NGRAM_ORDERS) :]
        if not candidate_counts[0]:
            bleu = 0.0
        else:
            # The official scorer's epsilons prevent division by zero, and affect very small inputs.
            product = math.prod(
                (match_count + 1e-15) / (candidate_count + 1e-9)
                for match_count, candidate_count in zip(match_counts, candidate_counts, strict=True)
            )
            brevity_penalty = math.exp(min(0.0, 1 - reference_length / candidate_counts[0]))
            bleu = brevity_penalty * product ** (1 / len(NGRAM_ORDERS))
        return {"rouge_l": 100 * rouge_l / max(scored_count, 1), "bleu4": 100 * bleu}
