"""The AT-CRF Reader, and its ablation with a pointer output.

Section and equation numbers refer to its paper; docs/readers.md lists the deviations.
"""

import torch
from torch import Tensor, nn

from mrc_cli.models.layers.attention import TwoWayAttention, compute_attention
from mrc_cli.models.layers.crf import SpanCrf
from mrc_cli.models.layers.encoder_block import EncoderBlock
from mrc_cli.models.layers.encoder_head import EncoderWithHead
from mrc_cli.models.layers.masking import context_and_question
from mrc_cli.models.layers.pointer import Pointers
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.layers.recurrent import BiLstm
from mrc_cli.models.network import Batch, SpanScores
from mrc_cli.models.settings import AtCrfSettings, AtSettings


class _AtLayers(EncoderWithHead):
    def __init__(self, encoder: PretrainedEncoder, settings: AtSettings) -> None:
        super().__init__(encoder, settings)
        self.settings = settings
        d = settings.width
        # 3.1 Embedding layer: the pre-trained encoder, projected to width d
        self.projection = nn.Linear(encoder.width, d)
        # 3.2 Encoder layer
        self.encoder_block = EncoderBlock(
            d, settings.kernel_size, settings.convolutions, settings.heads, settings.dropout
        )
        self.final_norm = nn.LayerNorm(d) if settings.final_norm else nn.Identity()
        # 3.3 Semantic interaction layer; 3.4, contextual self-attention, has no weights
        self.interaction = TwoWayAttention(d)
        # 3.5 Modeling layer
        self.first_lstm, self.second_lstm = BiLstm(3 * d, d), BiLstm(d, d)

    def compute_states(self, embedded: Tensor, batch: Batch) -> Tensor:
        """Map the embedding layer's output O to the modeling layer's output M."""
        # Encode C and U as H: (batch, n, d), and V: (batch, m, d)
        encoded_context, question = (
            sequence._replace(states=self.final_norm(self.encoder_block(*sequence)))
            for sequence in context_and_question(self.projection(embedded), batch)
        )
        context, context_mask = encoded_context
        # Equations 5 to 10: (batch, n, d) and (batch, 1, d)
        to_question, to_context = self.interaction(encoded_context, question)

        attended = compute_attention(
            context, context, context, context_mask
        )  # 11 to 13: (batch, n, d)
        if self.settings.attention_residual:
            attended = attended + context
        fused = torch.cat([attended, to_question, attended * to_context], -1)  # G: (batch, n, 3d)

        lower_states = self.first_lstm(fused, context_mask)  # 16: (batch, n, d)
        upper_states = self.second_lstm(lower_states, context_mask)  # 17: (batch, n, d)
        return torch.cat([lower_states, upper_states], -1)  # M: (batch, n, 2d)


class AtCrf(_AtLayers):
    def __init__(self, encoder: PretrainedEncoder, settings: AtCrfSettings) -> None:
        super().__init__(encoder, settings)
        # 3.6 Output layer
        self.output = SpanCrf(2 * settings.width, settings.bio_transitions)

    def compute_head_scores(self, encoded: Tensor, batch: Batch) -> SpanScores:
        return self.output.score(
            self.compute_states(encoded, batch), batch.get("context_positions_mask")
        )

    def compute_head_loss(
        self, encoded: Tensor, batch: Batch, first: Tensor, last: Tensor
    ) -> Tensor:
        states = self.compute_states(encoded, batch)
        return self.output.compute_loss(states, batch.get("context_positions_mask"), first, last)


class At(_AtLayers):
    """The AT Reader of section 4.4.2."""

    def __init__(self, encoder: PretrainedEncoder, settings: AtSettings) -> None:
        super().__init__(encoder, settings)
        self.output = nn.Linear(2 * settings.width, 2)

    def point(self, encoded: Tensor, batch: Batch) -> Pointers:
        return Pointers.of_context(*self.output(self.compute_states(encoded, batch)).unbind(-1))
