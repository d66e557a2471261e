"""Routing of records to engines, and ownership of the engines' runtimes."""

from collections.abc import Callable

from mrc_cli.errors import MrcError, RecordError
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record
from mrc_cli.runtimes.engine import Engine
from mrc_cli.tasks import Task

EngineSelector = Callable[[str, Task], Engine]


class EngineRouter:
    """Selects the engine for a language and task, and checks that it supports them."""

    def __init__(self, engine: Engine | EngineSelector, lang: str | None) -> None:
        self.engine, self._lang = engine, lang
        self.model_name: str | None = getattr(engine, "name", None)
        self.queue_depth = 0  # the maximum over the runtimes in use; 0 until the first is used
        self._engines = {engine} if isinstance(engine, Engine) else set()

    def resolve_language(self, record: Record) -> str:
        return detect_language({"lang": self._lang} if self._lang else record)

    def select_engine(self, lang: str, task: Task) -> Engine:
        """Return the engine for `lang` and `task`, loading it on first use.

        Raises:
            RecordError: No engine supports this record, but other records can be answered.
            MrcError: The first engine cannot be loaded.
        """
        try:
            engine = self.engine if isinstance(self.engine, Engine) else self.engine(lang, task)
        except MrcError as error:
            if not self.queue_depth:
                raise
            raise RecordError(str(error)) from error
        self._engines.add(engine)
        self.queue_depth = max(self.queue_depth, engine.runtime.queue_depth)
        if engine.task != task:
            query = "a question" if task.has_question else f"a {task.query_field} and no question"
            raise RecordError(
                f"{engine.name} is a {engine.task.name} reader, and this record has {query}. "
                "Pass another --model."
            )
        if engine.languages and lang not in engine.languages and not self._lang:
            raise RecordError(
                f"{engine.name} reads {', '.join(engine.languages)}, and this record is in "
                f"'{lang}'. Pass another --model, or override the language with --lang."
            )
        return engine

    def close(self) -> None:
        while self._engines:
            self._engines.pop().runtime.close()
