"""The span decoder that every reader uses: it converts token spans to spans of the text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import exp, inf, isfinite
from typing import NamedTuple

import numpy as np

from mrc_cli.decoding.top_spans import (
    TopSpans,
    compute_margin_table,
    select_top_spans,
    split_top_spans,
)
from mrc_cli.errors import MrcError
from mrc_cli.features.table_passages import clip_to_cell
from mrc_cli.features.windows import Featuriser, QuestionFeaturiser, Window, WindowScores
from mrc_cli.languages.word_boundaries import expand_to_words
from mrc_cli.records import Span

_POOLED_SPAN_COUNT = 8  # top spans of a window whose probability is summed over equal texts
_TOKEN_SPANS_PER_TEXT_SPAN = 8  # an estimate: any number of token spans can map to one text span
# Characters that no word continues across. Testing for them is faster than `expand_to_words`.
_WORD_SEPARATOR = re.compile(r"[ ;:()'\"-]|[.,](?!\d)|\Z")


class NonFiniteScoresError(MrcError):
    """A network's scores are NaN or infinite."""


class ScoredSpan(NamedTuple):
    span: Span
    margin: float


def compute_span_margins(scores: WindowScores, mask: np.ndarray, max_answer: int) -> np.ndarray:
    """Compute margins indexed by (start token, length - 1), with -inf for invalid spans.

    Args:
        scores: The network's output for one window.
        mask: The tokens at which a span may start or end.
        max_answer: The maximum span length in tokens.
    """
    batch = [np.asarray(array, np.float64)[None] for array in scores[:4]]
    return np.asarray(compute_margin_table(np, batch, mask[None], max_answer)[0])


def compute_independent_margins(scores: WindowScores, mask: np.ndarray) -> np.ndarray | None:
    """Keep only the span from the argmax start to the argmax end; None if the end comes first."""
    first, last = (int(np.where(mask, logits, -inf).argmax()) for logits in scores[:2])
    if last < first:
        return None
    margins = compute_span_margins(scores, mask, last - first + 1)
    table = np.full_like(margins, -inf)
    table[first, -1] = margins[first, -1]
    return table


