"""The engine, which combines a model's featuriser, runtime and calibration."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Protocol, cast, runtime_checkable

from mrc_cli.decoding.spans import SpanDecoder
from mrc_cli.decoding.top_spans import TopSpans
from mrc_cli.features.windows import (
    Featuriser,
    InputArrays,
    QuestionFeaturiser,
    Window,
    WindowScores,
)
from mrc_cli.settings import Calibration
from mrc_cli.tasks import Task

# The maximum answer length in tokens, for a checkpoint whose training data is unknown.
# A Chinese token is one character: 6% of CMRC 2018's dev answers have more than 30.
_MAX_ANSWER_BY_LANGUAGE = {"en": 30, "zh": 100}
_FALLBACK_MAX_ANSWER = 60

_resolve_decoder_factory = cache(resolve_name)


def get_default_max_answer(lang: str) -> int:
    return _MAX_ANSWER_BY_LANGUAGE.get(lang, _FALLBACK_MAX_ANSWER)


class Runtime(Protocol):
    """Scores windows asynchronously."""

    stream_count: int  # the number of windows scored concurrently
    queue_depth: int  # the number of pending windows that saturates it

    def submit(self, window: InputArrays) -> Future[WindowScores]: ...

    def close(self) -> None:
        """Release threads and sessions. Calling it again has no effect."""


@runtime_checkable
class BatchRuntime(Protocol):
    """A runtime that can also score many windows at once, and select their spans on its device."""

    batch_tokens: int  # the maximum number of padded tokens in a forward pass

    def submit_batch(
        self, windows: Sequence[Window], max_answer: int, span_count: int
    ) -> Callable[[], list[TopSpans]]:
        """Start scoring, and return a function that waits for each window's top spans."""


@dataclass(frozen=True, eq=False)
class Engine:
    name: str
    featuriser: Featuriser
    runtime: Runtime
    threshold: float = 0.0
    calibration: Calibration = Calibration()  # noqa: RUF009 (it is frozen)
    languages: tuple[str, ...] = ()  # the supported languages; empty if unknown or unrestricted

    @property
    def task(self) -> Task:
        return self.featuriser.task

    @property
    def question_featuriser(self) -> QuestionFeaturiser:
        assert isinstance(self.featuriser, QuestionFeaturiser)
        return self.featuriser

    @cached_property
    def batch_runtime(self) -> BatchRuntime | None:
        """The runtime, if it scores several windows in a pass and spans are decoded jointly."""
        runtime, config = self.runtime, self.featuriser.window_config
        is_joint = config is not None and config.decode == "joint"
        if is_joint and isinstance(runtime, BatchRuntime) and runtime.batch_tokens > 1:
            return runtime
        return None

    def create_decoder(self, texts: Sequence[str], lang: str, top_k: int = 1) -> SpanDecoder:
        """Create the task's decoder for one record."""
        factory = _resolve_decoder_factory(self.task.decoder)
        decoder = factory(self.featuriser, texts, top_k, get_default_max_answer(lang))
        return cast(SpanDecoder, decoder)
