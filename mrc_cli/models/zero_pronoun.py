"""The deep memory network of Yin et al. 2017, and the mention-pair classifier before it.

docs/zero-pronouns.md lists the deviations from their slides.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from mrc_cli.features.gap_windows import CANDIDATE_FEATURE_COUNT
from mrc_cli.models.layers.masking import gather_states, mask_scores
from mrc_cli.models.layers.recurrent import BiLstm
from mrc_cli.models.layers.words import WordVectors
from mrc_cli.models.network import Batch, Network, SpanScores
from mrc_cli.models.settings import GapSettings, MemnetSettings, get_language_model

_INITIAL_ANSWER_MARGIN = 5.0  # over no answer, of a candidate with probability 1


class CandidateScorer(nn.Module):
    """s = v · tanh(W [r(ZP); r(np); r(ZP) ⊙ r(np); features])"""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pair_projection = nn.Linear(3 * width, width, bias=False)
        self.feature_projection, self.output = (
            nn.Linear(CANDIDATE_FEATURE_COUNT, width),
            nn.Linear(width, 1),
        )

    def forward(self, gap: Tensor, memory: Tensor, features: Tensor) -> Tensor:
        pair = torch.cat([gap.expand_as(memory), memory, gap * memory], -1)
        hidden = (self.pair_projection(pair) + self.feature_projection(features)).tanh()
        return torch.squeeze(self.output(hidden), -1)  # (batch, candidates)


class Memnet(Network):
    def __init__(self, vectors: WordVectors, settings: MemnetSettings) -> None:
        super().__init__()
        self.settings, self.vectors, d = settings, vectors, settings.width
        self.dropout = nn.Dropout(settings.dropout)
        # The gap: the forward LSTM state before it and the backward state after it
        if settings.gap_context:
            self.gap_encoder = BiLstm(vectors.width, d)
        else:
            self.gap_embedding = nn.Parameter(0.1 * torch.randn(1, 1, d))
        # The memory: each candidate's content and context
        if settings.candidates == "lstm":
            self.candidate_encoder = BiLstm(vectors.width, d)
        self.memory_projection = nn.Linear(
            2 * d if settings.candidates == "lstm" else vectors.width, d
        )
        # The hops, which share their weights, and the output
        self.attention, self.hop_projection = CandidateScorer(d), nn.Linear(d, d)
        self.output = CandidateScorer(d)
        if get_language_model(settings):  # so that training starts from the language model's scores
            nn.init.zeros_(self.output.output.weight)

    def _encode_gap(self, words: Tensor, batch: Batch) -> Tensor:
        if not self.settings.gap_context:
            return self.gap_embedding
        forward_states, backward_states = self.gap_encoder(words, batch.get("ids_mask")).chunk(
            2, -1
        )
        gap_position = batch["gap_position"]
        left = gather_states(forward_states, gap_position)
        right = gather_states(backward_states, gap_position + 1)
        return torch.cat([left, right], -1)  # (batch, 1, d)

    def _encode_candidates(self, words: Tensor, batch: Batch) -> Tensor:
        # Padded candidates point at 0, which has no preceding position.
        first, last = batch["context_positions"].clamp(min=1), batch["last_positions"].clamp(min=1)
        if self.settings.candidates == "head":  # a Chinese noun phrase ends in its head
            return gather_states(words, last)
        if self.settings.candidates == "mean":
            sums = words.cumsum(1)
            span_sums = gather_states(sums, last) - gather_states(sums, first - 1)
            return span_sums / (last - first + 1).unsqueeze(-1)
        forward_states, backward_states = self.candidate_encoder(
            words, batch.get("ids_mask")
        ).chunk(2, -1)
        left, right = (
            gather_states(forward_states, first - 1),
            gather_states(backward_states, last + 1),
        )
        content = (
            gather_states(forward_states, last) - left,
            gather_states(backward_states, first) - right,
        )
        return torch.cat([*content, left, right], -1)  # (batch, candidates, 2d)

    def score(self, batch: Batch) -> SpanScores:
        words, features = self.dropout(self.vectors(batch["rows"])), batch["features"]
        gap = self.dropout(self._encode_gap(words, batch))
        memory = self.dropout(self.memory_projection(self._encode_candidates(words, batch)).tanh())
        mask, hop_weights = batch.get("context_positions_mask"), []
        for _ in range(self.settings.hops):
            scores = mask_scores(self.attention(gap, memory, features), mask)
            hop_weights.append(scores.softmax(-1))  # (batch, candidates)
            gap = self.hop_projection(gap) + hop_weights[-1].unsqueeze(1) @ memory
        scores = self.output(gap, memory, features)
        if "language_scores" in batch:
            scores = batch["language_scores"] + self._limit_corrections(scores, mask)
        return _to_span_scores(scores, torch.stack(hop_weights, -1))

    def _limit_corrections(self, scores: Tensor, mask: Tensor | None) -> Tensor:
        """Bound each score's difference from the mean; the mean only competes with no answer."""
        weights = mask_scores(torch.zeros_like(scores), mask).softmax(-1)
        mean, limit = (weights * scores).sum(-1, keepdim=True), self.settings.max_correction
        return _INITIAL_ANSWER_MARGIN + mean + limit * ((scores - mean) / limit).tanh()

    def forward(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        """Compute the negative log of the total probability of all correct options.

        The softmax is over no answer and the candidates.
        """
        mask = batch.get("context_positions_mask")
        scores = pad(mask_scores(self.score(batch).single_token_scores, mask), (1, 0))
        is_correct = torch.cat([(first < 0)[:, None], _mark_antecedents(batch, first)], 1)
        return (scores.logsumexp(-1) - mask_scores(scores, is_correct).logsumexp(-1)).mean()


class Pairs(Network):
    """A binary classifier of each (gap, candidate) pair, on its hand-crafted features."""

    def __init__(self, settings: GapSettings) -> None:
        super().__init__()
        width = settings.width
        self.classifier = nn.Sequential(
            nn.Linear(CANDIDATE_FEATURE_COUNT, width), nn.Tanh(), nn.Linear(width, 1)
        )

    def score(self, batch: Batch) -> SpanScores:
        return _to_span_scores(self.classifier(batch["features"]).squeeze(-1))

    def forward(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        logits, targets = (
            self.score(batch).single_token_scores,
            _mark_antecedents(batch, first).float(),
        )
        losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return (losses * batch.get("context_positions_mask", 1)).sum(-1).mean()


def _to_span_scores(scores: Tensor, attention: Tensor | None = None) -> SpanScores:
    zeros = torch.zeros_like(scores)
    return SpanScores(scores + zeros, zeros, scores, zeros[:, 0], attention)


def _mark_antecedents(batch: Batch, first: Tensor) -> Tensor:
    """Mark the labelled candidate and its coreferent mentions, shape `(batch, candidates)`."""
    indexes = torch.arange(batch["context_positions"].size(1), device=first.device)
    return (indexes == first[:, None]) | batch.get("coreferent_mask", False)
