"""The baseline of the GRU and CNN reader paper, and its "Improved Model Design".

Equation numbers refer to that paper; docs/readers.md lists the deviations.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from mrc_cli.models.layers.attention import TwoWayAttention
from mrc_cli.models.layers.masking import context_and_question, zero_padding
from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.recurrent import BiGru
from mrc_cli.models.layers.words import WordInput, WordVectors
from mrc_cli.models.network import Batch
from mrc_cli.models.settings import BidafCnnSettings, WordSettings


class Bidaf(PointerNetwork):
    def __init__(self, vectors: WordVectors, settings: WordSettings) -> None:
        super().__init__()
        self.input = WordInput(vectors, settings.match_features, settings.dropout)
        self.context_encoder, encoded_width = self.build_encoder(self.input.width, settings)
        self.interaction = TwoWayAttention(encoded_width)
        self.modelling = BiGru(4 * encoded_width, settings.width)
        self.hidden = nn.Linear(settings.width, settings.width // 2)
        self.output = nn.Linear(settings.width // 2, 2)
        self.dropout = nn.Dropout(settings.dropout)

    def build_encoder(self, input_width: int, settings: WordSettings) -> tuple[nn.Module, int]:
        """Return the encoder that context and question share, and its output width."""
        return BiGru(input_width, settings.width), settings.width

    def point(self, batch: Batch) -> Pointers:
        context, question = (  # 2 to 5: (batch, n, 2h) and (batch, m, 2h)
            sequence._replace(states=self.dropout(self.context_encoder(*sequence)))
            for sequence in context_and_question(self.input(batch), batch)
        )
        fused = self.interaction.fuse_states(context, question)  # 6 to 11: (batch, n, 8h)
        modelled = self.dropout(self.modelling(fused, context.mask))  # (batch, n, 2h)
        start, end = self.output(self.hidden(modelled).relu()).unbind(-1)  # 12 and 13
        return Pointers.of_context(start, end)


class StackedConvolutions(nn.Module):
    """Convolutions with kernel sizes 2, 3, 4 and so on, whose outputs are concatenated."""

    def __init__(self, input_width: int, filter_count: int, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv1d(filter_count if index else input_width, filter_count, 2 + index)
            for index in range(depth)
        )
        for name, parameter in self.named_parameters():
            if name.endswith("weight"):  # preserve the activation variance through the layers
                nn.init.kaiming_normal_(parameter)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        outputs = []
        for padding, layer in enumerate(self.layers, 1):
            channels = zero_padding(states, mask).transpose(1, 2)
            states = (
                layer(pad(channels, (padding // 2, padding - padding // 2))).relu().transpose(1, 2)
            )
            outputs.append(states)
        return torch.cat(outputs, -1)  # (batch, n, filters × depth)


class BidafCnn(Bidaf):
    def build_encoder(self, input_width: int, settings: WordSettings) -> tuple[nn.Module, int]:
        assert isinstance(settings, BidafCnnSettings)
        filter_count, depth = settings.filters, settings.convolutions
        return StackedConvolutions(input_width, filter_count, depth), filter_count * depth
