"""The base class of readers that add layers to a pre-trained encoder."""

import torch
from torch import Tensor

from mrc_cli.models.layers.pointer import Pointers
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Batch, Network, SpanScores
from mrc_cli.models.settings import HeadSettings


class EncoderWithHead(Network):
    """A subclass implements `point`, or both `compute_head_scores` and `compute_head_loss`."""

    def __init__(self, encoder: PretrainedEncoder, settings: HeadSettings) -> None:
        super().__init__()
        self.encoder = encoder
        self._has_auxiliary_loss = settings.pointer_loss

    def point(self, encoded: Tensor, batch: Batch) -> Pointers:
        raise NotImplementedError

    def compute_head_scores(self, encoded: Tensor, batch: Batch) -> SpanScores:
        return self.point(encoded, batch).to_span_scores()

    def compute_head_loss(
        self, encoded: Tensor, batch: Batch, first: Tensor, last: Tensor
    ) -> Tensor:
        return self.point(encoded, batch).compute_loss(batch, first, last)

    def score(self, batch: Batch) -> SpanScores:
        encoded = self.encoder(batch).states
        with _disable_autocast(encoded):
            return self.compute_head_scores(encoded, batch)

    def forward(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        encoded, start, end = self.encoder(batch)
        with _disable_autocast(encoded):
            loss = self.compute_head_loss(encoded, batch, first, last)
        if self._has_auxiliary_loss:
            loss = loss + Pointers.of_window(start, end, batch).compute_loss(batch, first, last)
        return loss


def _disable_autocast(states: Tensor) -> torch.autocast:
    """Run the head in float32: it is cheap, and a CRF's sums need more than 16 bits."""
    return torch.autocast(states.device.type, enabled=False)
