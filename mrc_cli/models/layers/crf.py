"""A CRF over the tags Outside, Begin and Inside, with its path scores converted to span scores."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torchcrf import CRF

from mrc_cli.models.network import SpanScores

OUTSIDE, BEGIN, INSIDE = range(3)
_FORBIDDEN_SCORE, _BEGIN_SCORE = -20.0, -5.0
_LOG_ZERO = -1e30  # finite, since logsumexp over -inf alone has a NaN gradient


def compute_log_likelihood(crf: CRF, emissions: Tensor, tags: Tensor, mask: Tensor) -> Tensor:
    """Compute `crf(emissions, tags, mask, reduction="none")` without a loop over tokens.

    Args:
        crf: Holds the start, end and transition scores.
        emissions: Shape `(batch, n, tag_count)`.
        tags: The gold path, shape `(batch, n)`.
        mask: Shape `(batch, n)`. Each row has at least one token, and its padding at the end.
    """
    # matrices[b, t, i, j] scores tag j at token t after tag i. At t = 0, every i scores alike.
    is_first = torch.arange(tags.size(1), device=tags.device)[:, None, None] == 0
    matrices = torch.where(is_first, crf.start_transitions, crf.transitions) + emissions[:, :, None]

    is_gold = tags[..., None] == torch.arange(crf.num_tags, device=tags.device)
    is_gold_transition = is_gold.roll(1, 1)[..., None] & (is_gold & mask[..., None])[:, :, None]
    is_last = mask & ~pad(mask[:, 1:], (0, 1))
    gold_score = (matrices * is_gold_transition).sum((1, 2, 3))
    gold_score = gold_score + (crf.end_transitions * (is_gold & is_last[..., None])).sum((1, 2))

    path_scores = _multiply_log_matrices(matrices, mask)[:, 0] + crf.end_transitions
    log_likelihood: Tensor = gold_score - path_scores.logsumexp(1)
    return log_likelihood


def _multiply_log_matrices(matrices: Tensor, mask: Tensor) -> Tensor:
    """Multiply each row's unmasked `(batch, n, k, k)` matrices in log space, in log2(n) rounds."""
    _, length, size, _ = matrices.shape
    padding = (1 << (length - 1).bit_length()) - length  # up to a power of two
    identity = _LOG_ZERO * (1 - torch.eye(size, device=matrices.device))
    matrices = torch.where(
        pad(mask, (0, padding))[..., None, None], pad(matrices, (0, 0, 0, 0, 0, padding)), identity
    )
    while matrices.size(1) > 1:
        left, right = torch.unflatten(matrices, 1, (-1, 2)).unbind(2)
        matrices = (left.unsqueeze(-1) + right.unsqueeze(-3)).logsumexp(-2)
    return matrices.squeeze(1)


class SpanCrf(nn.Module):
    def __init__(self, width: int, bio_transitions: bool) -> None:
        super().__init__()
        self.emission_projection = nn.Linear(width, 3)
        self.crf = CRF(3, batch_first=True)
        if bio_transitions:
            with torch.no_grad():
                self.crf.transitions[:, BEGIN] = self.crf.start_transitions[BEGIN] = _BEGIN_SCORE
                self.crf.transitions[OUTSIDE, INSIDE] = _FORBIDDEN_SCORE
                self.crf.start_transitions[INSIDE] = _FORBIDDEN_SCORE

    def compute_loss(
        self, states: Tensor, mask: Tensor | None, first: Tensor, last: Tensor
    ) -> Tensor:
        """Compute the negative log likelihood of the gold path, which has one span or none."""
        positions = torch.arange(states.size(1), device=states.device)
        first, last = first[:, None], last[:, None]
        tags = BEGIN * (positions == first) + INSIDE * (
            (positions > first) & (positions <= last)
        )  # (batch, n)
        mask = torch.ones_like(tags, dtype=torch.bool) if mask is None else mask
        emissions = self.emission_projection(states)
        return -compute_log_likelihood(self.crf, emissions, tags, mask).mean()

    def score(self, states: Tensor, mask: Tensor | None) -> SpanScores:
        """Score each path O…O B I…I O…O relative to the all-O path."""
        emissions = self.emission_projection(states)  # (batch, n, 3)
        relative_emissions = emissions - emissions[..., OUTSIDE, None]
        transitions = self.crf.transitions - self.crf.transitions[OUTSIDE, OUTSIDE]
        start = self.crf.start_transitions - self.crf.start_transitions[OUTSIDE]
        end = self.crf.end_transitions - self.crf.end_transitions[OUTSIDE]

        token_mask = (
            torch.ones_like(relative_emissions[..., BEGIN]) if mask is None else mask.float()
        )
        ordinals = token_mask.cumsum(1)  # (batch, n), from 1
        is_first, is_last = ordinals == 1, ordinals == token_mask.sum(1, keepdim=True)

        def score_exit(tag: int) -> Tensor:
            return torch.where(is_last, end[tag], transitions[tag, OUTSIDE])

        begin = relative_emissions[..., BEGIN] + torch.where(
            is_first, start[BEGIN], transitions[OUTSIDE, BEGIN]
        )
        inside = (relative_emissions[..., INSIDE] + transitions[INSIDE, INSIDE]).cumsum(1)
        return SpanScores(
            start_scores=begin + transitions[BEGIN, INSIDE] - transitions[INSIDE, INSIDE] - inside,
            end_scores=inside + score_exit(INSIDE),
            single_token_scores=begin + score_exit(BEGIN),
            null_score=torch.zeros_like(begin[:, 0]),
        )
