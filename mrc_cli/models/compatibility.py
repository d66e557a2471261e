"""Verify that a checkpoint gives the same logits for mrc's inputs as for its tokenizer's."""

from inspect import signature
from typing import Any, NoReturn

import torch

from mrc_cli.errors import MrcError
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import collate_windows

PROBE_PAIR = ("Who came?", "Ann, at 9.")  # a question and its context
_LOGIT_TOLERANCE = 1e-4


@torch.no_grad()
def verify_compatibility(
    encoder: PretrainedEncoder,
    tokenizer: SubwordTokenizer,
    reference: Any,
    cls_token_id: int | None,
    name: str,
) -> None:
    """Raise `MrcError` unless mrc's window for `PROBE_PAIR` gives the logits of transformers.

    Args:
        encoder: The checkpoint's model, in evaluation mode.
        tokenizer: The wrapper of the checkpoint's tokenizer.
        reference: The tensors that the checkpoint's tokenizer returns for `PROBE_PAIR`,
            including `token_type_ids`.
        cls_token_id: The token whose logits score "no answer", if the tokenizer has one.
        name: The checkpoint's name, for the message.
    """

    def reject_checkpoint(reason: str) -> NoReturn:
        raise MrcError(
            f"{name} ('{encoder.config.model_type}') is not supported: {reason}. "
            "Use a checkpoint with the input layout of BERT or RoBERTa."
        )

    window = tokenizer.build_inputs(*(tokenizer.encode(text).ids for text in PROBE_PAIR))
    expected_ids = reference["input_ids"][0].tolist()
    if cls_token_id in expected_ids and (index := expected_ids.index(cls_token_id)):
        reject_checkpoint(
            f"its classification token is at index {index} of {len(expected_ids)}, and mrc reads "
            "the no-answer score at index 0"
        )
    if window["ids"].tolist() != expected_ids:
        actual, expected = (
            " ".join(str(tokenizer.tokenizer.id_to_token(token_id)) for token_id in ids)
            for ids in (window["ids"].tolist(), expected_ids)
        )
        reject_checkpoint(f"its tokenizer produces '{expected}' where mrc produces '{actual}'")

    segment_ids = reference["token_type_ids"]
    parameters = signature(encoder.model.forward).parameters
    inputs = {key: tensor for key, tensor in reference.items() if key in parameters}
    # Any tokenizer labels a pair 0 and 1. A model uses that if it has segment embeddings, or if its
    # tokenizer defines a further id, as for Funnel's relative segment attention.
    if getattr(encoder.config, "type_vocab_size", 0) <= 1 and segment_ids.max() <= 1:
        inputs.pop("token_type_ids", None)
    output, encoded = encoder.model(**inputs, return_dict=True), encoder(collate_windows([window]))
    if not torch.allclose(
        torch.cat([encoded.start, encoded.end]),
        torch.cat([output.start_logits, output.end_logits]),
        rtol=_LOGIT_TOLERANCE,
        atol=_LOGIT_TOLERANCE,
        equal_nan=True,
    ):
        extra_inputs = {
            key: tensor[0].tolist()
            for key, tensor in inputs.items()
            if key not in ("input_ids", "attention_mask")
        }
        reject_checkpoint(
            "mrc's logits differ from those of transformers, whose inputs besides the token ids "
            f"are {extra_inputs}"
        )
