"""The pointer output: a start and an end score for no answer, then for each context token."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from mrc_cli.models.layers.masking import mask_scores
from mrc_cli.models.network import Batch, Network, SpanScores


class Pointers(NamedTuple):
    """Start and end logits. Index 0 is no answer, and index i + 1 is context token i.

    Attributes:
        start: Shape `(batch, 1 + context)`.
        end: Shape `(batch, 1 + context)`.
    """

    start: Tensor
    end: Tensor

    @classmethod
    def of_window(cls, start: Tensor, end: Tensor, batch: Batch) -> "Pointers":
        """Build from logits for whole subword windows, whose first token scores no answer.

        Args:
            start: Start logits, shape `(batch, tokens)`.
            end: End logits, shape `(batch, tokens)`.
            batch: The batch from which the logits were computed.
        """
        context = batch["context_positions"]
        return cls(
            *(torch.cat([logits[:, :1], logits.gather(1, context)], 1) for logits in (start, end))
        )

    @classmethod
    def of_context(cls, start: Tensor, end: Tensor) -> "Pointers":
        """Build from logits for the context tokens only. The no-answer logits are 0.

        Args:
            start: Start logits, shape `(batch, context)`.
            end: End logits, shape `(batch, context)`.
        """
        return cls(
            *(
                torch.cat([torch.zeros_like(logits[:, :1]), logits], 1).float()
                for logits in (start, end)
            )
        )

    def to_span_scores(self) -> SpanScores:
        """Score each span, and no answer, as the sum of its start and end logits."""
        start, end = self.start[:, 1:], self.end[:, 1:]
        return SpanScores(start, end, start + end, self.start[:, 0] + self.end[:, 0])

    def compute_loss(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        """Compute the mean start and end cross-entropy, with the arguments of `Network.forward`."""

        def compute_cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
            context = mask_scores(logits[:, 1:], batch.get("context_positions_mask"))
            # NO_ANSWER_INDEX is -1, so adding 1 maps it to the no-answer logit.
            return cross_entropy(torch.cat([logits[:, :1], context], dim=1), target + 1)

        return (
            compute_cross_entropy(self.start, first) + compute_cross_entropy(self.end, last)
        ) / 2


class PointerNetwork(Network):
    """A network that predicts start and end logits.

    A subclass implements `point`, from which its span scores and its loss are derived.
    """

    def point(self, batch: Batch) -> Pointers:
        """Compute the start and end logits.

        Args:
            batch: The inputs of one or more windows.

        Returns:
            Logits built with `Pointers.of_context` or `Pointers.of_window`. Padding positions
            need no masking.
        """
        raise NotImplementedError

    def score(self, batch: Batch) -> SpanScores:
        return self.point(batch).to_span_scores()

    def forward(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        return self.point(batch).compute_loss(batch, first, last)
