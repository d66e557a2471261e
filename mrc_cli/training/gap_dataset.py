"""The zero-pronoun training data set: one window per record, without crops."""

import logging
from collections.abc import Collection
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np
import orjson
from msgspec.structs import replace

from mrc_cli import runs
from mrc_cli.errors import MrcError, RecordError
from mrc_cli.features.windows import Featuriser, Window
from mrc_cli.inference.gap_scoring import ScoredGapFeaturiser
from mrc_cli.metrics.zp import is_hit
from mrc_cli.models import hub
from mrc_cli.models.featurisers import build_featuriser, load_settings
from mrc_cli.models.loading import ModelComponents
from mrc_cli.models.network import NO_ANSWER_INDEX
from mrc_cli.models.settings import NO_LANGUAGE_MODEL, MemnetSettings, get_language_model
from mrc_cli.records import Record, is_unanswerable
from mrc_cli.settings import Settings
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.training.samplers import EpochSampler, TrainingWindow

_PRETRAINING_CLASSES = frozenset({"BertForMaskedLM", "BertForPreTraining"})

log = logging.getLogger(__name__)


class _GapExample(NamedTuple):
    record: Record
    window: Window
    labelled: TrainingWindow  # shares its `inputs` with `window`


class GapSampler(EpochSampler[TrainingWindow]):
    def __init__(
        self, examples: list[_GapExample], featuriser: Featuriser, settings: Settings
    ) -> None:
        super().__init__(len(examples), settings)
        self._windows, self._featuriser = [example.labelled for example in examples], featuriser
        self._sources = {id(labelled): (record, window) for record, window, labelled in examples}

    def __getitem__(self, step: int) -> list[TrainingWindow]:
        batch = self.get_items(step)
        # Scored on first use, so that a time limit is not spent on records that are never read.
        if isinstance(self._featuriser, ScoredGapFeaturiser):
            self._featuriser.add_scores([self._sources[id(window)] for window in batch])
        return batch

    def sample_epoch(self, random: Random) -> list[TrainingWindow]:
        return list(self._windows)

    def format_summary(self) -> str:
        mean_count = fmean(len(window.inputs["context_positions"]) for window in self._windows)
        return f"{mean_count:.1f} candidates per gap"


class GapDataset:
    def __init__(self, records: list[Record], components: ModelComponents) -> None:
        self._featuriser = build_featuriser(ZERO_PRONOUN, components.tokenizer, Settings())
        self._examples = list(filter(None, map(self._build_example, records)))
        if all(example.labelled.first == NO_ANSWER_INDEX for example in self._examples):
            raise MrcError("no training record has an answer among its candidates")
        if count := len(records) - len(self._examples):
            log.info("%s training records skipped: no candidate matches the answer", f"{count:,}")

    def _build_example(self, record: Record) -> _GapExample | None:
        try:
            window = next(self._featuriser.iter_record_windows(record), None)
        except RecordError as error:
            log.debug("training record %s skipped: %s", record.get("id"), error)
            return None
        if window is None:
            return None
        spans = zip(window.tokens.starts.tolist(), window.tokens.ends.tolist(), strict=True)
        context = record["context"]
        mask = np.array([is_hit(record, context[start:end], start) for start, end in spans])
        if not (mask.any() or is_unanswerable(record)):
            return None
        index = int(mask.argmax()) if mask.any() else NO_ANSWER_INDEX
        window.inputs["coreferent_mask"] = mask
        return _GapExample(record, window, TrainingWindow(window.inputs, index, index))

    def adapt_fast_recipe(self, settings: Settings, overrides: Collection[str]) -> Settings:
        return settings  # these networks are small, so `fast` equals `full`

    def create_sampler(self, settings: Settings) -> tuple[Settings, Featuriser, GapSampler]:
        if isinstance(settings, MemnetSettings):
            settings = replace(settings, language_model=_resolve_language_model(settings))
        featuriser = build_featuriser(ZERO_PRONOUN, self._featuriser.tokenizer, settings)
        return settings, featuriser, GapSampler(self._examples, featuriser, settings)


def _resolve_language_model(settings: MemnetSettings) -> str:
    """Return the stored value of `language_model`: a hub name, an absolute path, or `off`."""
    checkpoint = settings.language_model or _find_language_model(settings.encoder)
    if checkpoint is None or checkpoint == NO_LANGUAGE_MODEL:
        return NO_LANGUAGE_MODEL
    return checkpoint if hub.is_hub_name(checkpoint) else str(Path(checkpoint).resolve())


def _find_language_model(encoder: str | None) -> str | None:
    """Return `encoder` if it is a pre-trained BERT or, if it is a run, its language model."""
    if encoder is None:
        return None
    directory = hub.fetch_checkpoint(encoder)
    if runs.is_run(directory):
        return get_language_model(load_settings(runs.Run.open(directory).manifest))
    config = orjson.loads((directory / runs.ENCODER_CONFIG_FILE).read_bytes())
    return encoder if _PRETRAINING_CLASSES.intersection(config.get("architectures") or []) else None
