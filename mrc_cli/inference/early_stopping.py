"""Rank penalties for passages, and the rule that stops a search early.

All constants are margins over the no-answer score. See docs/long-documents.md.
"""

from itertools import pairwise

import numpy as np

from mrc_cli.decoding.spans import compute_span_margins
from mrc_cli.features.sample_windows import build_first_window, load_sample_pairs
from mrc_cli.inference.output import ReaderOutput
from mrc_cli.languages import SUPPORTED_LANGUAGES
from mrc_cli.runtimes.engine import Engine

_MAX_RANK_PENALTY = 15.0
_INITIAL_STOP_MARGIN = 14.0
_STOP_MARGIN_DECAY = 1.0  # per passage read
_PROBE_COUNT = 6


def compute_rank_penalties(bm25_scores: np.ndarray) -> list[float]:
    """Compute the penalty subtracted from each passage's span margins.

    Args:
        bm25_scores: Non-negative scores, shape `(passage_count,)`.

    Returns:
        Penalties, linear from 0 at the top score to `_MAX_RANK_PENALTY` at score 0.
    """
    max_score = bm25_scores.max(initial=0)
    return list((_MAX_RANK_PENALTY * (max_score - bm25_scores) / (max_score or 1)).tolist())


def should_stop_early(output: ReaderOutput, passage_count: int, next_penalty: float) -> bool:
    """Return whether there is an answer that a later passage is unlikely to outscore.

    Args:
        output: The state of the search.
        passage_count: The number of passages read.
        next_penalty: The rank penalty of the first unread passage.
    """
    accumulator = output.accumulator
    if not (best_rank := accumulator.best_rank).exceeds_min_margin:
        return False
    required_margin = best_rank.score + next_penalty - accumulator.min_answer_margin
    stop_margin = _INITIAL_STOP_MARGIN - _STOP_MARGIN_DECAY * (passage_count - 1)
    confidence = output.compute_confidence(accumulator.spans[0])
    return confidence >= output.options.min_confidence and required_margin >= stop_margin


def estimate_min_margin(engine: Engine, lang: str) -> float:
    """Estimate the margin that a span must exceed for a search to stop early.

    A model that was not trained to abstain gives high margins on any text. The estimate is
    therefore at least the upper quartile of its margins on mismatched questions and passages.
    """
    pairs = load_sample_pairs(lang if lang in SUPPORTED_LANGUAGES else "en")[: _PROBE_COUNT + 1]
    windows = [
        build_first_window(engine.question_featuriser, question, context)
        for (question, _), (_, context) in pairwise(pairs)
    ]
    futures = [engine.runtime.submit(window.inputs) for window in windows]
    max_answer = engine.create_decoder([], lang).max_answer
    margins = [
        compute_span_margins(future.result(), window.tokens.visible_mask, max_answer).max()
        for window, future in zip(windows, futures, strict=True)
    ]
    return max(-engine.threshold, float(np.percentile(margins, 75)))
