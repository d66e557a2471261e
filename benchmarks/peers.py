"""Running transformers 4.57.6, which is installed into a separate environment on first use."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path

import orjson
from common import MODEL

from mrc_cli.models import hub
from mrc_cli.records import Record, encode_json_line

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent
PEER_ENVIRONMENT = BENCHMARK_DIRECTORY.parent / f".venv-peer-{sys.implementation.cache_tag}"
WARM_UP = {"question": "What is it?", "context": "It is a test."}

QueryFunction = Callable[[Record], tuple[Record, float]]


@cache
def install_peer_environment() -> Path:
    python = PEER_ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    uv_command = [sys.executable, "-m", "uv", "--quiet"]
    if not python.exists():
        subprocess.run(
            [*uv_command, "venv", "--python", sys.executable, PEER_ENVIRONMENT], check=True
        )
    packages = ["transformers==4.57.6", "accelerate", f"torch=={version('torch').split('+')[0]}"]
    # Without bytecode, the peer's start-up time would include compiling its imports.
    install_options = ["--python", python, "--compile-bytecode"]
    subprocess.run([*uv_command, "pip", "install", *install_options, *packages], check=True)
    return python


def build_pipeline_command() -> list[str | Path]:
    """Build the pipeline's command. With a local model directory, it makes no hub request."""
    return [
        install_peer_environment(),
        BENCHMARK_DIRECTORY / "peer_pipeline.py",
        hub.fetch_checkpoint(MODEL),
    ]


@contextmanager
def start_co_process(command: list[str | Path]) -> Iterator[QueryFunction]:
    """Yield a function from a record to its prediction and latency. The first includes start-up."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as process:

        def query_process(record: Record) -> tuple[Record, float]:
            start = time.perf_counter()
            process.stdin.write(encode_json_line(record))
            process.stdin.flush()
            if not (line := process.stdout.readline()):
                sys.exit(f"no answer from: {' '.join(map(str, command))}")
            return orjson.loads(line), time.perf_counter() - start

        try:
            yield query_process
        finally:
            process.kill()


def time_first_answer(command: list[str | Path], record: Record) -> float:
    start = time.perf_counter()
    with start_co_process(command) as query_process:
        query_process(record)
        return time.perf_counter() - start


def query_records(
    query_process: QueryFunction, records: list[Record]
) -> tuple[list[Record], float]:
    predictions, seconds = zip(*map(query_process, records), strict=True)
    return list(predictions), sum(seconds)


def run_pipeline(records: list[Record]) -> tuple[list[Record], float]:
    """Return the pipeline's predictions and total seconds, excluding model loading."""
    with start_co_process(build_pipeline_command()) as query_process:
        query_process(WARM_UP)
        return query_records(query_process, records)
