"""QANet's encoder block: positions, separable convolutions, self-attention, feed-forward."""

import torch
from torch import Tensor, nn

from mrc_cli.models.layers.attention import MultiHeadAttention
from mrc_cli.models.layers.masking import zero_padding


class SeparableConvolution(nn.Module):
    def __init__(self, width: int, kernel_size: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv1d(width, width, kernel_size, padding="same", groups=width)
        self.pointwise = nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        channels = zero_padding(states, mask).transpose(1, 2)  # (batch, width, n)
        return torch.relu(self.pointwise(self.depthwise(channels).transpose(1, 2)))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        output: Tensor = self.output(self.hidden(states).relu())
        return output


class EncoderBlock(nn.Module):
    """A stack of pre-norm residual layers, after a sinusoidal position encoding."""

    def __init__(
        self, width: int, kernel_size: int, convolution_count: int, head_count: int, dropout: float
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [
                *(SeparableConvolution(width, kernel_size) for _ in range(convolution_count)),
                MultiHeadAttention(width, head_count),
                FeedForward(width),
            ]
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in self.layers)
        self.dropout = nn.Dropout(dropout)
        self.width = width

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        states = states + self._encode_positions(states)  # (batch, n, width)
        for norm, layer in zip(self.norms, self.layers, strict=True):
            states = states + self.dropout(layer(norm(states), mask))
        return states

    def _encode_positions(self, states: Tensor) -> Tensor:
        frequencies = 1e-4 ** (torch.arange(0, self.width, 2, device=states.device) / self.width)
        angles = torch.arange(states.size(1), device=states.device).float()[:, None] * frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=-1)  # (n, width)
