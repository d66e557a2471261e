"""Initialisation of a student by pruning an encoder's layers and feed-forward units.

At equal latency, more layers with narrower feed-forward blocks preserve much more of the teacher's
accuracy than a few full-width layers do.
"""

import logging
from collections.abc import Collection
from contextlib import ExitStack
from math import ceil

import torch
from torch import Tensor, nn

from mrc_cli.errors import UsageError
from mrc_cli.features.sample_windows import build_typical_windows
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig, compute_max_question
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Batch, collate_windows
from mrc_cli.settings import EncoderSettings, is_initialised_from_teacher

_DEFAULT_LAYER_FRACTION, _DEFAULT_UNIT_FRACTION = 1 / 2, 1 / 3
_FEED_FORWARD_SIZE_FIELDS = ("intermediate_size", "hidden_dim")  # BERT variants; DistilBERT
_SAMPLE_WINDOW = 256

log = logging.getLogger(__name__)


def initialise_student(
    encoder: PretrainedEncoder,
    tokenizer: SubwordTokenizer,
    settings: EncoderSettings,
    languages: Collection[str],
) -> None:
    """Prune `encoder` in place. By default, only an encoder taken from the teacher is pruned."""
    depth, is_teacher = encoder.layer_count, is_initialised_from_teacher(settings)
    default_layer_count = ceil(depth * _DEFAULT_LAYER_FRACTION) if is_teacher else depth
    layer_count = settings.student_layers or default_layer_count
    unit_fraction = settings.student_width or (_DEFAULT_UNIT_FRACTION if is_teacher else 1)
    if layer_count > depth:
        raise UsageError(f"student_layers={layer_count} is more than the encoder's {depth} layers")
    if unit_fraction < 1:
        length = min(_SAMPLE_WINDOW, encoder.max_positions)
        config = WindowConfig(length, 0, compute_max_question(length), None)
        windows = build_typical_windows(QuestionFeaturiser(tokenizer, config), languages)
        _prune_units(encoder, unit_fraction, [collate_windows([window]) for window in windows])
    if layer_count < depth:
        encoder.keep_layers([index * depth // layer_count for index in range(layer_count)])
        log.info("the student is initialised from %s of %s encoder layers", layer_count, depth)


@torch.no_grad()
def _prune_units(encoder: PretrainedEncoder, fraction: float, batches: list[Batch]) -> None:
    """Keep the feed-forward units with most effect on the output; fold the rest into the bias."""
    field = next((name for name in _FEED_FORWARD_SIZE_FIELDS if hasattr(encoder.config, name)), "")
    size = getattr(encoder.config, field, None)
    layers = [layer for layer in encoder.modules() if isinstance(layer, nn.Linear)]
    up_projections = [layer for layer in layers if layer.out_features == size]
    down_projections = [layer for layer in layers if layer.in_features == size]
    is_paired = len(up_projections) == len(down_projections) > 0
    has_biases = all(layer.bias is not None for layer in layers)
    if not (size and is_paired and has_biases and size > encoder.width):
        log.info("this encoder's feed-forward layers cannot be pruned, and keep their width")
        return
    unit_count = ceil(size * fraction)
    layer_inputs = _collect_inputs(encoder, down_projections, batches)
    for up, down, activations in zip(up_projections, down_projections, layer_inputs, strict=True):
        importance = activations.std(0) * down.weight.norm(dim=0)
        order = importance.argsort(descending=True, stable=True)
        retained, pruned = order[:unit_count], order[unit_count:]
        down.bias.data += down.weight[:, pruned] @ activations.mean(0)[pruned]
        up.weight.data, up.bias.data = up.weight[retained], up.bias[retained]
        down.weight.data = down.weight[:, retained].contiguous()
        up.out_features = down.in_features = unit_count
    setattr(encoder.config, field, unit_count)


def _collect_inputs(
    encoder: PretrainedEncoder, layers: list[nn.Linear], batches: list[Batch]
) -> list[Tensor]:
    """Return each layer's inputs on `batches`, shape `(tokens, units)`."""
    inputs_by_layer: dict[nn.Module, list[Tensor]] = {layer: [] for layer in layers}

    def store_input(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        inputs_by_layer[layer].append(inputs[0][0])

    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(store_input))
        for batch in batches:
            encoder.eval()(batch)
    return [torch.cat(inputs) for inputs in inputs_by_layer.values()]
