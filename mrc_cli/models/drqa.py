"""DrQA's document reader (Chen et al. 2017)."""

import torch
from torch import nn
from torch.nn.functional import one_hot

from mrc_cli.languages import PARTS_OF_SPEECH
from mrc_cli.models.layers.attention import Alignment
from mrc_cli.models.layers.masking import context_and_question, gather_states, mask_scores
from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.layers.recurrent import BiLstm, StackedRnn
from mrc_cli.models.layers.words import MATCH_FLAG_COUNT, WordInput, WordVectors
from mrc_cli.models.network import Batch
from mrc_cli.models.settings import DrqaSettings


class Drqa(PointerNetwork):
    def __init__(self, vectors: WordVectors, settings: DrqaSettings) -> None:
        super().__init__()
        self.settings = settings
        # Paragraph encoding: the word, its features, and the question aligned to it
        self.input = WordInput(vectors, settings.match_features, settings.dropout)
        self.alignment = Alignment(vectors.width)
        feature_count = settings.term_frequency + settings.parts_of_speech * len(PARTS_OF_SPEECH)
        rnn_config = settings.width, settings.layers, settings.dropout
        self.paragraph_encoder = StackedRnn(
            BiLstm, self.input.width + vectors.width + feature_count, *rnn_config
        )
        # Question encoding: attention pooling into one vector
        self.question_encoder = StackedRnn(BiLstm, self.input.width, *rnn_config)
        encoded_width = settings.width * settings.layers
        self.question_attention = nn.Linear(encoded_width, 1, bias=False)
        # Prediction: bilinear forms for the start and the end
        self.bilinear = nn.Linear(encoded_width, 2 * encoded_width)

    def point(self, batch: Batch) -> Pointers:
        context, question = context_and_question(self.input(batch), batch)
        d, positions = self.input.vectors.width, batch["context_positions"]
        aligned = self.alignment(context.states[..., :d], question.states[..., :d], question.mask)
        inputs = [context.states, aligned]
        if self.settings.term_frequency:
            inputs.append(gather_states(batch["matches"], positions)[..., MATCH_FLAG_COUNT:])
        if self.settings.parts_of_speech:
            inputs.append(one_hot(batch["tags"].gather(1, positions), len(PARTS_OF_SPEECH)).float())
        paragraph = torch.cat(self.paragraph_encoder(torch.cat(inputs, -1), context.mask), -1)

        question_states = torch.cat(
            self.question_encoder(*question), -1
        )  # (batch, m, encoded_width)
        weights = mask_scores(
            self.question_attention(question_states).transpose(1, 2), question.mask
        ).softmax(-1)
        # (batch, 2, encoded_width)
        boundary_queries = self.bilinear(weights @ question_states).view(
            question_states.size(0), 2, -1
        )
        return Pointers.of_context(*(boundary_queries @ paragraph.transpose(1, 2)).unbind(1))
