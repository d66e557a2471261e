"""The last model of the GRU and CNN reader paper, from its abstract and Tables 2, 3 and 8.

That paper gives it no equations; docs/readers.md lists the design choices.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from mrc_cli.models.layers.attention import Alignment, TwoWayAttention
from mrc_cli.models.layers.masking import MaskedStates, context_and_question
from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.layers.recurrent import BiGru, StackedRnn
from mrc_cli.models.layers.words import WordInput, WordVectors
from mrc_cli.models.network import Batch
from mrc_cli.models.settings import FusionSettings

_PRIOR_LOG_ODDS = -5.0  # about one token in 150 starts an answer


class FusionGate(nn.Module):
    """A gated update of `states` from their comparison with attended states."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(3 * width, 2 * width)

    def forward(self, states: Tensor, attended: Tensor) -> Tensor:
        projected: Tensor = self.projection(torch.cat([states, attended, states * attended], -1))
        gate, candidate = projected.chunk(2, -1)
        return states + gate.sigmoid() * (candidate.tanh() - states)


class ProjectedAttention(nn.Module):
    """Bidirectional attention, projected back to the input width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention, self.projection = TwoWayAttention(width), nn.Linear(4 * width, width)

    def forward(self, context: MaskedStates, question: MaskedStates) -> Tensor:
        return torch.relu(self.projection(self.attention.fuse_states(context, question)))


class Fusion(PointerNetwork):
    def __init__(
        self,
        vectors: WordVectors,
        settings: FusionSettings,
        encoder: PretrainedEncoder | None = None,
    ) -> None:
        super().__init__()
        self.settings, d = settings, settings.width
        # Representation layer: Tables 2 and 3
        self.input = WordInput(vectors, settings.match_features, settings.dropout)
        self.encoder, input_width = encoder, self.input.width
        if encoder:
            encoder.keep_layers(range(settings.encoder_layers or encoder.layer_count))
            encoder.requires_grad_(False)
            self.projection = nn.Sequential(
                nn.LayerNorm(encoder.width), nn.Linear(encoder.width, d)
            )
            input_width += d
        if settings.word_attention:
            self.alignment = Alignment(vectors.width)
            input_width += vectors.width
        # Encoding layer, shared by context and question: Table 3
        self.context_encoder = StackedRnn(BiGru, input_width, d, settings.layers, settings.dropout)
        # Interaction layer: Table 8
        level_count = 2 if settings.aggregation else 1
        self.attentions = nn.ModuleList(ProjectedAttention(d) for _ in range(level_count))
        if settings.aggregation:
            self.level_gate = FusionGate(d)
        self.modelling = BiGru(d * (1 + settings.aggregation * settings.layers), d)
        if settings.self_attention:
            self.self_attention, self.self_attention_gate = Alignment(d), FusionGate(d)
        # Output layer
        self.output = nn.Linear(d, 2)
        if settings.binary_output:
            nn.init.constant_(self.output.bias, _PRIOR_LOG_ODDS)

    def _embed_inputs(self, batch: Batch) -> tuple[MaskedStates, MaskedStates]:
        states = self.input(batch)
        if self.encoder:
            states = torch.cat([states, self.projection(self.encoder.eval()(batch).states)], -1)
        context, question = context_and_question(states, batch)
        if not self.settings.word_attention:
            return context, question
        width = self.input.vectors.width

        def append_aligned_question(sequence: MaskedStates) -> MaskedStates:
            vectors = sequence.states[..., :width], question.states[..., :width]
            aligned = self.alignment(*vectors, question.mask)
            return sequence._replace(states=torch.cat([sequence.states, aligned], -1))

        return append_aligned_question(context), append_aligned_question(question)

    def point(self, batch: Batch) -> Pointers:
        context, question = self._embed_inputs(batch)
        context_layers = self.context_encoder(*context)  # one (batch, n, d) tensor per layer
        question_layers = self.context_encoder(*question)
        states, *lower_states = (  # at the highest layer, then at the lowest: (batch, n, d)
            attention(
                MaskedStates(context_layers[index], context.mask),
                MaskedStates(question_layers[index], question.mask),
            )
            for index, attention in zip((-1, 0), self.attentions, strict=False)
        )
        if self.settings.aggregation:
            states = torch.cat([self.level_gate(states, *lower_states), *context_layers], -1)
        states = self.modelling(states, context.mask)  # (batch, n, d)
        if self.settings.self_attention:
            attended = self.self_attention(states, states, context.mask)
            states = states + self.self_attention_gate(states, attended)
        return Pointers.of_context(*self.output(states).unbind(-1))

    def forward(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        """Compute the loss. With `binary_output`, it is a per-token binary cross-entropy."""
        if not self.settings.binary_output:
            return super().forward(batch, first, last)
        logits = torch.stack(self.point(batch))[..., 1:]  # (2, batch, n)
        positions = torch.arange(logits.size(-1), device=logits.device)
        targets = (positions == torch.stack([first, last]).unsqueeze(-1)).float()
        losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return (losses * batch.get("context_positions_mask", 1)).sum(-1).mean()
