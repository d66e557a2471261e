"""Fault injection into `mrc` subprocesses, which are forked to avoid importing torch again."""

import gc
import multiprocessing
import os
import pty
import resource
import signal
import sys
import threading
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import torch
from tqdm import tqdm

from mrc_cli.commands import app
from mrc_cli.export.cache import detect_int8_weight_limit
from tests.conftest import CommandResult

KILLED = -signal.SIGKILL
_TIMEOUT_SECONDS = 120


class ForkedCommand:
    """A forked `mrc` process that first calls `fault`. With `terminal`, stderr goes to stdout."""

    def __init__(self, *arguments, fault=None, terminal=False):
        self._read_descriptors, write_descriptors = zip(
            pty.openpty() if terminal else os.pipe(), os.pipe(), strict=True
        )
        if terminal:
            tty.setraw(write_descriptors[0])
        with Path(os.devnull).open() as null_device:
            streams = (
                null_device.fileno(),
                write_descriptors[0],
                write_descriptors[0 if terminal else 1],
            )
            self.process = multiprocessing.get_context("fork").Process(
                target=_run_main, args=(arguments, streams, fault)
            )
            self.process.start()
        for descriptor in write_descriptors:
            os.close(descriptor)

    def wait(self):
        with ThreadPoolExecutor(2) as executor:
            texts = executor.map(_read_until_eof, self._read_descriptors)
            self.process.join(_TIMEOUT_SECONDS)
            has_ended = not self.process.is_alive()
            self.process.kill()
        assert has_ended
        return CommandResult(self.process.exitcode, *texts)


def run_forked(*arguments, **options):
    return ForkedCommand(*arguments, **options).wait()


def _run_main(arguments, streams, fault):
    gc.freeze()  # otherwise garbage collection would copy every page of the parent
    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
    sys.stdin, sys.stdout, sys.stderr = map(os.fdopen, range(3), "rww", (-1, -1, 1))
    sys.argv = ["mrc", *map(str, arguments)]
    # Reset state that a new process would not inherit. OpenMP's threads do not survive a fork.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(1)
    tqdm.set_lock(threading.RLock())
    detect_int8_weight_limit.cache_clear()
    if fault:
        fault()
    app.main()


def _read_until_eof(descriptor):
    data = b""
    with suppress(OSError):  # a pseudo-terminal raises EIO at end of file
        while chunk := os.read(descriptor, 2**16):
            data += chunk
    os.close(descriptor)
    return data.decode()


def signal_before_rename(name, number=1, send=signal.SIGKILL):
    """Return a fault that signals before the `number`th rename to a path ending in `name`."""
    rename_counter = count(1)

    def signal_on_rename(event, arguments):
        if (
            event == "os.rename"
            and str(arguments[1]).endswith(name)
            and next(rename_counter) == number
        ):
            os.kill(os.getpid(), send)

    return lambda: sys.addaudithook(signal_on_rename)


def limit_file_size(max_bytes, fatal=False):
    """Return a fault that limits file size. If `fatal`, exceeding the limit kills the process."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)

    return set_limits


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def list_hidden_files(directory):
    return sorted(path.name for path in directory.rglob(".*"))
