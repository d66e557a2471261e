"""Data augmentation by sentence removal.

A passage without its answer sentence is still on the question's topic but is unanswerable. Paired
with the original passage, it trains the reader on the evidence that an answer requires.
"""

from dataclasses import replace
from itertools import pairwise
from random import Random

import numpy as np

from mrc_cli.features.subwords import TokenSequence
from mrc_cli.languages import split_sentences
from mrc_cli.training.examples import Example


class SentenceAugmenter:
    """Creates variants of an answerable example, whose answer is tokens `first` to `last`."""

    def __init__(self, example: Example, first: int, last: int) -> None:
        tokens = example.tokens
        starts = [start for start, _ in split_sentences(example.text, example.lang)]
        boundaries = sorted({0, *np.searchsorted(tokens.starts, starts).tolist(), len(tokens)})
        # The sentences that the answer spans are merged into one.
        ranges = list(pairwise(index for index in boundaries if not first < index <= last))
        ((start, end),) = [(start, end) for start, end in ranges if start <= first < end]
        self._answer_range = start, end
        self._other_ranges = [token_range for token_range in ranges if token_range != (start, end)]
        self._example = replace(example, preferred_span=(start, end - 1))

    def create_hard_negative(self) -> Example | None:
        """Remove the answer sentence. Return None if no text remains, or an answer does."""
        example, (start, end) = self._example, self._answer_range
        prefix = example.text[: example.tokens.starts[start]]
        suffix = example.text[example.tokens.ends[end - 1] :]
        has_answer = any(answer in prefix or answer in suffix for answer in example.answers)
        if has_answer or not self._other_ranges:
            return None
        tokens = _remove_tokens(example.tokens, start, end)
        join_index = min(start, len(tokens) - 1)
        return replace(example, tokens=tokens, span=None, preferred_span=(join_index, join_index))

    def sample_positive(self, random: Random, removal_probability: float) -> Example:
        """Randomly remove another sentence, so that a discontinuity does not predict the label."""
        example = self._example
        if not self._other_ranges or random.random() >= removal_probability:
            return example
        start, end = random.choice(self._other_ranges)
        shift = end - start if start < self._answer_range[0] else 0
        span, preferred_span = (
            bounds and (bounds[0] - shift, bounds[1] - shift)
            for bounds in (example.span, example.preferred_span)
        )
        tokens = _remove_tokens(example.tokens, start, end)
        return replace(example, tokens=tokens, span=span, preferred_span=preferred_span)


def _remove_tokens(tokens: TokenSequence, start: int, end: int) -> TokenSequence:
    arrays = (tokens.ids, tokens.starts, tokens.ends)
    return TokenSequence(*(np.delete(array, slice(start, end), axis=0) for array in arrays))
