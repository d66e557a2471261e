"""Bidirectional recurrent layers whose outputs do not depend on padding."""

from typing import Any, cast

import torch
from torch import Tensor, nn

from mrc_cli.models.layers.masking import gather_states


def run_rnn(rnn: nn.LSTM | nn.GRU, inputs: Tensor, initial_state: Any = None) -> Tensor:
    """Return the RNN's output at each position, computed in float32 on CUDA.

    Autocast would run cuDNN in float16, whose gradients underflow without loss scaling.
    """
    if not inputs.is_cuda:
        return cast(Tensor, rnn(inputs, initial_state)[0])
    with torch.autocast("cuda", enabled=False):
        return cast(Tensor, rnn(inputs.float(), initial_state)[0])


class Bidirectional(nn.Module):
    """Two unidirectional RNNs. Packed sequences bypass the fused kernel and do not export."""

    rnn_class: type[nn.LSTM | nn.GRU]

    def __init__(self, input_width: int, output_width: int) -> None:
        super().__init__()
        self.forward_rnn = self.rnn_class(input_width, output_width // 2, batch_first=True)
        self.backward_rnn = self.rnn_class(input_width, output_width // 2, batch_first=True)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        """Encode a padded batch in both directions.

        Args:
            states: Shape `(batch, n, input_width)`.
            mask: Shape `(batch, n)`, False at trailing padding; None if there is no padding.

        Returns:
            The forward and backward outputs, concatenated: shape `(batch, n, output_width)`.
        """
        forward_states = run_rnn(self.forward_rnn, states)
        backward_states = run_rnn(self.backward_rnn, reverse_sequences(states, mask))
        return torch.cat([forward_states, reverse_sequences(backward_states, mask)], dim=-1)


class BiLstm(Bidirectional):
    """A single-layer bidirectional LSTM, called as `layer(states, mask)`.

    Args:
        input_width: The width of the input states.
        output_width: The total width of both directions, an even number.
    """

    rnn_class = nn.LSTM


class BiGru(Bidirectional):
    rnn_class = nn.GRU


class StackedRnn(nn.Module):
    """Stacked bidirectional layers that return every layer's output, lowest first."""

    def __init__(
        self,
        layer_class: type[Bidirectional],
        input_width: int,
        width: int,
        depth: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            layer_class(width if index else input_width, width) for index in range(depth)
        )
        self.dropout = nn.Dropout(dropout)

    def forward(self, states: Tensor, mask: Tensor | None) -> list[Tensor]:
        outputs = []
        for layer in self.layers:
            outputs.append(states := self.dropout(layer(states, mask)))
        return outputs


def reverse_sequences(states: Tensor, mask: Tensor | None) -> Tensor:
    """Reverse each sequence, keeping its padding at the end."""
    if mask is None:
        return states.flip(1)
    positions = torch.arange(states.size(1), device=states.device)
    permutation = torch.where(mask, mask.sum(1, keepdim=True) - 1 - positions, positions)
    return cast(Tensor, _Reversal.apply(states, permutation))


class _Reversal(torch.autograd.Function):
    """A permutation that is its own inverse, so that its gradient is the same gather.

    Autograd would use scatter_add, whose deterministic CUDA kernel sorts every element's index.
    """

    @staticmethod
    def forward(context: Any, states: Tensor, positions: Tensor) -> Tensor:
        context.save_for_backward(positions)
        return gather_states(states, positions)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return gather_states(gradients[0], *context.saved_tensors), None
