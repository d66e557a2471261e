"""The reader, which adds predictions to records, in order and in constant memory."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Never, Self, cast
from weakref import WeakSet

from mrc_cli.errors import RecordError, UsageError, suggest_name
from mrc_cli.inference.batching import BatchStep, flatten_steps
from mrc_cli.inference.model_selection import DefaultEngineSelector, open_named_engine
from mrc_cli.inference.output import CitedError, PredictOptions, ReaderOutput
from mrc_cli.inference.planning import Planner, Step, WindowStep, cancel_step
from mrc_cli.inference.prefetch import prefetch_items
from mrc_cli.inference.queries import InputRecord
from mrc_cli.inference.routing import EngineRouter, EngineSelector
from mrc_cli.inference.search import SearchPool
from mrc_cli.records import ErrorRecord, Prediction, Record, get_error
from mrc_cli.runtimes.engine import Engine

if TYPE_CHECKING:
    from mrc_cli.retrieval.collection import Collection

_QUEUED_BATCH_COUNT = 2  # besides the batch that is being decoded

log = logging.getLogger(__name__)


class Reader:
    """Answers questions with spans of their text.

    Create one with `Reader.load`. It holds models and worker threads until `close` is called or
    its `with` block ends.
    """

    def __init__(self, engine: Engine | EngineSelector, lang: str | None = None) -> None:
        """Create a reader from a loaded model.

        Args:
            engine: The engine for every record, or a function from a language and task to one.
            lang: The language of every record; by default, it is detected.
        """
        self._planner: Planner | None = Planner(EngineRouter(engine, lang))
        self._search_pools: WeakSet[SearchPool] = WeakSet()

    @classmethod
    def load(
        cls, model: str | Path | None = None, *, exact: bool = False, lang: str | None = None
    ) -> Self:
        """Load a model.

        Args:
            model: A run directory, a Hugging Face checkpoint (a hub name or a directory), or the
                name of a rule-based reader. The default is `MRC_MODEL` if it is set. Otherwise
                each language gets its newest run or its default checkpoint, loaded on first use.
            exact: Use float32 instead of int8 on a CPU, or of fp16 on a GPU.
            lang: The language code of every record, which overrides detection and the check that
                the model supports it.

        Returns:
            The reader, which is also a context manager.

        Raises:
            MrcError: The model does not exist, or cannot be downloaded or loaded.
        """
        if model is None and (model := os.environ.get("MRC_MODEL") or None):
            log.info("using %s, from MRC_MODEL", model)
        engine = DefaultEngineSelector(exact) if model is None else open_named_engine(model, exact)
        return cls(engine, lang)

    def answer(
        self,
        question: str,
        context: str | None = None,
        *,
        top_k: int = 1,
        always_answer: bool = False,
        min_confidence: float = 0.0,
        read_all: bool = False,
        max_passages: int | None = None,
        docs: "Collection | str | Path | Iterable[str | Path] | None" = None,
        each: bool = False,
        explain: bool = False,
        **unknown_options: Never,
    ) -> Prediction:
        """Answer one question about `context` or `docs`.

        Args:
            question: The question.
            context: The text to search. Required unless `docs` is passed.
            top_k: The number of distinct answers, including `alternatives`.
            always_answer: Never abstain, unless the text is blank.
            min_confidence: Abstain when the answer's confidence is lower. From 0 to 1.
            read_all: Read every passage of a long text, with no early stopping.
            max_passages: The maximum number of passages to read. The default is 30 for `docs`
                without `read_all`, and otherwise unlimited.
            docs: A `Collection`, or the paths of one, to search instead of `context`.
            each: Must be false. Use `predict` for one answer per document.
            explain: Add the attention weights of a model that reports them.

        Returns:
            A dictionary with `text`, `start`, `end` and `confidence`. `text` equals
            `context[start:end]`, or is None if there is no answer.

        Raises:
            MrcError: An option is unknown or invalid, the question or text is invalid, no model
                supports its language, or the reader is closed.
        """
        _reject_unknown_options(unknown_options)
        if each:
            raise UsageError("answer() returns one prediction. For each=True, call predict().")
        (record,) = self.predict(
            [{"question": question, "context": context}],
            top_k=top_k,
            always_answer=always_answer,
            min_confidence=min_confidence,
            read_all=read_all,
            max_passages=max_passages,
            docs=docs,
            explain=explain,
        )
        if error := get_error(record):
            raise RecordError(error)
        return cast(Prediction, record["prediction"])

    def predict(
        self,
        records: Iterable[InputRecord],
        *,
        top_k: int = 1,
        always_answer: bool = False,
        min_confidence: float = 0.0,
        read_all: bool = False,
        max_passages: int | None = None,
        docs: "Collection | str | Path | Iterable[str | Path] | None" = None,
        each: bool = False,
        explain: bool = False,
        **unknown_options: Never,
    ) -> Generator[Record, None, None]:
        """Answer a stream of records.

        Args:
            records: Dictionaries with a `question` and its `context` or `documents`, or with a
                zero-pronoun gap. They are consumed lazily, on a background thread.
            top_k: The number of distinct answers, including `alternatives`.
            always_answer: Never abstain, unless the text is blank.
            min_confidence: Abstain when the answer's confidence is lower. From 0 to 1.
            read_all: Read every passage of a long text, with no early stopping.
            max_passages: The maximum number of passages to read for one answer. The default is 30
                for `docs` without `read_all`, and otherwise unlimited.
            docs: A `Collection`, or the paths of one, to search instead of each record's text.
            each: Yield one prediction for each document of `docs`.
            explain: Add the attention weights of a model that reports them.

        Returns:
            A generator of copies of the records, in order, each with a `prediction`. For an
            invalid record, that holds an `error` and its `line`.

        Raises:
            MrcError: During iteration, if an option is unknown or invalid, no model can be
                loaded, or the reader is closed.
        """
        _reject_unknown_options(unknown_options)
        if docs is not None:
            from mrc_cli.retrieval.collection import Collection

            docs = docs if isinstance(docs, Collection) else Collection.open(docs)
        options = PredictOptions(
            top_k=top_k,
            always_answer=always_answer,
            min_confidence=min_confidence,
            read_all=read_all,
            max_passages=max_passages,
            docs=docs,
            each=each,
            explain=explain,
        )
        with closing(self.read_records(records, options)) as outputs:
            for output in outputs:
                if isinstance(output, ReaderOutput):
                    yield output.build_prediction()
                else:
                    yield output.to_record()

    def read_records(
        self, records: Iterable[InputRecord], options: PredictOptions | None = None
    ) -> Generator[ReaderOutput | ErrorRecord | CitedError, None, None]:
        """Yield each query's ranked spans or its error. Internal: programs call `predict`."""
        planner, pool = self._require_planner(), SearchPool()
        self._search_pools.add(pool)
        plan = planner.plan_records(records, options or PredictOptions(), pool)

        def get_depth() -> int:
            return planner.router.queue_depth or 1

        def measure_step(step: object) -> float:
            return get_depth() / _QUEUED_BATCH_COUNT if isinstance(step, BatchStep) else 1

        steps = prefetch_items(plan, get_depth, cancel_step, measure_step)
        try:
            with closing(pool), closing(steps):
                for step in cast("Iterator[Step]", flatten_steps(steps)):
                    if isinstance(step, WindowStep):
                        step.accumulator.add_window(step.window, step.scores.result())
                        continue
                    output = step.result() if isinstance(step, Future) else step
                    self._require_planner()  # a search that `close` aborted is incomplete
                    yield output
        except (CancelledError, RuntimeError):  # as raised by an executor after its shutdown
            self._require_planner()
            raise

    def close(self) -> None:
        """Stop the worker threads and release the models.

        Calling it again has no effect. Any other use of the reader then raises `MrcError`.
        """
        planner, self._planner = self._planner, None
        for pool in list(self._search_pools):
            pool.close()
        if planner:
            planner.router.close()

    def __enter__(self) -> Self:
        self._require_planner()
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def _require_planner(self) -> Planner:
        if self._planner is None:
            raise UsageError("the reader is closed. Create another with Reader.load().")
        return self._planner


def _reject_unknown_options(names: Iterable[str]) -> None:
    for name in names:
        valid_names = [field.name for field in fields(PredictOptions)]
        hint = suggest_name(name, valid_names) or f"The options are {', '.join(valid_names)}."
        raise UsageError(f"unknown option '{name}'. {hint}")
