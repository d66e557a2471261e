"""Batch samplers. A batch is a pure function of the seed and the step."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from random import Random
from typing import Any

from mrc_cli.features.subwords import TokenSequence
from mrc_cli.features.windows import InputArrays, QuestionFeaturiser
from mrc_cli.models.network import NO_ANSWER_INDEX
from mrc_cli.settings import QuestionSettings, Settings
from mrc_cli.training.examples import Example
from mrc_cli.training.hard_negatives import SentenceAugmenter

UNLABELLED_INDEX = -2  # the token label of a window that has only a teacher's soft labels

_MIN_CROP_TOKENS = 16  # of context
_MIN_NEGATIVE_FRACTION = 0.2  # of `negative_share`; added even if many questions are unanswerable
_MAX_ANSWERABLE_FRACTION = 0.95  # above it, no hard negatives are created
_OTHER_PASSAGE_PROBABILITY = 0.25
_BATCHES_PER_BUCKET = 20
_MAX_ATTEMPTS = 10


@dataclass(frozen=True)
class Crop:
    """The question of one example, with context tokens `start:end` of the same or another."""

    question_example: Example
    context_example: Example
    start: int
    end: int
    span: tuple[int, int] | None = None

    @property
    def token_count(self) -> int:
        return len(self.question_example.question) + self.end - self.start

    @property
    def tokens(self) -> TokenSequence:
        return self.context_example.tokens[self.start : self.end]


@dataclass(frozen=True)
class TrainingWindow:
    """Network inputs, labelled with the indexes of the answer's first and last tokens."""

    inputs: InputArrays
    first: int
    last: int
    crop: Crop | None = None  # for a teacher with a different tokenizer

    @property
    def token_count(self) -> int:
        return len(self.inputs["ids"])


class EpochSampler[Item: Crop | TrainingWindow](ABC):
    """Shuffles each epoch into batches, bucketed by length to minimise padding."""

    def __init__(self, epoch_size: int, settings: Settings) -> None:
        self._seed, self._batch_size = settings.seed, settings.batch_size
        self.steps_per_epoch = ceil(epoch_size / self._batch_size)
        self._get_batches = lru_cache(maxsize=1)(self._create_batches)

    @abstractmethod
    def __getitem__(self, step: int) -> list[TrainingWindow]:
        """Return the batch for `step`."""

    @abstractmethod
    def sample_epoch(self, random: Random) -> list[Item]:
        """Return a new list of `epoch_size` items."""

    @abstractmethod
    def format_summary(self) -> str:
        """Describe the inputs, for the log."""

    def get_items(self, step: int) -> list[Item]:
        epoch, index = divmod(step, self.steps_per_epoch)
        return self._get_batches(epoch)[index]

    def compute_tokens_per_step(self) -> float:
        token_count = sum(item.token_count for batch in self._get_batches(0) for item in batch)
        return token_count / self.steps_per_epoch

    def _create_batches(self, epoch: int) -> list[list[Item]]:
        random, size = Random(f"{self._seed}/{epoch}"), self._batch_size
        items, bucket_size = self.sample_epoch(random), size * _BATCHES_PER_BUCKET
        random.shuffle(items)
        batches: list[list[Item]] = []
        for start in range(0, len(items), bucket_size):
            bucket = sorted(items[start : start + bucket_size], key=lambda item: item.token_count)
            batches += [bucket[index : index + size] for index in range(0, len(bucket), size)]
        random.shuffle(batches)
        return batches


type BatchSampler = EpochSampler[Any]


