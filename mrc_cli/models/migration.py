"""Migrate the tensor names of run format 1 to the current ones."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from mrc_cli.models.settings import NO_LANGUAGE_MODEL, MemnetSettings
from mrc_cli.settings import Settings

_PACKAGE_PREFIX = "mrc_cli.models."

# For each class, the format 1 name of each attribute that format 2 renamed. Entries apply to
# subclasses too, and never to an attribute of the same name in another class.
FORMAT_1_ATTRIBUTES = {
    "layers.attention.Alignment": {"projection": "project"},
    "layers.attention.MultiHeadAttention": {
        "qkv_projection": "project",
        "output_projection": "merge",
    },
    "layers.attention.TwoWayAttention": {"similarity_weights": "weights"},
    "layers.crf.SpanCrf": {"emission_projection": "emit"},
    "layers.encoder_block.FeedForward": {"output": "out"},
    "layers.recurrent.Bidirectional": {"forward_rnn": "ahead", "backward_rnn": "back"},
    "at_crf._AtLayers": {"projection": "narrow", "encoder_block": "block"},
    "bert_hybrid.Synthesizers": {"random_scores": "random", "dense_scorer": "dense"},
    "bidaf.Bidaf": {"context_encoder": "coding"},
    "drqa.Drqa": {
        "paragraph_encoder": "paragraph",
        "question_encoder": "question",
        "question_attention": "importance",
    },
    "fusion.Fusion": {
        "projection": "narrow",
        "context_encoder": "coding",
        "level_gate": "fuse_levels",
        "self_attention_gate": "fuse_self",
    },
    "fusion.FusionGate": {"projection": "project"},
    "fusion.ProjectedAttention": {"projection": "narrow"},
    "match_lstm.BoundaryPointer": {
        "key_projection": "keys",
        "query_projection": "query",
        "score_projection": "score",
        "initial_state": "first_state",
    },
    "match_lstm.MatchLayer": {
        "context_projection": "from_word",
        "question_projection": "from_question",
        "state_projection": "from_state",
        "score_weight": "score",
    },
    "qanet.Highway": {"projection": "project"},
    "qanet.Qanet": {
        "embedding": "embed",
        "projection": "narrow",
        "start_output": "start",
        "end_output": "end",
    },
    "zero_pronoun.CandidateScorer": {
        "pair_projection": "of_pair",
        "feature_projection": "of_features",
        "output": "out",
    },
    "zero_pronoun.Memnet": {
        "gap_encoder": "centred",
        "gap_embedding": "any_gap",
        "candidate_encoder": "lstm",
        "memory_projection": "remember",
        "hop_projection": "carry",
    },
    "zero_pronoun.Pairs": {"classifier": "classify"},
}


def migrate_tensor_names(
    tensors: Mapping[str, Tensor], network: nn.Module, prefix: str = ""
) -> dict[str, Tensor]:
    """Rename the format 1 tensors of `network`, whose names start with `prefix`; keep the rest."""
    current_names = {
        prefix + _get_format_1_name(network, name): prefix + name for name in network.state_dict()
    }
    return {current_names.get(name, name): tensor for name, tensor in tensors.items()}


def _get_format_1_name(module: nn.Module, name: str) -> str:
    attribute, separator, remainder = name.partition(".")
    old_attribute = attribute
    for module_class in type(module).__mro__:
        if module_class.__module__.startswith(_PACKAGE_PREFIX):
            key = f"{module_class.__module__}.{module_class.__name__}".removeprefix(_PACKAGE_PREFIX)
            old_attribute = FORMAT_1_ATTRIBUTES.get(key, {}).get(attribute, old_attribute)
    # A state dict hook can add names that are not paths of submodules.
    if remainder and isinstance(child := getattr(module, attribute, None), nn.Module):
        remainder = _get_format_1_name(child, remainder)
    return old_attribute + separator + remainder


def migrate_settings(settings_class: type[Settings], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Add the settings that a run predates, with the values that reproduce its training."""
    is_memnet = issubclass(settings_class, MemnetSettings)
    return {**({"language_model": NO_LANGUAGE_MODEL} if is_memnet else {}), **stored}
