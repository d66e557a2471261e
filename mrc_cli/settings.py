"""The training settings, which are the keys of --set. See docs/training.md."""

from collections.abc import Mapping
from enum import Flag, auto
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

from mrc_cli.errors import UsageError, create_unknown_name_error

PositiveInt = Annotated[int, Meta(ge=1)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
ProperFraction = Annotated[float, Meta(ge=0, lt=1)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
PositiveFraction = Annotated[float, Meta(gt=0, le=1)]
PositiveFloat = Annotated[float, Meta(gt=0, le=1e6)]
Precision = Literal["float32", "bf16"]

# Derived from the seeded training split or from the time budget, unless the user sets them.
DERIVED_SETTINGS = frozenset(
    {
        *("window", "overlap", "crop", "max_question", "max_answer", "epochs"),
        *("steps", "warmup_steps", "decay_from", "stop_at"),
        *("score_every", "held_out_sample", "dev_sample", "threshold_sample"),
    }
)


class Needs(Flag):
    """The components and constraints that a network requires."""

    ENCODER = auto()  # a pretrained encoder and its subword tokenizer
    VECTORS = auto()  # word vectors and a word tokenizer
    TAGS = auto()  # part-of-speech tags
    TRAINED_LENGTHS = auto()  # no window longer than the longest training input


class Settings(msgspec.Struct, kw_only=True, frozen=True):
    """The settings that all readers have. The defaults are the `full` recipe.

    Instances, including those of subclasses, are immutable: use `msgspec.structs.replace` for a
    modified copy. Training derives a value for each name in `DERIVED_SETTINGS` that is None.
    """

    default_epochs: ClassVar[int] = 3

    encoder: str | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    train_size: PositiveInt | None = None

    batch_size: PositiveInt = 32
    learning_rate: PositiveFraction = 3e-5
    weight_decay: ProperFraction = 0.01
    dropout: ProperFraction = 0.1
    max_gradient_norm: PositiveFloat = 1.0
    precision: Precision | None = None
    tokens_per_pass: PositiveInt | None = None

    epochs: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    warmup_fraction: ProperFraction = 0.06
    decay_share: Fraction = 0.9
    rate_milestones: str | None = None  # see `parse_rate_milestones`
    steps: PositiveInt | None = None
    warmup_steps: NonNegativeInt | None = None
    decay_from: NonNegativeInt | None = None
    stop_at: PositiveInt | None = None

    held_out_share: Annotated[float, Meta(gt=0, le=0.5)] = 0.1
    held_out_sample: PositiveInt | None = None
    dev_sample: PositiveInt | None = None
    threshold_sample: PositiveInt | None = None
    score_every: PositiveInt | None = None
    keep: Literal["best", "last"] = "best"

    @property
    def needs(self) -> Needs:
        """The components that training must build for the network."""
        return Needs(0)


class QuestionSettings(Settings, kw_only=True, frozen=True):
    """The settings of a question-answering reader."""

    # Lengths, in tokens.
    window: Annotated[int, Meta(ge=16)] | None = None
    overlap: NonNegativeInt | None = None
    crop: Annotated[int, Meta(ge=16)] | None = None
    max_question: PositiveInt | None = None
    max_answer: PositiveInt | None = None
    decode: Literal["joint", "independent"] = "joint"

    short_crops: bool = False
    whole_window_share: ProperFraction = 0.1
    negative_share: ProperFraction = 0.25
    near_miss_share: Fraction = 0.5

    teacher: str | None = None
    teacher_share: Fraction = 0.7
    state_weight: Annotated[float, Meta(ge=0, le=1e6)] = 10.0


class EncoderSettings(QuestionSettings, kw_only=True, frozen=True):
    """The settings of a reader that fine-tunes its encoder, at `learning_rate`."""

    head_learning_rate: PositiveFraction = 1e-3
    frozen_share: ProperFraction = 0.0
    student_layers: PositiveInt | None = None
    student_width: PositiveFraction | None = None

    @property
    def needs(self) -> Needs:
        return Needs.ENCODER


def parse_rate_milestones(text: str | None) -> list[tuple[int, float]]:
    """Parse `STEP:FACTOR,...` into learning-rate factors, sorted by the step they start at."""
    error = UsageError(
        f"setting 'rate_milestones' cannot be {text!r}. Expected STEP:FACTOR pairs with a factor "
        "in (0, 1], such as 4500:0.5,6000:0.2"
    )
    try:
        pairs = [item.split(":") for item in text.split(",")] if text else []
        milestones = sorted((int(step), float(factor)) for step, factor in pairs)
    except ValueError:
        raise error from None
    if not all(step >= 0 and 0 < factor <= 1 for step, factor in milestones):
        raise error
    return milestones


def get_teacher(settings: Settings) -> str | None:
    return settings.teacher if isinstance(settings, QuestionSettings) else None


def is_initialised_from_teacher(settings: Settings) -> bool:
    return bool(settings.encoder) and settings.encoder == get_teacher(settings)


class Calibration(msgspec.Struct, frozen=True):
    """The logistic weights of `decoding.confidence`. The defaults are the identity mapping."""

    answerable: tuple[float, ...] = (0.0, 1.0, 0.0)
    span: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0)


def build_settings[S: Settings](settings_class: type[S], values: Mapping[str, Any]) -> S:
    """Validate names and types, and convert values that are strings, as --set provides them."""
    for name in values:
        if name not in settings_class.__struct_fields__:
            raise create_unknown_name_error("setting", name, settings_class.__struct_fields__)
    try:
        settings = msgspec.convert(dict(values), settings_class, strict=False)
    except msgspec.ValidationError as error:
        reason, _, name = str(error).partition(" - at `$.")
        name = name.rstrip("`")
        prefix = f"setting '{name}' cannot be {values.get(name)!r}. " if name else ""
        raise UsageError(prefix + reason) from error
    parse_rate_milestones(settings.rate_milestones)
    return settings
