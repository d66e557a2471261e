"""The scores of `zp-mlm` as an input of `zp-memnet`.

The language model is frozen, so it runs from its own export instead of being part of the network.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import lru_cache

import numpy as np

from mrc_cli.errors import MrcError
from mrc_cli.features.cloze_windows import ClozeFeaturiser
from mrc_cli.features.gap_windows import GapFeaturiser
from mrc_cli.features.windows import Window, WindowScores
from mrc_cli.features.words import WordTokenizer
from mrc_cli.inference.model_selection import open_engine
from mrc_cli.languages import OffsetRange
from mrc_cli.models.settings import get_language_model
from mrc_cli.records import Record
from mrc_cli.runtimes.model_loaders import LanguageModelLoader
from mrc_cli.settings import Settings

_CACHED_GAP_COUNT = 2048  # validation reads the same records repeatedly
_MIN_LOG_PROBABILITY = -10.0  # keeps the loss of a candidate that was not scored moderate

type _SubmitGap = Callable[[str, int, tuple[OffsetRange, ...]], Future[WindowScores]]


@lru_cache(maxsize=1)
def _open_language_model(checkpoint: str) -> _SubmitGap:
    try:
        engine = open_engine(LanguageModelLoader(checkpoint), exact=False)
    except MrcError as error:
        raise MrcError(f"cannot load the run's language_model={checkpoint}: {error}") from error
    featuriser = engine.featuriser
    assert isinstance(featuriser, ClozeFeaturiser)

    @lru_cache(maxsize=_CACHED_GAP_COUNT)
    def submit_gap(text: str, gap: int, spans: tuple[OffsetRange, ...]) -> Future[WindowScores]:
        return engine.runtime.submit(featuriser.build_inputs(text, gap, list(spans)))

    return submit_gap


class ScoredGapFeaturiser(GapFeaturiser):
    """Adds the input `language_scores`: a log-probability for each candidate."""

    def __init__(self, tokenizer: WordTokenizer, checkpoint: str) -> None:
        super().__init__(tokenizer)
        self._submit_gap = _open_language_model(checkpoint)

    def iter_record_windows(self, record: Record) -> Iterator[Window]:
        for window in super().iter_record_windows(record):
            self.add_scores([(record, window)])
            yield window

    def add_scores(self, items: list[tuple[Record, Window]]) -> None:
        """Score the windows that have no scores yet, concurrently and in place."""
        pending = [
            (window, self._submit_gap(record["context"], record["gap"], _get_spans(window)))
            for record, window in items
            if "language_scores" not in window.inputs
        ]
        for window, future in pending:
            scores = future.result().single_token_scores
            log_probabilities = scores - np.logaddexp.reduce(scores)
            window.inputs["language_scores"] = log_probabilities.clip(min=_MIN_LOG_PROBABILITY)


def _get_spans(window: Window) -> tuple[OffsetRange, ...]:
    return tuple(zip(window.tokens.starts.tolist(), window.tokens.ends.tolist(), strict=True))


def build_gap_featuriser(tokenizer: WordTokenizer, settings: Settings) -> GapFeaturiser:
    checkpoint = get_language_model(settings)
    return ScoredGapFeaturiser(tokenizer, checkpoint) if checkpoint else GapFeaturiser(tokenizer)
