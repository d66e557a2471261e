"""A Hugging Face encoder and its span head, as a layer."""

from collections.abc import Collection
from typing import Any, NamedTuple

from torch import Tensor, nn

from mrc_cli.models.network import Batch

CHINESE_BERT_TYPE = "chinese-bert"  # the `model_type` in a run; the published one is "bert"
_DEFAULT_MAX_POSITIONS = 512
_MAX_MONOLINGUAL_VOCABULARY_SIZE = 100_000  # multilingual BERT has 119,547


class EncoderOutput(NamedTuple):
    states: Tensor  # (batch, tokens, width)
    start: Tensor  # (batch, tokens)
    end: Tensor  # (batch, tokens)


class PretrainedEncoder(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.config = model.config
        self.width: int = model.config.hidden_size
        self.has_pinyin = model.config.model_type == CHINESE_BERT_TYPE

    def forward(self, batch: Batch) -> EncoderOutput:
        inputs = {"input_ids": batch["ids"], "attention_mask": batch.get("ids_mask")}
        if getattr(self.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = batch["types"]
        if self.has_pinyin:
            inputs["pinyin_ids"] = batch["pinyin"]
        output = self.model(**inputs, output_hidden_states=True, return_dict=True)
        start, end = output.start_logits.float(), output.end_logits.float()
        layers = output.get("hidden_states") or output.decoder_hidden_states  # as in BART
        return EncoderOutput(layers[-1].float(), start, end)

    @property
    def max_positions(self) -> int:
        """The maximum window length, in tokens."""
        embeddings = getattr(self.model.base_model, "embeddings", None)
        # RoBERTa-style models number their positions from the padding id + 1.
        padding_index = getattr(
            getattr(embeddings, "position_embeddings", None), "padding_idx", None
        )
        reserved = 0 if padding_index is None else padding_index + 1
        table_size = getattr(self.config, "max_position_embeddings", -1)
        return table_size - reserved if table_size > 0 else _DEFAULT_MAX_POSITIONS

    @property
    def is_multilingual(self) -> bool:
        return int(self.config.vocab_size) > _MAX_MONOLINGUAL_VOCABULARY_SIZE

    def list_pretrained_parameters(self) -> list[nn.Parameter]:
        """List the parameters, excluding a randomly initialised span head."""
        has_head = getattr(self.config, "has_answer_head", True)
        return list((self.model if has_head else self.model.base_model).parameters())

    def use_eager_attention(self) -> None:
        self.model.set_attn_implementation("eager")

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def freeze_layers(self, fraction: float) -> None:
        """Freeze the embeddings and the lowest `fraction` of the layers; 0 freezes nothing."""
        self.requires_grad_(True)
        if not fraction:
            return
        base = self.model.base_model
        getattr(base, "embeddings", base.get_input_embeddings()).requires_grad_(False)
        self._get_layers()[: round(fraction * self.layer_count)].requires_grad_(False)

    @property
    def frozen_layer_count(self) -> int:
        return sum(not next(layer.parameters()).requires_grad for layer in self._get_layers())

    @property
    def layer_count(self) -> int:
        return int(self.config.num_hidden_layers)

    def keep_layers(self, indexes: Collection[int]) -> None:
        layers = self._get_layers()
        for index in reversed(range(len(layers))):
            if index not in indexes:
                del layers[index]
        for name in ("layer_types", "attention_window"):  # per-layer lists in some architectures
            if isinstance(values := getattr(self.config, name, None), list):
                setattr(
                    self.config,
                    name,
                    [value for index, value in enumerate(values) if index in indexes],
                )
        self.config.num_hidden_layers = sum(index in indexes for index in range(self.layer_count))

    def _get_layers(self) -> nn.ModuleList:
        """Return the transformer layers; empty for ALBERT, which shares one across depths."""
        module_lists = (
            module
            for module in self.model.base_model.modules()
            if isinstance(module, nn.ModuleList)
        )
        return next(
            (layers for layers in module_lists if len(layers) == self.layer_count), nn.ModuleList()
        )
