"""The sampler for `negative_share=0`, whose negatives are those of standard BERT fine-tuning."""

from collections.abc import Iterator
from math import ceil
from random import Random

from mrc_cli.features.windows import QuestionFeaturiser, compute_window_ranges
from mrc_cli.settings import QuestionSettings
from mrc_cli.training.examples import Example
from mrc_cli.training.samplers import Crop, CropSampler


class WindowSampler(CropSampler):
    """Adds to each epoch every prediction window that does not contain the whole answer.

    Prediction compares the windows of a long passage, so a reader that was trained only on windows
    with an answer would select spans in the others.
    """

    def __init__(
        self, examples: list[Example], featuriser: QuestionFeaturiser, settings: QuestionSettings
    ) -> None:
        super().__init__(examples, featuriser, settings)
        self._negative_windows = [
            crop for example in self._answerable for crop in self._iter_negative_windows(example)
        ]
        self.steps_per_epoch = ceil(len(self.sample_epoch(Random(0))) / settings.batch_size)

    def sample_epoch(self, random: Random) -> list[Crop]:
        return super().sample_epoch(random) + self._negative_windows

    def _iter_negative_windows(self, example: Example) -> Iterator[Crop]:
        assert example.span
        config, (first, last) = self._featuriser.window_config, example.span
        capacity = self._get_capacity(example, config.window)
        for start, end in compute_window_ranges(len(example.tokens), capacity, config.overlap):
            if first < start or last >= end:
                yield Crop(example, example, start, end)
