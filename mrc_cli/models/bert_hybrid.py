"""BERT_hybrid.

Section and equation numbers refer to its paper; docs/readers.md lists the deviations.
"""

import torch
from torch import Tensor, nn

from mrc_cli.models.bert import Bert
from mrc_cli.models.layers.encoder_head import EncoderWithHead
from mrc_cli.models.layers.masking import mask_scores
from mrc_cli.models.layers.pointer import Pointers
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.layers.recurrent import BiGru, BiLstm
from mrc_cli.models.network import Batch, Network
from mrc_cli.models.settings import BertHybridSettings

_DEFAULT_POSITION_COUNT = 512  # for any window, so that fine-tuning can use a longer one


class Synthesizers(nn.Module):
    """4.3: Random and Dense Synthesizer attention, which compute no query-key products."""

    def __init__(self, width: int, hidden_width: int, position_count: int) -> None:
        super().__init__()
        self.random_scores = nn.Parameter(0.02 * torch.randn(position_count, position_count))
        self.dense_scorer = nn.Sequential(
            nn.Linear(width, hidden_width), nn.ReLU(), nn.Linear(hidden_width, position_count)
        )
        self.random_values, self.dense_values = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        n = states.size(1)
        random = self.random_scores[:n, :n].expand(states.size(0), -1, -1)  # (batch, n, n)
        dense = self.dense_scorer(states)[..., :n]  # 5: (batch, n, n)
        return (
            mask_scores(random, mask).softmax(-1) @ self.random_values(states),  # 6
            mask_scores(dense, mask).softmax(-1) @ self.dense_values(states),  # 7
        )


class BertHybrid(EncoderWithHead):
    def __init__(self, encoder: PretrainedEncoder, settings: BertHybridSettings) -> None:
        super().__init__(encoder, settings)  # 4.2 Encoding layer
        self.settings = settings
        d, width = encoder.width, settings.width
        if settings.hybrid_attention:  # 4.3 Mixed attention layer
            position_count = max(
                settings.window or 0, min(encoder.max_positions, _DEFAULT_POSITION_COUNT)
            )
            self.synthesizers = Synthesizers(d, width, position_count)
            self.gates = nn.Parameter(torch.tensor([0.5, 1.0]))
        if settings.fusion:  # 4.4 Fusion modeling layer
            self.random_gru, self.dense_gru = BiGru(d, width), BiGru(d, width)
            self.lstm = BiLstm(width, width)
        self.output = nn.Linear(width if settings.fusion else d, 2)  # 4.5 Output layer

    def point(self, encoded: Tensor, batch: Batch) -> Pointers:
        mask = batch.get("ids_mask")
        random = dense = encoded  # P: (batch, tokens, d)
        if self.settings.hybrid_attention:
            attention_gate, residual_gate = self.gates.unbind()
            random, dense = (  # 8 and 9
                attention_gate * attended + residual_gate * (1 - attention_gate) * encoded
                for attended in self.synthesizers(encoded, mask)
            )
        if self.settings.fusion:
            summed = self.random_gru(random, mask) + self.dense_gru(dense, mask)  # 10
            fused = self.lstm(summed, mask)  # 11: (batch, tokens, width)
        else:
            fused = (random + dense) / 2
        start, end = self.output(fused).unbind(-1)  # 12
        return Pointers.of_window(start, end, batch)


def build_bert_hybrid(encoder: PretrainedEncoder, settings: BertHybridSettings) -> Network:
    """Build BERT_hybrid, or `Bert` if both `hybrid_attention` and `fusion` are disabled."""
    has_head = settings.hybrid_attention or settings.fusion
    return (BertHybrid if has_head else Bert)(encoder, settings)
