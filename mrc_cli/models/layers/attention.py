"""Attention between a context and a question, and within a text."""

import torch
from torch import Tensor, nn

from mrc_cli.models.layers.masking import MaskedStates, mask_scores


def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """Compute dot-product attention over the last two dimensions."""
    return mask_scores(queries @ keys.transpose(-1, -2), mask).softmax(-1) @ values


class MultiHeadAttention(nn.Module):
    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count, self.head_width = head_count, width // head_count
        self.qkv_projection = nn.Linear(width, 3 * width)
        self.output_projection = nn.Linear(width, width)

    def forward(self, states: Tensor, mask: Tensor | None) -> Tensor:
        projected = self.qkv_projection(states).view(
            states.size(0), -1, 3, self.head_count, self.head_width
        )
        # (batch, head_count, n, head_width)
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        attended = compute_attention(queries * self.head_width**-0.5, keys, values, mask)
        output: Tensor = self.output_projection(attended.transpose(1, 2).flatten(2))
        return output  # (batch, n, width)


class TwoWayAttention(nn.Module):
    """Attention flow, as in BiDAF, over the similarity w · [h; v; h ⊙ v]."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.similarity_weights = nn.Parameter(
            torch.empty(3, width).uniform_(-(width**-0.5), width**-0.5)
        )

    def compute_similarity(self, context: Tensor, question: Tensor) -> Tensor:
        context_weight, question_weight, product_weight = self.similarity_weights.unbind()
        similarity = (context * product_weight + question_weight) @ question.transpose(1, 2)
        return similarity + (context * context_weight).sum(-1, keepdim=True)  # (batch, n, m)

    def forward(self, context: MaskedStates, question: MaskedStates) -> tuple[Tensor, Tensor]:
        similarity = mask_scores(
            self.compute_similarity(context.states, question.states), question.mask
        )
        to_question = similarity.softmax(-1) @ question.states  # (batch, n, width)
        context_attention = mask_scores(similarity.amax(-1), context.mask).softmax(-1)  # (batch, n)
        to_context = context_attention.unsqueeze(1) @ context.states  # (batch, 1, width)
        return to_question, to_context

    def fuse_states(self, context: MaskedStates, question: MaskedStates) -> Tensor:
        states, (to_question, to_context) = context.states, self(context, question)
        return torch.cat([states, to_question, states * to_question, states * to_context], -1)


class Alignment(nn.Module):
    """DrQA's soft alignment: attention over `source`, scored on a shared ReLU projection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, width)

    def forward(self, states: Tensor, source: Tensor, source_mask: Tensor | None) -> Tensor:
        queries, keys = self.projection(states).relu(), self.projection(source).relu()
        return compute_attention(queries, keys, source, source_mask)
