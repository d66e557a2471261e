"""The runtime of rule-based readers, which scores windows on the calling thread."""

from collections.abc import Callable
from concurrent.futures import Future

from mrc_cli.features.windows import InputArrays, WindowScores


class RuleRuntime:
    stream_count, queue_depth = 1, 64

    def __init__(self, rule: Callable[[InputArrays], WindowScores]) -> None:
        self._rule = rule

    def submit(self, window: InputArrays) -> Future[WindowScores]:
        future: Future[WindowScores] = Future()
        future.set_result(self._rule(window))
        return future

    def close(self) -> None:
        """Do nothing: a rule has no threads or sessions."""
