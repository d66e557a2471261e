from torch import nn

from mrc_cli.models.layers.masking import context_and_question
from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.recurrent import BiLstm
from mrc_cli.models.layers.words import WordInput, WordVectors
from mrc_cli.models.network import Batch
from mrc_cli.models.settings import WordSettings


class Lean(PointerNetwork):
    """A BiLSTM over the context. The question affects it only through the match features."""

    def __init__(self, vectors: WordVectors, settings: WordSettings) -> None:
        super().__init__()
        self.input = WordInput(vectors, settings.match_features, settings.dropout)
        self.lstm = BiLstm(self.input.width, settings.width)
        self.ends = nn.Linear(settings.width, 2)

    def point(self, batch: Batch) -> Pointers:
        context, _ = context_and_question(self.input(batch), batch)
        states = self.lstm(context.states, context.mask)  # (batch, context, width)
        return Pointers.of_context(*self.ends(states).unbind(-1))