class CropSampler(EpochSampler[Crop]):
    """Samples one random crop per example and epoch, plus negative crops without the answer."""

    def __init__(
        self, examples: list[Example], featuriser: QuestionFeaturiser, settings: QuestionSettings
    ) -> None:
        self._featuriser, self._settings = featuriser, settings
        window = featuriser.window_config.window
        self._unlabelled = [example for example in examples if not example.is_labelled]
        self._labelled = [
            example
            for example in examples
            if example.is_labelled and example.answer_length <= self._get_capacity(example, window)
        ]
        self._answerable = [example for example in self._labelled if example.span]
        count, fraction = len(self._labelled), settings.negative_share
        self._skipped_count = len(examples) - count - len(self._unlabelled)
        deficit = (fraction * count - (count - len(self._answerable))) / (1 - fraction)
        negative_count = ceil(max(deficit, _MIN_NEGATIVE_FRACTION * fraction * count))
        self._negative_count = negative_count if self._answerable else 0
        # Hard negatives matter only if the data has a substantial fraction of unanswerable ones.
        self._augmenters: dict[int, SentenceAugmenter] = {}
        if settings.near_miss_share and len(self._answerable) <= _MAX_ANSWERABLE_FRACTION * count:
            self._augmenters = {
                index: SentenceAugmenter(example, *example.span)
                for index, example in enumerate(self._labelled)
                if example.span
            }
        candidates = (augmenter.create_hard_negative() for augmenter in self._augmenters.values())
        self._hard_negatives = list(filter(None, candidates))
        self._hard_negative_count = round(settings.near_miss_share * len(self._hard_negatives))
        added_count = self._negative_count + self._hard_negative_count
        super().__init__(count + len(self._unlabelled) + added_count, settings)

    @property
    def has_answers(self) -> bool:
        return bool(self._answerable or self._unlabelled)

    def __getitem__(self, step: int) -> list[TrainingWindow]:
        return [self._build_window(crop) for crop in self.get_items(step)]

    def format_summary(self) -> str:
        settings, count = self._settings, self._skipped_count
        skipped = f" ({count} longer than a window are skipped)" if count else ""
        return (
            f"{settings.crop}-token crops; windows of {settings.window} tokens that overlap by "
            f"{settings.overlap}, answers of up to {settings.max_answer}{skipped}"
        )

    def sample_epoch(self, random: Random) -> list[Crop]:
        examples = list(self._labelled)
        for index, augmenter in self._augmenters.items():
            examples[index] = augmenter.sample_positive(random, self._settings.near_miss_share / 2)
        examples += random.sample(self._hard_negatives, self._hard_negative_count)
        crops = [self._sample_crop(example, random) for example in examples + self._unlabelled]
        return crops + [self._sample_negative(random) for _ in range(self._negative_count)]

    def _get_capacity(self, example: Example, input_length: int) -> int:
        return self._featuriser.count_context_capacity(example.question, input_length)

    def _sample_crop_size(self, example: Example, random: Random) -> int:
        """Sample a context length, which is sometimes a full window, as in prediction.

        It always is for an unlabelled example, because a short crop seldom contains its answer.
        """
        window = self._featuriser.window_config.window
        is_full = random.random() < self._settings.whole_window_share or not example.is_labelled
        capacity = self._get_capacity(example, window if is_full else self._settings.crop or window)
        return min(max(capacity, _MIN_CROP_TOKENS), self._get_capacity(example, window))

    def _sample_crop(self, example: Example, random: Random) -> Crop:
        length, span, preferred = len(example.tokens), example.span, example.preferred_span
        size = min(self._sample_crop_size(example, random), length)
        # Negative crops are often short. Shorten some positives, so that length is not a cue.
        if span and random.random() < self._negative_count / len(self._answerable) / 2:
            size = random.randint(min(size, 2 * _MIN_CROP_TOKENS), size)
        size = max(size, example.answer_length)
        required = preferred if preferred and preferred[1] - preferred[0] < size else span
        low, high = (max(0, required[1] + 1 - size), required[0]) if required else (0, length)
        start = random.randint(low, min(high, length - size))
        crop_span = span and (span[0] - start, span[1] - start)
        return Crop(example, example, start, start + size, crop_span)

    def _sample_negative(self, random: Random) -> Crop:
        """Pair a question with text without its answer, from the same passage or another."""
        for _ in range(_MAX_ATTEMPTS):
            example = context = random.choice(self._answerable)
            first, last = example.span or (0, 0)
            ranges = [(0, first), (last + 1, len(example.tokens))]
            ranges = [(low, high) for low, high in ranges if high - low >= _MIN_CROP_TOKENS]
            if not ranges or random.random() < _OTHER_PASSAGE_PROBABILITY:
                context = random.choice(self._labelled)
                if context.text == example.text:
                    continue
                ranges = [(0, len(context.tokens))]
            ((low, high),) = random.choices(ranges, [high - low for low, high in ranges])
            size = min(self._sample_crop_size(example, random), high - low)
            start, tokens = random.randint(low, high - size), context.tokens
            text = context.text[tokens.starts[start] : tokens.ends[start + size - 1]]
            if not any(answer in text for answer in example.answers):
                return Crop(example, context, start, start + size)
        return self._sample_crop(example, random)  # a positive keeps the epoch size constant

    def _build_window(self, crop: Crop) -> TrainingWindow:
        featuriser, example = self._featuriser, crop.question_example
        question = example.question
        if len(question) > featuriser.window_config.max_question:
            question = featuriser.encode_question_ids(example.question_text)  # which truncates it
        window = featuriser.build_window(question, crop.tokens)
        null_index = NO_ANSWER_INDEX if example.is_labelled else UNLABELLED_INDEX
        return TrainingWindow(window.inputs, *(crop.span or (null_index, null_index)), crop)
