"""Ranking of a record's decoded spans across its windows and passages."""

from dataclasses import dataclass, field
from math import inf
from operator import itemgetter
from typing import NamedTuple

from mrc_cli.decoding.confidence import ConfidenceFeatures
from mrc_cli.decoding.spans import ScoredSpan, SpanDecoder
from mrc_cli.features.windows import Window, WindowScores
from mrc_cli.records import Span


class SpanRank(NamedTuple):
    """A span's sort key. The flags come first, so a rank penalty cannot suppress an answer."""

    exceeds_min_margin: bool
    passes_threshold: bool
    score: float  # the margin minus the passage's rank penalty
    margin: float


_EMPTY_RANK = SpanRank(False, False, -inf, -inf)


@dataclass
class SpanAccumulator:
    """The top `decoder.top_k` spans of the windows that have been added.

    Attributes:
        decoder: The record's decoder.
        min_answer_margin: The margin that a span must exceed for a search to stop early.
        threshold: The maximum null margin at which the reader answers.
    """

    decoder: SpanDecoder
    min_answer_margin: float = -inf
    threshold: float = inf
    _ranks: dict[Span, SpanRank] = field(default_factory=dict)

    def add_window(self, window: Window, scores: WindowScores, rank_penalty: float = 0.0) -> None:
        self.add_candidates(self.decoder.decode_window(window, scores), rank_penalty)

    def add_candidates(self, candidates: list[ScoredSpan], rank_penalty: float = 0.0) -> None:
        """Add the spans that `decoder` returned for one window, by descending margin."""
        ranks, top_k = self._ranks, self.decoder.top_k
        added_spans: set[Span] = set()
        previous_margin = inf
        for span, margin in candidates:
            if margin < previous_margin and len(added_spans) >= top_k:
                break
            exceeds_min_margin = margin > self.min_answer_margin
            passes_threshold = -margin <= self.threshold
            rank = SpanRank(exceeds_min_margin, passes_threshold, margin - rank_penalty, margin)
            ranks[span], previous_margin = max(rank, ranks.get(span, rank)), margin
            added_spans.add(span)
        if len(ranks) > 1:
            # The inner sort breaks ties in favour of the earlier span.
            sorted_ranks = sorted(sorted(ranks.items()), key=itemgetter(1), reverse=True)
            self._ranks = dict(sorted_ranks[:top_k])

    @property
    def null_margin(self) -> float:
        """The no-answer score minus the best span's. Above the threshold, the reader abstains."""
        return -self.best_rank.margin

    @property
    def best_rank(self) -> SpanRank:
        return next(iter(self._ranks.values()), _EMPTY_RANK)

    @property
    def spans(self) -> list[Span]:
        """The top spans in descending order of rank."""
        return list(self._ranks)

    @property
    def is_empty(self) -> bool:
        return self.decoder.log_mass == -inf

    def compute_confidence_features(
        self, span: Span | None, threshold: float
    ) -> ConfidenceFeatures:
        """Compute the features of one of `spans`, or of no answer if `span` is None."""
        decoder = self.decoder
        probability = decoder.compute_probability(span, self._ranks[span].margin) if span else 0.0
        return ConfidenceFeatures(float(decoder.log_mass + threshold), probability)
