"""ChineseBERT (Sun et al. 2021): BERT over a fusion of word, pinyin and glyph embeddings.

Attribute names are those of the published tensors, so that a checkpoint loads with no renaming.
"""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForQuestionAnswering, BertConfig, BertForQuestionAnswering
from transformers.models.bert.modeling_bert import BertEmbeddings

from mrc_cli.features.pinyin import PINYIN_LENGTH
from mrc_cli.models.layers.pretrained import CHINESE_BERT_TYPE

_GLYPH_WIDTH = 3 * 24 * 24  # fonts, rows, columns
_LETTER_WIDTH = 128


class ChineseBertConfig(BertConfig):  # type: ignore[no-untyped-call]
    model_type = CHINESE_BERT_TYPE
    pinyin_vocab_size: int = 32


class PinyinEmbedding(nn.Module):
    def __init__(self, config: ChineseBertConfig) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.pinyin_vocab_size, _LETTER_WIDTH)
        self.conv = nn.Conv1d(_LETTER_WIDTH, config.hidden_size, kernel_size=2)

    def forward(self, pinyin_ids: Tensor) -> Tensor:
        letters = self.embedding(pinyin_ids).transpose(1, 2)  # (tokens, 128, 8)
        bigrams: Tensor = self.conv(letters)  # (tokens, width, 7)
        return bigrams.amax(2)


class FusionEmbeddings(BertEmbeddings):
    """BERT's embedding layer, whose `inputs_embeds` are the output of `fuse_embeddings`."""

    def __init__(self, config: ChineseBertConfig) -> None:
        super().__init__(config)  # type: ignore[no-untyped-call]
        self.pinyin_embeddings = PinyinEmbedding(config)
        # The published weights include the glyph bitmaps, so the font files are not read.
        glyph_table = nn.Embedding(config.vocab_size, _GLYPH_WIDTH)
        self.glyph_embeddings = nn.ModuleDict({"embedding": glyph_table})
        self.glyph_map = nn.Linear(_GLYPH_WIDTH, config.hidden_size)
        self.map_fc = nn.Linear(3 * config.hidden_size, config.hidden_size)

    def fuse_embeddings(self, input_ids: Tensor, pinyin_ids: Tensor) -> Tensor:
        """Map `(batch, n)` token ids and `(batch, n, 8)` letter ids to `(batch, n, width)`."""
        # On 2-D inputs the projections export as Gemm, which is not quantised. One int8 scale
        # would be shared by three embeddings of unrelated magnitudes.
        ids = input_ids.flatten()
        words = self.word_embeddings(ids)  # (batch * n, width)
        pinyin = self.pinyin_embeddings(pinyin_ids.flatten(0, 1))  # (batch * n, width)
        glyphs = self.glyph_map(self.glyph_embeddings["embedding"](ids))  # (batch * n, width)
        fused: Tensor = self.map_fc(torch.cat([words, pinyin, glyphs], 1))
        return fused.reshape(input_ids.size(0), input_ids.size(1), self.map_fc.out_features)


class ChineseBertForQuestionAnswering(BertForQuestionAnswering):
    config: ChineseBertConfig

    def __init__(self, config: ChineseBertConfig) -> None:
        super().__init__(config)  # type: ignore[no-untyped-call]
        self.bert.embeddings = FusionEmbeddings(config)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        pinyin_ids: Tensor | None = None,
        **options: Any,
    ) -> Any:
        """Compute start and end logits. `pinyin_ids=None` is for text with no Chinese."""
        if pinyin_ids is None:
            pinyin_ids = input_ids.new_zeros(*input_ids.shape, PINYIN_LENGTH)
        assert isinstance(self.bert.embeddings, FusionEmbeddings)
        return super().forward(
            inputs_embeds=self.bert.embeddings.fuse_embeddings(input_ids, pinyin_ids),
            attention_mask=attention_mask,
            token_type_ids=token_type_ids,
            **options,
        )


AutoModelForQuestionAnswering.register(ChineseBertConfig, ChineseBertForQuestionAnswering)
