"""BERT's encoder and span head for prediction, without transformers, which is slow to import.

It also has fewer kernels per layer than transformers' model, and never waits for the device.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, gelu, layer_norm, linear, scaled_dot_product_attention

from mrc_cli.models.layers.pointer import PointerNetwork, Pointers
from mrc_cli.models.network import Batch

_MASK_ALIGNMENT = 16  # CUDA's attention kernel copies a mask whose row stride is not aligned
_MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
# The name of each module here, and in a layer of transformers' model.
_LAYER_MODULES = {
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "hidden": "intermediate.dense",
    "output": "output.dense",
    "output_norm": "output.LayerNorm",
}


class TransformerConfig(NamedTuple):
    layer_count: int
    head_count: int
    norm_epsilon: float
    padding_id: int | None  # RoBERTa numbers positions from this id + 1; BERT from 0


class TransformerEncoder(nn.Module):
    """Post-norm transformer layers and a span head, with the weights of `convert_model`."""

    def __init__(self, config: TransformerConfig, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.config = config
        for name, tensor in weights.items():
            self.register_parameter(name, nn.Parameter(tensor, requires_grad=False))

    def forward(self, batch: Batch) -> Tensor:
        """Compute start and end logits, shape `(batch, tokens, 2)`."""
        weights, config = dict(self.named_parameters()), self.config

        def project(states: Tensor, name: str) -> Tensor:
            return linear(states, weights[f"{name}_weight"], weights[f"{name}_bias"])

        def normalise(states: Tensor, name: str) -> Tensor:
            weight, bias = weights[f"{name}_weight"], weights[f"{name}_bias"]
            return layer_norm(states, weight.shape, weight, bias, config.norm_epsilon)

        states = normalise(self._embed_tokens(batch, weights), "embedding_norm")  # (batch, n, d)
        bias = _build_attention_bias(batch.get("ids_mask"), states.dtype)
        for index in range(config.layer_count):
            heads = torch.unflatten(project(states, f"{index}_qkv"), 2, (3, config.head_count, -1))
            query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()  # (batch, heads, n, size)
            attended = scaled_dot_product_attention(query, key, value, bias)
            attended = project(attended.transpose(1, 2).flatten(2), f"{index}_attention_output")
            states = normalise(attended.add_(states), f"{index}_attention_norm")
            output = project(gelu(project(states, f"{index}_hidden")), f"{index}_output")
            states = normalise(output.add_(states), f"{index}_output_norm")
        return project(states, "head").float()

    def _embed_tokens(self, batch: Batch, weights: Mapping[str, Tensor]) -> Tensor:
        ids, padding_id, types = batch["ids"], self.config.padding_id, weights["types"]
        if padding_id is None:
            positions = weights["positions"][: ids.size(1)]
        else:
            is_token = ids != padding_id
            positions = embedding(is_token.cumsum(1) * is_token + padding_id, weights["positions"])
        segments = embedding(batch["types"], types) if len(types) > 1 else types
        return embedding(ids, weights["words"]).add_(segments).add_(positions)


class TransformerReader(PointerNetwork):
    """The equivalent of the `bert` reader, for prediction only."""

    def __init__(self, config: TransformerConfig, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.encoder = TransformerEncoder(config, weights)

    def point(self, batch: Batch) -> Pointers:
        start, end = self.encoder(batch).unbind(2)
        return Pointers.of_window(start, end, batch)


def convert_model(model: Any) -> tuple[TransformerConfig, dict[str, Tensor]] | None:
    """Convert a question-answering model of transformers; None if its architecture differs."""
    config = model.config
    if config.model_type not in _MODEL_TYPES or config.hidden_act != "gelu":
        return None
    embeddings, layers = model.base_model.embeddings, model.base_model.encoder.layer
    weights = {
        "words": embeddings.word_embeddings.weight,
        "positions": embeddings.position_embeddings.weight,
        "types": embeddings.token_type_embeddings.weight,
    }
    modules = {"embedding_norm": [embeddings.LayerNorm], "head": [model.qa_outputs]}
    for index, layer in enumerate(layers):
        attention = layer.attention.self
        modules[f"{index}_qkv"] = [attention.query, attention.key, attention.value]
        for name, path in _LAYER_MODULES.items():
            modules[f"{index}_{name}"] = [layer.get_submodule(path)]
    for name, parts in modules.items():
        weights[f"{name}_weight"] = torch.cat([part.weight for part in parts])
        weights[f"{name}_bias"] = torch.cat([part.bias for part in parts])
    padding_id = None if config.model_type == "bert" else config.pad_token_id
    return (
        TransformerConfig(
            len(layers), config.num_attention_heads, config.layer_norm_eps, padding_id
        ),
        {name: tensor.detach().contiguous() for name, tensor in weights.items()},
    )


def _build_attention_bias(mask: Tensor | None, dtype: torch.dtype) -> Tensor | None:
    """Convert a `(batch, n)` padding mask to an additive one, shape `(batch, 1, 1, n)`."""
    if mask is None:
        return None
    batch_size, length = mask.shape
    stride = length + -length % _MASK_ALIGNMENT
    bias = torch.zeros(batch_size, 1, 1, stride, dtype=dtype, device=mask.device)[..., :length]
    return bias.masked_fill_(~mask[:, None, None], -torch.inf)
