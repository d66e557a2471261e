"""Conversion of records to an ordered stream of steps, whose scoring is already submitted."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mrc_cli.decoding.spans import SpanDecoder
from mrc_cli.errors import RecordError
from mrc_cli.features.passages import compute_passage_bytes, needs_ranking
from mrc_cli.features.subwords import is_blank, to_code_points
from mrc_cli.features.windows import Window, WindowScores, prepare_question
from mrc_cli.inference.batching import BatchStep, PendingQuestion, StepBatch, check_question_ids
from mrc_cli.inference.early_stopping import estimate_min_margin
from mrc_cli.inference.output import CitedError, PredictOptions, ReaderOutput
from mrc_cli.inference.prefetch import Lookahead
from mrc_cli.inference.queries import InputRecord, iter_queries
from mrc_cli.inference.ranking import SpanAccumulator
from mrc_cli.inference.routing import EngineRouter
from mrc_cli.inference.search import Search, SearchPool
from mrc_cli.languages.detection import detect_shared_language
from mrc_cli.records import ErrorRecord, Record, SourceRecord, get_question, get_texts, get_titles
from mrc_cli.runtimes.engine import Engine
from mrc_cli.tasks import get_task

if TYPE_CHECKING:
    from mrc_cli.retrieval.passage_index import PassageIndex

_LANGUAGE_SAMPLE_SIZE = 10  # top passages of a collection whose language is detected
_LOOKAHEAD_CHARACTERS = 2_000_000
_MIN_RECORD_CHARACTERS = 500  # the size that a shorter record counts as


class WindowStep(NamedTuple):
    accumulator: SpanAccumulator
    window: Window
    scores: Future[WindowScores]


# A short record gives a `WindowStep` for each window, then its output. A search gives a future.
# On a runtime with batches, it gives a `PendingQuestion`, which is then part of a `BatchStep`.
Step = WindowStep | ReaderOutput | Future[ReaderOutput] | ErrorRecord | CitedError


class Planner:
    def __init__(self, router: EngineRouter) -> None:
        self.router = router
        self._get_index = lru_cache(maxsize=1)(_build_index)  # consecutive records share texts
        self._get_min_margin = cache(estimate_min_margin)

    def plan_records(
        self, records: Iterable[InputRecord], options: PredictOptions, pool: SearchPool
    ) -> Iterator[Step | BatchStep[Step]]:
        """Yield the records' steps. A batch ends when it is full or the input has to be awaited."""
        queries = iter_queries(records, needs_text=options.docs is None)
        batch = StepBatch[Step]()
        with closing(Lookahead(queries, _LOOKAHEAD_CHARACTERS, _measure_query)) as lookahead:
            try:
                for query in lookahead:
                    for step in self._plan_query(query, options, pool):
                        if batch.steps or isinstance(step, PendingQuestion):
                            batch.steps.append(step)
                        else:
                            yield step
                    if batch.steps and (
                        batch.count_query(_measure_query(query)) or not lookahead.is_ready()
                    ):
                        yield batch.submit_steps()
            except Exception:
                if batch.steps:  # the records before the failure are still answered
                    yield batch.submit_steps()
                raise

    def _plan_query(
        self, query: SourceRecord | ErrorRecord, options: PredictOptions, pool: SearchPool
    ) -> Iterator[Step | PendingQuestion]:
        if isinstance(query, ErrorRecord):
            yield query
            return
        plan_query = self._plan_collection if options.docs else self._plan_texts
        try:
            yield from plan_query(query, options, pool)
        except RecordError as error:
            yield ErrorRecord(query.record, str(error), query.line)

    def _plan_texts(
        self, query: SourceRecord, options: PredictOptions, pool: SearchPool
    ) -> Iterator[Step | PendingQuestion]:
        record, task = query.record, get_task(query.record)
        task.validate_query(record)
        texts = get_texts(record)
        if all(map(is_blank, texts)):
            yield self._create_empty_output(record, options)
            return
        lang = self.router.resolve_language(record)
        engine, output = self._create_output(record, texts, lang, options)
        if not task.has_question:
            windows = engine.featuriser.iter_record_windows(record)
        elif needs_ranking(texts) or options.max_passages is not None:
            question_ids = self._prepare_search(engine, lang, output)
            passage_bytes = compute_passage_bytes(output.accumulator.decoder.max_answer)
            index = self._get_index(tuple(texts), tuple(get_titles(record)), passage_bytes)
            scores = index.score_passages(record["question"])
            ranking = index.rank_passages(scores, options.passage_limit)
            yield pool.submit(Search(engine, question_ids, ranking, output))
            return
        elif engine.batch_runtime:
            for text in texts:
                to_code_points(text)  # invalid Unicode must fail this record, not its batch
            yield PendingQuestion(
                engine, prepare_question(record["question"], lang), output, query.line
            )
            return
        else:
            windows = _iter_question_windows(engine, _encode_question(engine, lang, output), texts)
        for window in windows:
            yield WindowStep(output.accumulator, window, engine.runtime.submit(window.inputs))
        yield output

    def _plan_collection(
        self, query: SourceRecord, options: PredictOptions, pool: SearchPool
    ) -> Iterator[Step]:
        assert options.docs
        record, question, index = query.record, get_question(query.record), options.docs.index
        scores = index.score_passages(question)
        for document in range(len(index.texts)) if options.each else [None]:
            ranking = index.rank_passages(scores, options.passage_limit, document)
            if not ranking.character_count:
                yield self._create_empty_output(record, options, document)
                continue
            top_spans = ranking.spans[:_LANGUAGE_SAMPLE_SIZE]
            passages = [index.texts[text_index][start:end] for text_index, start, end in top_spans]
            record_lang = record.get("lang") or detect_shared_language(question, passages)
            try:
                lang = self.router.resolve_language({"lang": record_lang})
                engine, output = self._create_output(record, index.texts, lang, options)
                question_ids = self._prepare_search(engine, lang, output)
            except RecordError as error:
                citation = options.docs.build_citation(document)
                yield CitedError(ErrorRecord(record, str(error), query.line), citation)
                continue
            output.document = document
            yield pool.submit(Search(engine, question_ids, ranking, output))

    def _create_empty_output(
        self, record: Record, options: PredictOptions, document: int | None = None
    ) -> ReaderOutput:
        """Create the output for a blank text, without loading a model."""
        accumulator = SpanAccumulator(SpanDecoder([]))
        return ReaderOutput(record, accumulator, options, self.router.model_name, document=document)

    def _create_output(
        self, record: Record, texts: Sequence[str], lang: str, options: PredictOptions
    ) -> tuple[Engine, ReaderOutput]:
        engine = self.router.select_engine(lang, get_task(record))
        decoder = engine.create_decoder(texts, lang, options.top_k)
        accumulator = SpanAccumulator(decoder, threshold=engine.threshold)
        return engine, ReaderOutput(
            record, accumulator, options, engine.name, engine.threshold, engine.calibration
        )

    def _prepare_search(self, engine: Engine, lang: str, output: ReaderOutput) -> np.ndarray:
        """Set the output's margin for early stopping, and return the question's token ids."""
        question_ids = _encode_question(engine, lang, output)
        output.accumulator.min_answer_margin = self._get_min_margin(engine, lang)
        return question_ids


