"""Rule-based baseline readers, which need no training."""

import numpy as np

from mrc_cli.features.windows import InputArrays, WindowScores
from mrc_cli.features.words import WordClass

_EXCLUSION_PENALTY = 1000.0  # more than any span can score
_SPAN_WORD_WEIGHT = 0.1  # relative to the question words around the span


def score_sliding_window(window: InputArrays) -> WindowScores:
    """Score spans by nearby question words, after Richardson et al. 2013.

    A word that occurs n times in the context has weight log(1 + 1/n). A span scores the question
    words within one question length on each side, with linear decay by distance. Spans that
    contain punctuation or a content word of the question are excluded.
    """
    context, question_length = window["context_positions"], len(window["question_positions"])
    _, unique_indexes, counts = np.unique(
        window["ids"][context], return_inverse=True, return_counts=True
    )
    word_weights, word_classes = np.log1p(1 / counts[unique_indexes]), window["kinds"][context]
    is_content = word_classes == WordClass.CONTENT
    is_question_word = np.isin(window["ids"][context], window["ids"][window["question_positions"]])

    match_weights = word_weights * is_question_word * (word_classes != WordClass.PUNCTUATION)
    decay = np.concatenate([[0], 1 - np.arange(question_length) / question_length])
    left_scores = np.convolve(match_weights, decay)[: len(context)]
    right_scores = np.convolve(match_weights[::-1], decay)[: len(context)][::-1]

    is_excluded = (word_classes == WordClass.PUNCTUATION) | (is_question_word & is_content)
    word_scores = _SPAN_WORD_WEIGHT * word_weights * is_content - _EXCLUSION_PENALTY * is_excluded
    boundary_scores = -_EXCLUSION_PENALTY * ~is_content
    start_scores, end_scores = (
        left_scores + boundary_scores - (word_scores.cumsum() - word_scores),
        right_scores + boundary_scores + word_scores.cumsum(),
    )
    # Abstain if the context has none of the question's content words.
    null_score = 0.0 if (is_question_word & is_content).any() else _EXCLUSION_PENALTY
    return WindowScores(start_scores, end_scores, start_scores + end_scores, null_score)


def score_random_spans(window: InputArrays) -> WindowScores:
    scores = np.random.default_rng(window["ids"]).random((2, len(window["context_positions"])))
    return WindowScores(scores[0], scores[1], scores.sum(0), -_EXCLUSION_PENALTY)


def score_nearest_candidate(window: InputArrays) -> WindowScores:
    """Rank candidates by distance to the gap, with ties going to the longer."""
    return _score_by_rank(
        np.abs(window["gap_position"] - window["last_positions"]), window["context_positions"]
    )


def score_first_candidate(window: InputArrays) -> WindowScores:
    """Rank candidates by start position, with ties going to the longer."""
    return _score_by_rank(window["context_positions"], -window["last_positions"])


def _score_by_rank(key: np.ndarray, tie_break: np.ndarray) -> WindowScores:
    scores = -np.lexsort([tie_break, key]).argsort().astype(float)
    return WindowScores(scores, np.zeros_like(scores), scores, -2 * _EXCLUSION_PENALTY)
