"""The CPU runtime: one window per call, on one single-threaded stream per core.

Windows in a batch would share an int8 activation scale, making an answer depend on the batch.
Windows that arrive serially would leave the other cores idle, so they use a second, multithreaded
session. Its threads partition matrix products by rows or columns, which changes no score.
"""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from time import perf_counter
from typing import Any

from mrc_cli.features.windows import InputArrays, WindowScores
from mrc_cli.runtimes.hardware import count_usable_cores

_MAX_THREADS_PER_WINDOW = 8
# The multithreaded session is opened after this many slow serial windows. It exceeds 2 because
# the first and last window of any job may be serial.
_SERIAL_WINDOW_THRESHOLD = 3
_SLOW_WINDOW_SECONDS = 0.01


def open_session(model: Path | bytes, thread_count: int = 1) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and read at import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = thread_count, 1
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle between calls
    options.log_severity_level = 4  # errors are also raised as exceptions
    options.enable_mem_pattern = False  # it would keep a memory plan for every window length
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def build_input_feed(session: Any, window: InputArrays) -> InputArrays:
    """Select the arrays that the graph uses, and add a batch dimension."""
    return {node.name: window[node.name][None] for node in session.get_inputs()}


class OnnxRuntime:
    def __init__(self, path: Path, allows_threads: bool = False) -> None:
        self.stream_count = count_usable_cores()
        self.queue_depth = 8 * self.stream_count
        self._path = path
        self._session = open_session(path)
        self._threaded_session: Any = None
        self._executor = ThreadPoolExecutor(self.stream_count, thread_name_prefix="mrc-stream")
        self._thread_count = min(
            self.stream_count, _MAX_THREADS_PER_WINDOW if allows_threads else 1
        )
        self._pending: set[object] = set()
        self._serial_window_counter = count(1)

    def submit(self, window: InputArrays) -> Future[WindowScores]:
        self._pending.add(key := object())
        future = self._executor.submit(self._score_window, window)
        future.add_done_callback(lambda _: self._pending.discard(key))
        return future

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        self._session = self._threaded_session = None

    def _score_window(self, window: InputArrays) -> WindowScores:
        start_time = perf_counter()
        session = (len(self._pending) == 1 and self._threaded_session) or self._session
        outputs = session.run(None, build_input_feed(session, window))
        was_slow = perf_counter() - start_time >= _SLOW_WINDOW_SECONDS
        had_idle_cores = was_slow and len(self._pending) == 1 and self._thread_count > 1
        if had_idle_cores and next(self._serial_window_counter) == _SERIAL_WINDOW_THRESHOLD:
            self._executor.submit(self._open_threaded_session)
        starts, ends, single_tokens, null, *attention = (output[0] for output in outputs)
        return WindowScores(starts, ends, single_tokens, float(null), *attention)

    def _open_threaded_session(self) -> None:
        self._threaded_session = open_session(self._path, self._thread_count)
