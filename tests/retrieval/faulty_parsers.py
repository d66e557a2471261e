"""Calls that fail in a worker process. The worker imports this module, so it must stay light."""

import os
import signal
import time

from mrc_cli.retrieval.indexing import index_file


def index_faulty_file(key, path, encoding):
    print("output that must not reach the protocol")
    if path.stem == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if path.stem == "hang":
        time.sleep(600)
    if path.stem == "raise":
        raise ValueError("bad state")
    return index_file(key, path, encoding)
