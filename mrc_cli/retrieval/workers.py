"""Worker processes that survive a crash or a timeout in any one call.

`multiprocessing` does not fit: `fork` is unsafe in a process with threads, `spawn` runs a script
with no `__main__` guard again, and one dead worker breaks a whole `ProcessPoolExecutor`.
"""

import faulthandler
import logging
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from io import BufferedReader
from logging.handlers import QueueHandler
from queue import SimpleQueue
from tempfile import TemporaryFile
from threading import Lock
from typing import Any, cast

from mrc_cli.errors import MrcError, describe_exception

_BOOTSTRAP = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as m; m.serve_calls()"
_TIMEOUT_MARKER = b"Timeout ("  # how faulthandler starts its report


class WorkerError(MrcError):
    """A call raised an exception, or its process died."""


class WorkerTimeoutError(WorkerError):
    """A call exceeded its timeout."""


class WorkerPool:
    """Runs calls in up to `worker_count` processes, which start on demand."""

    def __init__(self, worker_count: int) -> None:
        self._executor = ThreadPoolExecutor(worker_count, thread_name_prefix="mrc-worker")
        self._workers: list[_Worker] = []
        self._idle_workers: list[_Worker] = []
        self._lock = Lock()
        self._is_closed = False

    def submit[T](self, call: Callable[[], T], timeout_seconds: float) -> Future[T]:
        """Schedule a picklable `call`. The future raises `WorkerError` if it fails."""
        return self._executor.submit(self._run_call, call, timeout_seconds)

    def close(self) -> None:
        """Cancel the remaining calls and end the processes."""
        with self._lock:
            self._is_closed = True
        for worker in self._workers:
            worker.process.kill()
        self._executor.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _run_call(self, call: Callable[[], Any], timeout_seconds: float) -> Any:
        with self._lock:
            if self._is_closed:
                raise WorkerError("the worker pool is closed")
            if not self._idle_workers:
                self._workers.append(_Worker())
                self._idle_workers.append(self._workers[-1])
            worker = self._idle_workers.pop()
        result, error_message, log_records = worker.run_call(call, timeout_seconds)
        self._idle_workers.append(worker)
        for record in log_records:
            if (logger := logging.getLogger(record.name)).isEnabledFor(record.levelno):
                logger.handle(record)
        if error_message:
            raise WorkerError(error_message)
        return result


class _Worker:
    def __init__(self) -> None:
        with ExitStack() as stack:
            self._stderr = stack.enter_context(TemporaryFile())
            self.process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._stderr,
                    env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                )
            )
            self._resources = stack.pop_all()

    def run_call(self, call: Callable[[], Any], timeout_seconds: float) -> Any:
        """Return the worker's response, or close the worker and raise if it died."""
        assert self.process.stdin and self.process.stdout
        request, stderr_offset = pickle.dumps((call, timeout_seconds)), self._stderr.tell()
        try:
            self.process.stdin.write(request)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with suppress(subprocess.TimeoutExpired):  # then it is killed
                self.process.wait(timeout=5)
            self.process.kill()
            status = self.process.wait()
            self._stderr.seek(stderr_offset)
            output = self._stderr.read()
            self.close()
            if _TIMEOUT_MARKER in output:
                raise WorkerTimeoutError(f"timed out after {timeout_seconds:.0f} s") from error
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            last_lines = output.decode(errors="replace").strip().splitlines()[-1:]
            raise WorkerError(": ".join([str(cause), *last_lines])) from error

    def close(self) -> None:
        with suppress(OSError):  # unsent input cannot be flushed to a dead process
            self._resources.close()


def serve_calls() -> None:
    """Run pickled calls from stdin until it closes. The process exits if one times out."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    responses = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library may print
    log_queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logger = logging.getLogger("mrc_cli")
    logger.addHandler(QueueHandler(log_queue))
    logger.setLevel(logging.INFO)
    requests = cast(BufferedReader, sys.stdin.buffer)
    while requests.peek(1):
        call, timeout_seconds = pickle.load(requests)
        # This watchdog needs no GIL, so it also ends a hang in native code.
        faulthandler.dump_traceback_later(timeout_seconds, exit=True)
        try:
            result, error_message = call(), None
        except Exception as error:
            result, error_message = None, describe_exception(error)
        faulthandler.cancel_dump_traceback_later()
        log_records = [log_queue.get() for _ in range(log_queue.qsize())]
        pickle.dump((result, error_message, log_records), responses)
        responses.flush()
