"""The setting values that each reader's paper gives. docs/readers.md lists the departures."""

from typing import Any


def _disable_settings(*names: str) -> dict[str, bool]:
    return dict.fromkeys(names, False)


_PAPER_DEFAULTS = {
    "batch_size": 32,
    "weight_decay": 0.0,
    "negative_share": 0.0,
    "near_miss_share": 0.0,
    "precision": "float32",
}
_FINE_TUNING = _PAPER_DEFAULTS | {"epochs": 3, "learning_rate": 3e-5, "head_learning_rate": 3e-5}
# BERT is this paper's baseline.
_AT_CRF = _FINE_TUNING | {"dropout": 0.01, "max_answer": 50, "window": 512}
_AT = _AT_CRF | _disable_settings("final_norm", "attention_residual", "pointer_loss")
# The paper's Table 2.
_BERT_HYBRID = _PAPER_DEFAULTS | {
    "window": 512,
    "learning_rate": 5e-5,
    "head_learning_rate": 5e-5,
    "batch_size": 8,
    "epochs": 4,
    "warmup_fraction": 0.1,
}
_WORD_VECTOR_DEFAULTS = _PAPER_DEFAULTS | {
    "learning_rate": 1e-3,
    "vector_width": 300,
    "match_features": False,
}
_GRU_CNN = _WORD_VECTOR_DEFAULTS | {"window": 330, "max_question": 30, "max_answer": 15}
_STEPWISE_DECAY = _GRU_CNN | {"warmup_fraction": 0.0, "decay_share": 0.0}
_VINEWSQA = _WORD_VECTOR_DEFAULTS | {"epochs": 40}
_VINEWSQA_ENCODER = _FINE_TUNING | {"window": 512, "max_question": 50, "max_answer": 200}

PAPER_RECIPES: dict[str, dict[str, Any]] = {
    "bert": _AT_CRF,
    "at-crf": _AT | _disable_settings("bio_transitions"),
    "at": _AT,
    "bert-hybrid": _BERT_HYBRID | {"width": 768, "pointer_loss": False},
    "match-lstm": _WORD_VECTOR_DEFAULTS | {"width": 300, "batch_size": 30, "max_answer": 15},
    "bidaf": _STEPWISE_DECAY | {"rate_milestones": "4500:0.5,6000:0.2"},
    "bidaf-cnn": _STEPWISE_DECAY | {"rate_milestones": "2500:0.8,11000:0.5,16000:0.2,18500:0.1"},
    "fusion": _GRU_CNN | {"encoder_layers": 0, "steps": 60_000, "score_every": 1000},
    "drqa": _VINEWSQA | {"width": 256, "dropout": 0.3, "term_frequency": False},
    "qanet": _VINEWSQA | {"width": 128, "heads": 8, "blocks": 7, "final_norm": False},
}

# Further recipes of a reader that is a baseline in several papers, by reader and recipe name.
BASELINE_RECIPES: dict[str, dict[str, dict[str, Any]]] = {
    "bert": {
        "paper-bert-hybrid": _BERT_HYBRID,
        "paper-vinewsqa": _VINEWSQA_ENCODER
        | {"encoder": "google-bert/bert-base-multilingual-cased"},
        "paper-vinewsqa-albert": _VINEWSQA_ENCODER
        | {"epochs": 5, "learning_rate": 2e-5, "head_learning_rate": 2e-5},
    }
}