@dataclass
class SpanDecoder:
    """Decodes the windows of one record, and accumulates a softmax over all of their spans.

    Attributes:
        texts: The texts that spans index.
        max_answer: The maximum span length in tokens.
        top_k: The number of distinct spans needed from a window.
        independent: Whether the start and end are chosen separately.
        expands_to_words: Whether spans are expanded to word boundaries.
        attention: Each candidate's weight in each hop, if the network reports it.
        log_mass: The log of the sum of `exp(margin)` over every span so far.
    """

    texts: Sequence[str]
    max_answer: int = 1
    top_k: int = 1
    independent: bool = False
    expands_to_words: bool = False
    attention: dict[Span, list[float]] = field(default_factory=dict, init=False)
    log_mass: float = field(default=-inf, init=False)
    _log_mass_by_text: dict[str, float] = field(default_factory=dict, init=False)

    @property
    def token_span_count(self) -> int:
        """The number of a window's top token spans that almost always gives `top_k` text spans."""
        return _POOLED_SPAN_COUNT + _TOKEN_SPANS_PER_TEXT_SPAN * (self.top_k - 1)

    def decode_window(self, window: Window, scores: WindowScores) -> list[ScoredSpan]:
        """Return the window's top spans by descending margin. A span may occur more than once.

        Raises:
            NonFiniteScoresError: The maximum margin is NaN or infinite.
        """
        mask = window.tokens.visible_mask
        table = compute_span_margins(scores, mask, self.max_answer)
        if scores.attention is not None:
            offsets = zip(window.tokens.starts.tolist(), window.tokens.ends.tolist(), strict=True)
            spans = (Span(window.document, start, end) for start, end in offsets)
            self.attention.update(zip(spans, scores.attention.tolist(), strict=True))
        top_spans = _select_window_spans(table, self.token_span_count)
        if self.independent and isfinite(log_mass := top_spans.log_mass):
            margins = compute_independent_margins(scores, mask)
            top_spans = TopSpans([], [], [], log_mass)
            if margins is not None:
                top_spans = _select_window_spans(margins, 1)._replace(log_mass=log_mass)
        while (candidates := self.decode_top_spans(window, top_spans)) is None:
            count = len(top_spans.margins) * _TOKEN_SPANS_PER_TEXT_SPAN
            top_spans = _select_window_spans(table, count, is_terminated=True)
        return candidates

    def decode_top_spans(self, window: Window, top_spans: TopSpans) -> list[ScoredSpan] | None:
        """Do the same as `decode_window`, from at most `token_span_count` selected spans.

        Returns:
            None, with the decoder unchanged, if more token spans are needed for `top_k`.
        """
        margins, first_tokens, last_tokens, log_mass = top_spans
        if not isfinite(log_mass):
            raise NonFiniteScoresError(
                "the network's scores are not numbers (NaN or infinity): its weights are corrupt"
            )
        document, text = window.document, self.texts[window.document]
        get_start, get_end = window.tokens.starts.item, window.tokens.ends.item
        candidates: list[ScoredSpan] = []
        distinct_spans: set[Span] = set()
        for margin, first, last in zip(margins, first_tokens, last_tokens, strict=True):
            if margin == -inf or (
                len(candidates) >= _POOLED_SPAN_COUNT and len(distinct_spans) >= self.top_k
            ):
                break
            start, end = get_start(first), get_end(last)
            if self.expands_to_words and not (
                (not start or _WORD_SEPARATOR.match(text, start - 1))
                and _WORD_SEPARATOR.match(text, end)
            ):
                start, end = expand_to_words(text, start, end)
            if text.find("|", start, end) >= 0 or text.find("\n", start, end) >= 0:
                start, end = clip_to_cell(text, start, end)
            distinct_spans.add(span := Span(document, start, end))
            candidates.append(ScoredSpan(span, margin))
        else:
            if len(distinct_spans) < self.top_k and len(margins) >= self.token_span_count:
                return None
        self.log_mass = _add_log_masses(self.log_mass, log_mass)
        pooled = self._log_mass_by_text
        for (_, start, end), margin in candidates[:_POOLED_SPAN_COUNT]:
            key = text[start:end]
            pooled[key] = _add_log_masses(pooled[key], margin) if key in pooled else margin
        return candidates

    def compute_probability(self, span: Span, margin: float) -> float:
        """Compute the softmax probability of the span's text, summed over its occurrences."""
        log_mass = max(margin, self._log_mass_by_text.get(self.get_text(span), -inf))
        return exp(min(log_mass - self.log_mass, 0))

    def get_text(self, span: Span) -> str:
        return self.texts[span.document][span.start : span.end]


def _select_window_spans(table: np.ndarray, count: int, is_terminated: bool = False) -> TopSpans:
    """Select from one window. With `is_terminated`, an invalid span follows the last one."""
    if is_terminated:
        table = np.concatenate([table, np.full_like(table[:1], -inf)])
    return split_top_spans(select_top_spans(np, table[None], count))[0]


def _add_log_masses(first: float, second: float) -> float:
    return second if first == -inf else float(np.logaddexp(first, second))


def create_span_decoder(
    featuriser: QuestionFeaturiser, texts: Sequence[str], top_k: int, default_max_answer: int
) -> SpanDecoder:
    """Create a decoder for answers of several tokens, which it expands to word boundaries."""
    config = featuriser.window_config
    max_answer = config.max_answer or default_max_answer
    independent = config.decode == "independent"
    return SpanDecoder(texts, max_answer, top_k, independent, expands_to_words=True)


def create_candidate_decoder(
    featuriser: Featuriser, texts: Sequence[str], top_k: int, default_max_answer: int
) -> SpanDecoder:
    """Create a decoder for windows in which each token is one complete candidate answer."""
    return SpanDecoder(texts, max_answer=1, top_k=top_k)
