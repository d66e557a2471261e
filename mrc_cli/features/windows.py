"""Convert a question and a context to the input windows of a network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from msgspec.structs import asdict

from mrc_cli.errors import UsageError
from mrc_cli.features.normalisation import normalise_text
from mrc_cli.features.subwords import SubwordTokenizer, TokenSequence, to_code_points
from mrc_cli.languages.detection import detect_language
from mrc_cli.languages.question_rewriting import complete_question, find_question_boundaries
from mrc_cli.records import Record, get_texts
from mrc_cli.settings import Settings
from mrc_cli.tasks import QUESTION_ANSWERING, Task

InputArrays = dict[str, np.ndarray]

DEFAULT_WINDOW = 384  # the window length of published checkpoints
_PASSAGE_CACHE_SIZE = 8192  # about the passage count of the longest context: 50 MB


def compute_max_question(window: int) -> int:
    return min(window, DEFAULT_WINDOW) // 4


@dataclass(frozen=True)
class WindowConfig:
    """Lengths in tokens. A window contains the question, a context range and special tokens."""

    window: int
    overlap: int
    max_question: int
    max_answer: int | None  # None selects the default for the record's language
    decode: str = "joint"

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> "WindowConfig":
        return cls(
            **{field.name: settings[field.name] for field in fields(cls) if field.name in settings}
        )


@dataclass(frozen=True)
class Window:
    inputs: InputArrays  # the network's inputs, by name
    tokens: TokenSequence  # the context tokens in this window
    document: int = 0


class WindowScores(NamedTuple):
    """A reader's scores for one window: one row of `SpanScores`, as NumPy arrays."""

    start_scores: np.ndarray
    end_scores: np.ndarray
    single_token_scores: np.ndarray
    null_score: float
    attention: np.ndarray | None = None


class Tokenizer(Protocol):
    @property
    def special_token_count(self) -> int: ...

    def encode(self, text: str) -> TokenSequence:
        """Tokenize the view of a context. Spans index `text`."""

    def tokenize(self, text: str) -> TokenSequence:
        """Tokenize `text` with no normalisation."""

    def build_inputs(self, question: np.ndarray, context: np.ndarray) -> InputArrays:
        """Build a window's inputs: at least `ids`, `question_positions`, `context_positions`."""

    def save(self, directory: Path) -> None: ...


class Featuriser(Protocol):
    """Converts one task's records to windows."""

    task: Task

    @property
    def tokenizer(self) -> Tokenizer: ...

    @property
    def window_config(self) -> WindowConfig | None: ...

    def iter_record_windows(self, record: Record) -> Iterator[Window]: ...

    def build_sample_window(self, question: str, context: str) -> Window:
        """Build one representative window from a sample question and passage."""

    def build_boundary_inputs(self) -> list[InputArrays]:
        """Build the inputs of a minimum-length window and of a full-length one."""


def prepare_question(text: str, lang: str) -> str:
    """Return the question as a model reads it: normalised, and completed if it is terse."""
    # One line of printable ASCII with single spaces is already normalised.
    if not (text.isascii() and text.isprintable()) or "  " in text:
        to_code_points(text)
        text = normalise_text(text).text
    return complete_question(text.strip(), lang)


