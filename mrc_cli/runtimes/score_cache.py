"""A cache of window scores, for jobs that read the same records under several thresholds."""

from concurrent.futures import Future
from functools import partial
from hashlib import blake2b

from mrc_cli.features.windows import InputArrays, WindowScores
from mrc_cli.runtimes.engine import Runtime


class CachingRuntime:
    """A runtime that keeps the scores of every window, about 12 bytes a token, in memory."""

    def __init__(self, runtime: Runtime) -> None:
        self.stream_count, self.queue_depth = runtime.stream_count, runtime.queue_depth
        self._runtime = runtime
        self._completed: dict[bytes, Future[WindowScores]] = {}

    def submit(self, window: InputArrays) -> Future[WindowScores]:
        key = _hash_window(window)
        if key in self._completed:
            return self._completed[key]
        future = self._runtime.submit(window)
        future.add_done_callback(partial(self._store_future, key))
        return future

    def close(self) -> None:
        self._runtime.close()
        self._completed.clear()

    def _store_future(self, key: bytes, future: Future[WindowScores]) -> None:
        # Pending futures are not shared: a search cancels those past its early stop.
        if not future.cancelled():
            self._completed[key] = future


def _hash_window(window: InputArrays) -> bytes:
    digest = blake2b(digest_size=16)
    for name, array in window.items():
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    return digest.digest()
