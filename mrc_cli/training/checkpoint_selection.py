"""Checkpoint selection from held-out scores."""

from math import sqrt

from mrc_cli.records import Record

_MIN_RELIABLE_QUESTION_COUNT = 100
_MAX_SCORE = 100


def get_max_score(saved_metadata: Record) -> float:
    """Return the highest held-out score so far, which can exceed that of the saved checkpoint."""
    key = "max_headline" if "max_headline" in saved_metadata else "headline"
    return float(saved_metadata[key])


def should_replace_checkpoint(saved_metadata: Record, score: float, question_count: int) -> bool:
    """Decide whether the latest checkpoint replaces the one in `weights.safetensors`.

    Args:
        saved_metadata: The metadata of the saved checkpoint.
        score: The latest checkpoint's mean held-out score, from 0 to 100.
        question_count: The number of held-out questions behind each score.
    """
    max_score = get_max_score(saved_metadata)
    if question_count < _MIN_RELIABLE_QUESTION_COUNT:
        # Two standard errors of a difference of two means, at the largest possible variance.
        return score >= max_score - _MAX_SCORE * sqrt(2 / question_count)
    # A tie goes to the later checkpoint, except against the initial weights at step 0.
    return score > max_score or (score == max_score and saved_metadata["step"] > 0)