class QuestionFeaturiser:
    task = QUESTION_ANSWERING

    def __init__(self, tokenizer: Tokenizer, window_config: WindowConfig) -> None:
        window, max_question = window_config.window, window_config.max_question
        min_capacity = window - max_question - tokenizer.special_token_count
        if window_config.overlap >= min_capacity:
            raise UsageError(
                f"overlap={window_config.overlap} is too large: window={window} with "
                f"max_question={max_question} leaves {min_capacity} context tokens. "
                "Reduce overlap or increase window."
            )
        self.tokenizer = tokenizer
        self.window_config = window_config
        # Consecutive questions usually have the same context.
        self.encode_context = lru_cache(maxsize=2)(tokenizer.encode)
        self.encode_passage = lru_cache(maxsize=_PASSAGE_CACHE_SIZE)(tokenizer.encode)

    def encode_question_ids(self, text: str) -> np.ndarray:
        """Return at most `max_question` token ids for the output of `prepare_question`."""
        return self.encode_question(text)[0]

    def encode_question(self, text: str) -> tuple[np.ndarray, bool]:
        """Return at most `max_question` token ids, and whether `text` was truncated.

        Truncation keeps the interrogative sentence and the preceding sentences that fit.
        """
        limit, ids = self.window_config.max_question, self.tokenizer.tokenize(text).ids
        if len(ids) <= limit:
            return ids, False
        *starts, end = find_question_boundaries(text)
        ids = self.tokenizer.tokenize(text[starts.pop() : end]).ids
        for start in reversed(starts):
            extended_ids = self.tokenizer.tokenize(text[start:end]).ids
            if len(extended_ids) > limit:
                break
            ids = extended_ids
        return self.truncate_question(ids), True

    def encode_questions(self, texts: Sequence[str]) -> list[tuple[np.ndarray, bool]]:
        """Do the same as `encode_question` for each text, in one call if the tokenizer allows."""
        if not isinstance(self.tokenizer, SubwordTokenizer):
            return list(map(self.encode_question, texts))
        return [
            (ids, False)
            if len(ids) <= self.window_config.max_question
            else self.encode_question(text)
            for text, ids in zip(texts, self.tokenizer.tokenize_ids(texts), strict=True)
        ]

    def encode_contexts(self, texts: Iterable[str]) -> dict[str, TokenSequence]:
        """Tokenize each distinct text once, in one call if the tokenizer allows."""
        distinct_texts = list(dict.fromkeys(texts))
        if len(distinct_texts) > 1 and isinstance(self.tokenizer, SubwordTokenizer):
            sequences = self.tokenizer.encode_batch(distinct_texts)
            return dict(zip(distinct_texts, sequences, strict=True))
        return {text: self.encode_context(text) for text in distinct_texts}

    def truncate_question(self, question: np.ndarray) -> np.ndarray:
        """Drop tokens from the middle, since a question word can be at either end."""
        limit = self.window_config.max_question
        if len(question) <= limit:
            return question
        return np.concatenate([question[: limit // 2], question[limit // 2 - limit :]])

    def count_context_capacity(self, question: np.ndarray, length: int) -> int:
        """Count the context tokens that fit with `question` in a window of `length` tokens."""
        return length - len(self.truncate_question(question)) - self.tokenizer.special_token_count

    def build_window(
        self, question: np.ndarray, tokens: TokenSequence, document: int = 0
    ) -> Window:
        inputs = self.tokenizer.build_inputs(self.truncate_question(question), tokens.ids)
        return Window(inputs, tokens, document)

    def iter_windows(
        self, question: np.ndarray, tokens: TokenSequence, document: int = 0
    ) -> Iterator[Window]:
        """Yield windows that cover `tokens` in order, except those with no visible token."""
        capacity = self.count_context_capacity(question, self.window_config.window)
        length = len(tokens)
        for start, end in compute_window_ranges(length, capacity, self.window_config.overlap):
            window_tokens = tokens if end - start == length else tokens[start:end]
            if np.count_nonzero(window_tokens.visible_mask):
                yield self.build_window(question, window_tokens, document)

    def iter_record_windows(self, record: Record) -> Iterator[Window]:
        question = self.encode_question_ids(
            prepare_question(record["question"], detect_language(record))
        )
        for document, text in enumerate(get_texts(record)):
            yield from self.iter_windows(question, self.encode_context(text), document)

    def build_sample_window(self, question: str, context: str) -> Window:
        question_ids = self.encode_question_ids(question)
        return next(self.iter_windows(question_ids, self.encode_context(context)))

    def build_boundary_inputs(self) -> list[InputArrays]:
        question, tokens = self.encode_question_ids("1 ?"), self.encode_context("1 2 3 . " * 2000)
        capacity = self.count_context_capacity(question, self.window_config.window)
        return [self.build_window(question, tokens[:length]).inputs for length in (1, capacity)]


def build_question_featuriser(tokenizer: Tokenizer, settings: Settings) -> QuestionFeaturiser:
    return QuestionFeaturiser(tokenizer, WindowConfig.from_settings(asdict(settings)))


def compute_window_ranges(length: int, capacity: int, overlap: int) -> Iterator[tuple[int, int]]:
    """Cover `length` with the fewest overlapping, evenly sized ranges of at most `capacity`."""
    if length <= capacity:
        yield 0, length
        return
    total_stride = length - overlap
    count = ceil(total_stride / (capacity - overlap))
    for index in range(count):
        yield index * total_stride // count, (index + 1) * total_stride // count + overlap
