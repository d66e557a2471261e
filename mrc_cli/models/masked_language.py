"""`zp-mlm`: BERT's masked-language head as a scorer of candidate antecedents."""

from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForMaskedLM

from mrc_cli.errors import MrcError
from mrc_cli.features.cloze_windows import PREFIX_BLOCK, PREFIX_END_BLOCK
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.models.layers.masking import gather_states
from mrc_cli.models.loading import load_checkpoint
from mrc_cli.models.network import Batch, Network, SpanScores

_NULL_SCORE = -1e4  # it abstains only if there are no candidates
_ATTENTION_PENALTY = -1e4


class MaskedLanguageScorer(Network):
    """Scores a candidate by weighted log-probabilities of masked tokens. See `ClozeFeaturiser`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def score(self, batch: Batch) -> SpanScores:
        ids, blocks = batch["ids"], batch["blocks"]
        query, key = blocks[:, :, None], blocks[:, None, :]
        query = torch.where(query == PREFIX_BLOCK, PREFIX_END_BLOCK, query)
        is_visible = (key == query) | (key == PREFIX_BLOCK)  # padding is in block 0
        mask = (~is_visible).unsqueeze(1) * _ATTENTION_PENALTY  # (batch, 1, tokens, tokens)
        embeddings = self.model.bert.embeddings(
            input_ids=ids, token_type_ids=torch.zeros_like(ids), position_ids=batch["positions"]
        )
        states = self.model.bert.encoder(embeddings, attention_mask=mask)[0]

        # The output layer is as large as two transformer layers, so it runs only where needed.
        logits = self.model.cls(gather_states(states, batch["masked_positions"])).float()
        log_probabilities = logits.log_softmax(-1).gather(-1, batch["target_ids"].unsqueeze(-1))
        weights = batch["target_weights"]  # (batch, candidates, targets)
        terms = log_probabilities.squeeze(-1).gather(1, batch["target_indexes"].flatten(1))
        scores = (terms.reshape_as(weights) * weights).sum(-1) + batch["priors"]
        zeros = torch.zeros_like(scores)
        return SpanScores(scores + zeros, zeros, scores, zeros[:, 0] + _NULL_SCORE)


def load_scorer(directory: Path, name: str) -> tuple[MaskedLanguageScorer, SubwordTokenizer]:
    """Load a BERT checkpoint with its masked-language head.

    Raises:
        MrcError: The checkpoint is unusable, is not a BERT, or has no such head.
    """
    encoder, tokenizer = load_checkpoint(directory, name)
    if (model_type := encoder.config.model_type) != "bert":
        raise MrcError(f"{name} is a '{model_type}' model. Pass a BERT as the language model.")
    model, loading_info = AutoModelForMaskedLM.from_pretrained(
        directory,
        config=encoder.config,
        attn_implementation="eager",
        dtype=torch.float32,
        weights_only=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if loading_info["missing_keys"]:
        raise MrcError(f"{name} has no masked-language head. Pass a pre-trained BERT checkpoint.")
    return MaskedLanguageScorer(model).eval(), tokenizer
