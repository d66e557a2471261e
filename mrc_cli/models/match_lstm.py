"""Match-LSTM with the boundary answer pointer (Wang and Jiang 2017)."""

import torch
from torch import Tensor, nn

from mrc_cli.models.layers.masking import MaskedStates, context_and_question, mask_scores
from mrc_cli.models.layers.match_recurrence import compute_match_states
from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.recurrent import reverse_sequences, run_rnn
from mrc_cli.models.layers.words import WordInput, WordVectors
from mrc_cli.models.network import Batch
from mrc_cli.models.settings import WordSettings


class MatchLayer(nn.Module):
    """An LSTM that attends to the question at each word, conditioned on its previous state.

    The two directions share their weights, as in the paper, and so run as one batch.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.context_projection = nn.Linear(width, 5 * width)
        self.question_projection = nn.Linear(width, 5 * width, bias=False)
        self.state_projection = nn.Linear(width, 5 * width, bias=False)
        self.score_weight = nn.Parameter(torch.randn(width) * width**-0.5)

    def forward(self, context: MaskedStates, question: MaskedStates) -> Tensor:
        word_inputs = self.context_projection(context.states)
        question_inputs = self.question_projection(question.states)
        padding = mask_scores(torch.zeros_like(question_inputs[..., 0]), question.mask)
        question_inputs = torch.cat([question_inputs, question_inputs])  # for both directions
        keys, values = torch.split(question_inputs, [self.width, 4 * self.width], -1)
        forward_states, backward_states = compute_match_states(
            torch.cat([word_inputs, reverse_sequences(word_inputs, context.mask)]),
            keys.contiguous(),
            values.contiguous(),
            torch.cat([padding, padding]),
            self.state_projection.weight.t(),
            self.score_weight,
        ).chunk(2)
        return torch.cat(
            [forward_states, reverse_sequences(backward_states, context.mask)], -1
        )  # (batch, n, 2 l)


class BoundaryPointer(nn.Module):
    """A pointer network that scores the start, takes one LSTM step, then scores the end."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.key_projection, self.query_projection = (
            nn.Linear(2 * width, width),
            nn.Linear(width, width, bias=False),
        )
        self.score_projection = nn.Linear(width, 1)
        self.lstm = nn.LSTM(2 * width, width, batch_first=True)
        # Trainable: one step from a zero state would give the recurrent weights no gradient.
        self.initial_state = nn.Parameter(torch.randn(1, 1, width))

    def _score_positions(self, keys: Tensor, state: Tensor) -> Tensor:
        features = (keys + self.query_projection(state)).tanh()
        return torch.squeeze(self.score_projection(features), -1)  # (batch, n)

    def forward(self, matched: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        keys = self.key_projection(matched)  # (batch, n, l)
        start = self._score_positions(keys, self.initial_state)
        attended = mask_scores(start, mask).softmax(-1).unsqueeze(1) @ matched  # (batch, 1, 2 l)
        initial_state = self.initial_state.repeat(1, matched.size(0), 1)
        state = run_rnn(self.lstm, attended, (initial_state, initial_state))
        return start, self._score_positions(keys, state)


class MatchLstm(PointerNetwork):
    def __init__(self, vectors: WordVectors, settings: WordSettings) -> None:
        super().__init__()
        width = settings.width // 2  # l: the width of one direction
        self.input = WordInput(vectors, settings.match_features, settings.dropout)
        # Unidirectional, so trailing padding does not affect the outputs.
        self.preprocessing = nn.LSTM(self.input.width, width, batch_first=True)
        self.match = MatchLayer(width)
        self.pointer = BoundaryPointer(width)
        self.dropout = nn.Dropout(settings.dropout)

    def point(self, batch: Batch) -> Pointers:
        context, question = (
            sequence._replace(states=run_rnn(self.preprocessing, sequence.states))
            for sequence in context_and_question(self.input(batch), batch)
        )
        matched = self.dropout(self.match(context, question))
        return Pointers.of_context(*self.pointer(matched, context.mask))