def _measure_query(query: SourceRecord | ErrorRecord) -> int:
    """Estimate the size of a query's text in characters. The query may be invalid."""
    texts = query.record.get("context") or query.record.get("documents")
    return max(len(str(texts)), _MIN_RECORD_CHARACTERS)


def cancel_step(step: Step | BatchStep[Step]) -> None:
    if isinstance(step, WindowStep):
        step.scores.cancel()


def _encode_question(engine: Engine, lang: str, output: ReaderOutput) -> np.ndarray:
    """Return the question's token ids, and set `output.question_shortened`."""
    question = prepare_question(output.record["question"], lang)
    question_ids, output.question_shortened = engine.question_featuriser.encode_question(question)
    check_question_ids(question_ids)
    return question_ids


def _iter_question_windows(
    engine: Engine, question_ids: np.ndarray, texts: Sequence[str]
) -> Iterator[Window]:
    featuriser = engine.question_featuriser
    for document, text in enumerate(texts):
        yield from featuriser.iter_windows(question_ids, featuriser.encode_context(text), document)


def _build_index(
    texts: tuple[str, ...], titles: tuple[str, ...], passage_bytes: int
) -> "PassageIndex":
    from mrc_cli.retrieval.passage_index import PassageIndex

    for text in texts:
        to_code_points(text)  # invalid Unicode must raise here, not on the search's thread
    return PassageIndex.build(texts, titles, passage_bytes)
