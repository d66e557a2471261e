"""Exclude padding from computations. A mask of None means that there is no padding."""

from typing import NamedTuple

import torch
from torch import Tensor

from mrc_cli.models.network import Batch


class MaskedStates(NamedTuple):
    """Token states with their padding mask, which is False at padding positions."""

    states: Tensor  # (batch, tokens, width)
    mask: Tensor | None  # (batch, tokens)


def mask_scores(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Exclude `(batch, ..., keys)` scores from a softmax where a `(batch, keys)` mask is False."""
    if mask is None:
        return scores
    mask = mask.view(len(mask), *[1] * (scores.dim() - 2), -1)
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min)


def zero_padding(states: Tensor, mask: Tensor | None) -> Tensor:
    return states if mask is None else states * mask.unsqueeze(-1)


def gather_states(states: Tensor, positions: Tensor) -> Tensor:
    """Gather `(batch, tokens, width)` states at `(batch, n)` positions: `(batch, n, width)`."""
    return states.gather(1, positions.unsqueeze(-1).expand(-1, -1, states.size(-1)))


def context_and_question(states: Tensor, batch: Batch) -> tuple[MaskedStates, MaskedStates]:
    """Split the states of whole windows into those of the context and of the question.

    Args:
        states: One state for each token of each window, shape `(batch, tokens, width)`.
        batch: The batch from which `states` were computed.

    Returns:
        The context, then the question. Each has `states`, shape `(batch, length, width)`, and
        `mask`, shape `(batch, length)`, which is None if there is no padding.
    """
    context, question = (
        MaskedStates(gather_states(states, batch[name]), batch.get(f"{name}_mask"))
        for name in ("context_positions", "question_positions")
    )
    return context, question
