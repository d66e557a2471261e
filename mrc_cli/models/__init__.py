"""The reader registry. Networks are named as `module:attribute`, so listing them needs no torch."""

from dataclasses import dataclass, field
from typing import Any

from mrc_cli.models import settings as reader_settings
from mrc_cli.models.paper_recipes import PAPER_RECIPES
from mrc_cli.plugins import EntryPointGroup
from mrc_cli.registry import Lazy, Registry
from mrc_cli.settings import EncoderSettings, Settings
from mrc_cli.tasks import QUESTION_ANSWERING, ZERO_PRONOUN, Task


@dataclass(frozen=True)
class Model(Lazy):
    """A registry entry for a reader: its network factory, summary and settings.

    The first two arguments are those of `Lazy`: the factory as `module:attribute`, and a one-line
    summary for `mrc list`. The factory, usually a `Network` subclass, is called with the keyword
    argument `settings`, and with `encoder`, `vectors` or both as `settings.needs` specifies.

    Attributes:
        settings: The settings class. None marks a rule-based reader, which is not trained:
            `module:attribute` is then a function from a window's inputs to its `WindowScores`.
        paper: The setting values that `--recipe paper` applies.
        task: The task of the records that the reader accepts.
        checkpoint: The masked language model of a built-in reader that needs no training.
    """

    settings: type[Settings] | None = EncoderSettings
    paper: dict[str, Any] = field(default_factory=dict)
    task: Task = QUESTION_ANSWERING
    checkpoint: str | None = None


MODELS: Registry[Model] = Registry(
    "model",
    {
        "bert": Model(
            "mrc_cli.models.bert:Bert",
            "Any Hugging Face encoder with a span head",
            paper=PAPER_RECIPES["bert"],
        ),
        "at-crf": Model(
            "mrc_cli.models.at_crf:AtCrf",
            "AT-CRF Reader: convolutions, bidirectional and self-attention, BiLSTMs and a CRF",
            reader_settings.AtCrfSettings,
            PAPER_RECIPES["at-crf"],
        ),
        "at": Model(
            "mrc_cli.models.at_crf:At",
            "at-crf with a pointer output",
            reader_settings.AtSettings,
            PAPER_RECIPES["at"],
        ),
        "bert-hybrid": Model(
            "mrc_cli.models.bert_hybrid:build_bert_hybrid",
            "An encoder, Random and Dense Synthesizer attention, gates, BiGRUs and a BiLSTM",
            reader_settings.BertHybridSettings,
            PAPER_RECIPES["bert-hybrid"],
        ),
        "match-lstm": Model(
            "mrc_cli.models.match_lstm:MatchLstm",
            "Word vectors, a match-LSTM layer and a boundary answer pointer",
            reader_settings.WordSettings,
            PAPER_RECIPES["match-lstm"],
        ),
        "bidaf": Model(
            "mrc_cli.models.bidaf:Bidaf",
            "Word vectors, a BiGRU encoder, bidirectional attention and a modelling BiGRU",
            reader_settings.WordSettings,
            PAPER_RECIPES["bidaf"],
        ),
        "bidaf-cnn": Model(
            "mrc_cli.models.bidaf:BidafCnn",
            "bidaf with six stacked convolutions as its encoder",
            reader_settings.BidafCnnSettings,
            PAPER_RECIPES["bidaf-cnn"],
        ),
        "fusion": Model(
            "mrc_cli.models.fusion:Fusion",
            "Frozen BERT features, word vectors, and multi-level attention fusion",
            reader_settings.FusionSettings,
            PAPER_RECIPES["fusion"],
        ),
        "drqa": Model(
            "mrc_cli.models.drqa:Drqa",
            "DrQA: match features, aligned question embeddings, BiLSTMs and a bilinear output",
            reader_settings.DrqaSettings,
            PAPER_RECIPES["drqa"],
        ),
        "qanet": Model(
            "mrc_cli.models.qanet:Qanet",
            "QANet: blocks of convolutions and self-attention, with no recurrence",
            reader_settings.QanetSettings,
            PAPER_RECIPES["qanet"],
        ),
        "sliding-window": Model(
            "mrc_cli.models.rules:score_sliding_window",
            "Lexical baseline: frequency-weighted question overlap around a span; no training",
            None,
        ),
        "random": Model(
            "mrc_cli.models.rules:score_random_spans",
            "Random baseline: a random span, seeded by the input; no training",
            None,
        ),
        "zp-mlm": Model(
            "mrc_cli.models.masked_language:load_scorer",
            "Chinese zero pronouns: the candidate that BERT scores best in the gap; no training",
            None,
            task=ZERO_PRONOUN,
            checkpoint="google-bert/bert-base-chinese",
        ),
        "zp-memnet": Model(
            "mrc_cli.models.zero_pronoun:Memnet",
            "Chinese zero pronouns: a multi-hop memory network over candidate antecedents",
            reader_settings.MemnetSettings,
            {"language_model": reader_settings.NO_LANGUAGE_MODEL},
            task=ZERO_PRONOUN,
        ),
        "zp-pairs": Model(
            "mrc_cli.models.zero_pronoun:Pairs",
            "Chinese zero pronouns: a mention-pair classifier on distance, order and position",
            reader_settings.GapSettings,
            task=ZERO_PRONOUN,
        ),
        "zp-nearest": Model(
            "mrc_cli.models.rules:score_nearest_candidate",
            "Chinese zero pronouns: the candidate nearest the gap; no training",
            None,
            task=ZERO_PRONOUN,
        ),
        "zp-first": Model(
            "mrc_cli.models.rules:score_first_candidate",
            "Chinese zero pronouns: the first candidate; no training",
            None,
            task=ZERO_PRONOUN,
        ),
    },
    EntryPointGroup("mrc_cli.models", Model),
)
