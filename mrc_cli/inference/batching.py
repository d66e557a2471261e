"""Batches of short records: each is tokenised in one call and scored with one request."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mrc_cli.decoding.top_spans import TopSpans
from mrc_cli.errors import RecordError
from mrc_cli.features.windows import Window
from mrc_cli.inference.output import ReaderOutput
from mrc_cli.records import ErrorRecord
from mrc_cli.runtimes.engine import Engine

# A large batch sorts into passes with little padding. The first is small, so that the device
# starts early, and each later one is twice as large.
_FIRST_BATCH_CHARACTERS, _MAX_BATCH_CHARACTERS = 100_000, 1_600_000


@dataclass(slots=True)
class PendingQuestion:
    """A validated record that has not been tokenised."""

    engine: Engine
    question: str  # the result of `prepare_question`
    output: ReaderOutput
    line: int
    error: ErrorRecord | None = None


class _Request(NamedTuple):
    engine: Engine
    windows: list[Window]
    outputs: list[ReaderOutput]  # one for each window
    wait_for_spans: Callable[[], list[TopSpans]]


@dataclass
class BatchStep[T]:
    """Consecutive steps, and the submitted requests for the questions among them."""

    steps: list[T | PendingQuestion]
    requests: list[_Request]


class StepBatch[T]:
    """Collects consecutive steps until they are submitted."""

    def __init__(self) -> None:
        self.steps: list[T | PendingQuestion] = []
        self._size, self._max_size = 0, _FIRST_BATCH_CHARACTERS

    def count_query(self, character_count: int) -> bool:
        """Add a query's size to the batch's, and return whether the batch is full."""
        self._size += character_count
        return self._size >= self._max_size

    def submit_steps(self) -> BatchStep[T]:
        """Submit the collected questions, and start an empty batch."""
        steps, self.steps, self._size = self.steps, [], 0
        self._max_size = min(2 * self._max_size, _MAX_BATCH_CHARACTERS)
        groups = defaultdict(list)
        for step in steps:
            if isinstance(step, PendingQuestion):
                groups[step.engine, step.output.accumulator.decoder.max_answer].append(step)
        return BatchStep(steps, list(map(_submit_questions, groups.values())))


def check_question_ids(question_ids: np.ndarray) -> None:
    if not len(question_ids):
        raise RecordError("'question' has no characters that the tokenizer can encode")


def flatten_steps[T](steps: Iterable[T | BatchStep[T]]) -> Iterator[T | ReaderOutput | ErrorRecord]:
    """Replace each batch with its steps, and each of its questions with the decoded output."""
    for step in steps:
        if not isinstance(step, BatchStep):
            yield step
            continue
        for request in step.requests:
            _decode_request(request)
        for item in step.steps:
            yield (item.error or item.output) if isinstance(item, PendingQuestion) else item


def _submit_questions(questions: list[PendingQuestion]) -> _Request:
    """Submit questions that have the same engine and maximum answer length."""
    engine, decoder = questions[0].engine, questions[0].output.accumulator.decoder
    featuriser, windows, outputs = engine.question_featuriser, [], []
    encoded_questions = featuriser.encode_questions([item.question for item in questions])
    contexts = featuriser.encode_contexts(
        text for item in questions for text in item.output.accumulator.decoder.texts
    )
    for item, (question_ids, is_truncated) in zip(questions, encoded_questions, strict=True):
        output = item.output
        try:
            check_question_ids(question_ids)
        except RecordError as error:
            item.error = ErrorRecord(output.record, str(error), item.line)
            continue
        output.question_shortened = is_truncated
        for document, text in enumerate(output.accumulator.decoder.texts):
            for window in featuriser.iter_windows(question_ids, contexts[text], document):
                windows.append(window)
                outputs.append(output)
    assert engine.batch_runtime
    wait = engine.batch_runtime.submit_batch(windows, decoder.max_answer, decoder.token_span_count)
    return _Request(engine, windows, outputs, wait)


def _decode_request(request: _Request) -> None:
    engine, windows, outputs, wait_for_spans = request
    for window, output, top_spans in zip(windows, outputs, wait_for_spans(), strict=True):
        accumulator = output.accumulator
        candidates = accumulator.decoder.decode_top_spans(window, top_spans)
        if candidates is None:  # too few distinct spans for `top_k`, so decode all of the scores
            accumulator.add_window(window, engine.runtime.submit(window.inputs).result())
        else:
            accumulator.add_candidates(candidates)
