"""The question-answering training data set."""

from collections.abc import Collection
from statistics import fmean

from mrc_cli.errors import MrcError
from mrc_cli.features.windows import QuestionFeaturiser, build_question_featuriser
from mrc_cli.models.loading import ModelComponents
from mrc_cli.records import Record
from mrc_cli.settings import EncoderSettings, QuestionSettings, Settings
from mrc_cli.training.derived_settings import resolve_lengths
from mrc_cli.training.examples import build_examples
from mrc_cli.training.recipes import apply_fast_recipe
from mrc_cli.training.samplers import CropSampler
from mrc_cli.training.window_sampler import WindowSampler

_MAX_POSITIONS_WITHOUT_ENCODER = 4096


class QuestionDataset:
    def __init__(self, records: list[Record], components: ModelComponents) -> None:
        self._tokenizer, self._encoder = components.tokenizer, components.encoder
        self._examples = build_examples(records, components.tokenizer)

    def adapt_fast_recipe(self, settings: Settings, overrides: Collection[str]) -> Settings:
        if not (isinstance(settings, EncoderSettings) and self._encoder):
            return settings
        length = fmean(len(example.question) + len(example.tokens) for example in self._examples)
        return apply_fast_recipe(settings, overrides, length, self._encoder.config.has_answer_head)

    def create_sampler(
        self, settings: Settings
    ) -> tuple[Settings, QuestionFeaturiser, CropSampler]:
        assert isinstance(settings, QuestionSettings)
        encoder = self._encoder
        max_positions = encoder.max_positions if encoder else _MAX_POSITIONS_WITHOUT_ENCODER
        settings = resolve_lengths(settings, self._examples, self._tokenizer, max_positions)
        featuriser = build_question_featuriser(self._tokenizer, settings)
        sampler_class = CropSampler if settings.negative_share else WindowSampler
        sampler = sampler_class(self._examples, featuriser, settings)
        if not sampler.has_answers:
            raise MrcError(f"no training answer fits in window={settings.window} tokens. Raise it.")
        return settings, featuriser, sampler
