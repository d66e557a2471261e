"""Concurrent searches that read ranked passages until they can stop early."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from math import ceil
from threading import Condition
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mrc_cli.features.passage_windows import iter_passage_windows
from mrc_cli.features.table_passages import find_table_header
from mrc_cli.features.windows import Window, WindowScores
from mrc_cli.inference.early_stopping import compute_rank_penalties, should_stop_early
from mrc_cli.inference.output import PredictOptions, ReaderOutput
from mrc_cli.inference.score_adjustment import ScoreAdjuster
from mrc_cli.records import Span
from mrc_cli.runtimes.engine import Engine

if TYPE_CHECKING:
    from mrc_cli.retrieval.passage_index import PassageRanking

_MAX_THREADS = 512
# The longer a search has run, the smaller the relative cost of a speculative window.
_PASSAGES_PER_EXTRA_WINDOW = 8


@dataclass(frozen=True)
class ExhaustiveOptions(PredictOptions):
    """Reads every passage with no rank penalty, so the span with the highest margin wins.

    That margin decides whether a search abstains, and is the same under every threshold.
    """

    read_all: bool = True


class Search(NamedTuple):
    engine: Engine
    question_ids: np.ndarray
    ranking: "PassageRanking"
    output: ReaderOutput


class _PendingWindow(NamedTuple):
    rank: int
    ends_passage: bool
    window: Window
    scores: Future[WindowScores]


class SearchPool:
    """Runs each search on a thread, with enough concurrent searches to saturate the runtime.

    A search submits windows speculatively, but consumes their scores in order and discards those
    after its stop. Timing therefore affects only the wasted work, never the answer.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(_MAX_THREADS, thread_name_prefix="mrc-search")
        self._active_count = 0
        self._condition = Condition()
        self._is_closed = False

    def submit(self, search: Search) -> Future[ReaderOutput]:
        """Start `search`, blocking while the runtime is saturated."""
        max_active_count = 2 * search.engine.runtime.stream_count
        with self._condition:
            self._condition.wait_for(lambda: self._active_count < max_active_count)
            self._active_count += 1
        return self._executor.submit(self._run_search, search)

    def close(self) -> None:
        """Abort the active searches, whose outputs are then incomplete."""
        self._is_closed = True
        self._executor.shutdown(wait=False)

    def _run_search(self, search: Search) -> ReaderOutput:
        pending: deque[_PendingWindow] = deque()
        try:
            passage_count = self._read_passages(search, pending)
        finally:
            for unused in pending:
                unused.scores.cancel()
            with self._condition:
                self._active_count -= 1
                self._condition.notify()
        spans = search.ranking.spans[:passage_count]
        read_count, total = int((spans[:, 2] - spans[:, 1]).sum()), search.ranking.character_count
        if read_count < total:  # a partial read must not round to 0 or 1
            search.output.read_fraction = min(float(f"{read_count / total:.3g}"), 0.999)
        return search.output

    def _read_passages(self, search: Search, pending: deque[_PendingWindow]) -> int:
        """Add windows to the search's output, and return the number of passages read."""
        runtime, output = search.engine.runtime, search.output
        read_all, windows = output.options.read_all, _submit_windows(search)
        penalties, rank = compute_rank_penalties(search.ranking.scores), 0
        if isinstance(output.options, ExhaustiveOptions):
            penalties = [0.0] * len(penalties)
        adjust_scores = _create_score_adjustment(search)
        while not self._is_closed:
            stream_count = ceil(runtime.stream_count / self._active_count)
            lookahead = stream_count + rank // _PASSAGES_PER_EXTRA_WINDOW
            depth = runtime.queue_depth if read_all else min(lookahead, runtime.queue_depth)
            pending.extend(islice(windows, max(depth - len(pending), 0)))
            if not pending:
                break
            rank, ends_passage, window, scores = pending.popleft()
            window_scores = adjust_scores(rank, scores.result())
            output.accumulator.add_window(window, window_scores, penalties[rank])
            may_stop = ends_passage and not read_all and rank + 1 < len(penalties)
            if may_stop and should_stop_early(output, rank + 1, penalties[rank + 1]):
                return rank + 1
        return len(penalties)


def _create_score_adjustment(search: Search) -> Callable[[int, WindowScores], WindowScores]:
    """Return a function of a passage's rank and the scores of one of its windows.

    It is the identity for a run, which learnt its threshold from its own data,
    and for a search of one text, where no answer is a likely result.
    """
    output, ranking = search.output, search.ranking
    docs, decoder = output.options.docs, output.accumulator.decoder
    is_run = search.engine.question_featuriser.window_config.max_answer is not None
    if docs is None or output.options.each or is_run:
        return lambda rank, scores: scores
    adjuster = ScoreAdjuster.from_question(output.record["question"], docs.index.score_passages)

    def adjust_scores(rank: int, scores: WindowScores) -> WindowScores:
        document, start, end = ranking.spans[rank].tolist()
        text = decoder.texts[document]
        parts = *ranking.get_headings(document, start), find_table_header(text, start)
        offset = adjuster.compute_margin_offset("\n".join([*parts, text[start:end]]))
        return scores._replace(null_score=scores.null_score - offset)

    return adjust_scores


def _submit_windows(search: Search) -> Iterator[_PendingWindow]:
    """Submit the windows of the ranked passages lazily, one for each iteration."""
    featuriser, texts = search.engine.question_featuriser, search.output.accumulator.decoder.texts
    for rank, (document, start, end) in enumerate(search.ranking.spans.tolist()):
        passage, headings = Span(document, start, end), search.ranking.get_headings(document, start)
        windows = list(
            iter_passage_windows(
                featuriser, search.question_ids, texts[document], passage, headings
            )
        )
        for window in windows:
            scores = search.engine.runtime.submit(window.inputs)
            yield _PendingWindow(rank, window is windows[-1], window, scores)
