"""QANet (Yu et al. 2018), without character embeddings, as in the ViNewsQA paper."""

import torch
from torch import Tensor, nn

from mrc_cli.models.layers.attention import TwoWayAttention
from mrc_cli.models.layers.encoder_block import EncoderBlock
from mrc_cli.models.layers.masking import MaskedStates, context_and_question, mask_scores
from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.words import WordInput, WordVectors
from mrc_cli.models.network import Batch
from mrc_cli.models.settings import QanetSettings


class Highway(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(width, 2 * width)

    def forward(self, states: Tensor) -> Tensor:
        gate, candidate = torch.chunk(self.projection(states), 2, -1)
        return states + gate.sigmoid() * (candidate.relu() - states)


class Qanet(PointerNetwork):
    def __init__(self, vectors: WordVectors, settings: QanetSettings) -> None:
        super().__init__()
        d, head_count, dropout = settings.width, settings.heads, settings.dropout
        # 1. Input embedding layer
        self.input = WordInput(vectors, settings.match_features, dropout)
        self.embedding = nn.Sequential(nn.Linear(self.input.width, d), Highway(d), Highway(d))
        # 2. Embedding encoder layer
        self.embedding_encoder = EncoderBlock(d, 7, 4, head_count, dropout)
        # 3. Context-query attention layer
        self.attention = TwoWayAttention(d)
        self.projection = nn.Linear(4 * d, d)
        # 4. Model encoder layer
        self.model_encoder = nn.ModuleList(
            EncoderBlock(d, 5, 2, head_count, dropout) for _ in range(settings.blocks)
        )
        self.final_norm = (
            nn.LayerNorm(d, elementwise_affine=False) if settings.final_norm else nn.Identity()
        )
        # 5. Output layer
        self.start_output, self.end_output = nn.Linear(2 * d, 1), nn.Linear(2 * d, 1)

    def _attend_to_question(self, context: MaskedStates, question: MaskedStates) -> Tensor:
        c = context.states
        similarity = self.attention.compute_similarity(context.states, question.states)
        rows = mask_scores(similarity, question.mask).softmax(-1)  # (batch, n, m)
        columns = mask_scores(similarity.transpose(1, 2), context.mask).softmax(-1)  # (batch, m, n)
        a, b = rows @ question.states, rows @ (columns @ c)
        return torch.cat([c, a, c * a, c * b], -1)  # (batch, n, 4d)

    def point(self, batch: Batch) -> Pointers:
        context, question = (
            sequence._replace(states=self.final_norm(self.embedding_encoder(*sequence)))
            for sequence in context_and_question(self.embedding(self.input(batch)), batch)
        )
        states, passes = self.projection(self._attend_to_question(context, question)), []
        for _ in range(3):
            for block in self.model_encoder:
                states = block(states, context.mask)
            passes.append(self.final_norm(states))  # M0, M1, M2: (batch, n, d)
        start = self.start_output(torch.cat([passes[0], passes[1]], -1))
        end = self.end_output(torch.cat([passes[0], passes[2]], -1))
        return Pointers.of_context(start.squeeze(-1), end.squeeze(-1))
