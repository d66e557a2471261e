"""Reader-specific settings, with tuned defaults. See docs/readers.md."""

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from mrc_cli.settings import (
    EncoderSettings,
    Fraction,
    Needs,
    NonNegativeInt,
    PositiveFloat,
    PositiveFraction,
    PositiveInt,
    Precision,
    ProperFraction,
    QuestionSettings,
    Settings,
)

PositiveEvenInt = Annotated[int, Meta(ge=2, multiple_of=2)]

RANDOM_VECTORS = "random"  # the value of `vectors` that selects random initialisation
NO_LANGUAGE_MODEL = "off"  # the value of `language_model` that selects the published network


def _check_heads(width: int, heads: int) -> None:
    if width % heads:
        raise ValueError(f"width={width} must be a multiple of heads={heads}")


class HeadSettings(EncoderSettings, kw_only=True, frozen=True):
    width: PositiveEvenInt = 128
    pointer_loss: bool = True


class AtSettings(HeadSettings, kw_only=True, frozen=True):
    kernel_size: PositiveInt = 7
    convolutions: PositiveInt = 4
    heads: PositiveInt = 8
    # Not in the paper, but a short run does not converge without them.
    final_norm: bool = True
    attention_residual: bool = True

    def __post_init__(self) -> None:
        _check_heads(self.width, self.heads)


class AtCrfSettings(AtSettings, kw_only=True, frozen=True):
    bio_transitions: bool = True
    decode: Literal["joint"] = "joint"  # a CRF has no independent start and end scores


class BertHybridSettings(HeadSettings, kw_only=True, frozen=True):
    hybrid_attention: bool = True
    fusion: bool = True

    @property
    def needs(self) -> Needs:
        return Needs.ENCODER | Needs.TRAINED_LENGTHS if self.hybrid_attention else Needs.ENCODER


class WordSettings(QuestionSettings, kw_only=True, frozen=True):
    """The settings of a reader whose inputs are word vectors. Plug-ins can subclass it.

    Attributes:
        vectors: A word-vector text file, "random", or None for the encoder's embeddings.
        vector_width: The dimension of the word vectors. A vector file overrides it.
        width: The hidden size of the network.
        match_features: Whether each word has features that mark matches with the other text.
    """

    default_epochs: ClassVar[int] = 8

    vectors: str | None = None
    vector_width: PositiveInt = 128
    width: PositiveEvenInt = 128
    match_features: bool = True

    learning_rate: PositiveFraction = 3e-3
    max_gradient_norm: PositiveFloat = 5.0
    negative_share: ProperFraction = 0.1
    decay_share: Fraction = 0.6
    precision: Precision | None = "float32"
    tokens_per_pass: PositiveInt | None = 8192

    @property
    def needs(self) -> Needs:
        return Needs.VECTORS


class BidafCnnSettings(WordSettings, kw_only=True, frozen=True):
    convolutions: PositiveInt = 6
    filters: PositiveInt = 20


class DrqaSettings(WordSettings, kw_only=True, frozen=True):
    layers: PositiveInt = 3
    term_frequency: bool = True
    parts_of_speech: bool = False

    @property
    def needs(self) -> Needs:
        return Needs.VECTORS | Needs.TAGS if self.parts_of_speech else Needs.VECTORS


class QanetSettings(WordSettings, kw_only=True, frozen=True):
    width: PositiveEvenInt = 64
    heads: PositiveInt = 2
    blocks: PositiveInt = 2
    final_norm: bool = True

    def __post_init__(self) -> None:
        _check_heads(self.width, self.heads)


class FusionSettings(WordSettings, kw_only=True, frozen=True):
    bert_features: bool = True
    encoder_layers: NonNegativeInt = 6
    word_attention: bool = True
    layers: PositiveInt = 3
    aggregation: bool = True
    self_attention: bool = True
    binary_output: bool = True

    precision: Precision | None = None

    @property
    def needs(self) -> Needs:
        return Needs.VECTORS | Needs.ENCODER if self.bert_features else Needs.VECTORS


class GapSettings(Settings, kw_only=True, frozen=True):
    default_epochs: ClassVar[int] = 8

    width: PositiveEvenInt = 128
    learning_rate: PositiveFraction = 3e-3
    max_gradient_norm: PositiveFloat = 5.0
    precision: Precision | None = "float32"
    tokens_per_pass: PositiveInt | None = 8192


class MemnetSettings(GapSettings, kw_only=True, frozen=True):
    vectors: str | None = None
    vector_width: PositiveInt = 128
    hops: Annotated[int, Meta(ge=1, le=6)] = 4
    gap_context: bool = True
    candidates: Literal["lstm", "mean", "head"] = "lstm"
    dropout: ProperFraction = 0.3
    # Training replaces None with `encoder`, if that is a BERT with a masked-language head.
    language_model: str | None = None
    max_correction: PositiveFloat = 1.0

    @property
    def needs(self) -> Needs:
        return Needs.VECTORS


VectorSettings = WordSettings | MemnetSettings


def get_language_model(settings: Settings) -> str | None:
    """Return the checkpoint whose masked-language scores the network corrects, if any."""
    checkpoint = settings.language_model if isinstance(settings, MemnetSettings) else None
    return None if checkpoint == NO_LANGUAGE_MODEL else checkpoint
