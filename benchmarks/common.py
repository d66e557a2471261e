"""Helpers common to the benchmarks."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from random import Random
from typing import IO, NamedTuple

import orjson

import mrc_cli
from mrc_cli import runs
from mrc_cli.export.cache import detect_int8_weight_limit
from mrc_cli.records import Record, encode_json_line
from mrc_cli.runtimes.hardware import count_usable_cores

MODEL = "deepset/roberta-base-squad2"
MRC = [sys.executable, "-m", "mrc_cli"]
PREDICT = [*MRC, "predict"]
POLL_SECONDS = 0.005


class Row(NamedTuple):
    """A row of the speed table."""

    benchmark: str
    mrc: str
    baseline: str
    ratio: str


class StreamTiming(NamedTuple):
    """A command's output records, and the seconds from its start to the first and the last."""

    records: list[Record]
    first_seconds: float
    total_seconds: float

    @property
    def rate(self) -> float:
        """The records per second after the first."""
        return (len(self.records) - 1) / (self.total_seconds - self.first_seconds)


def describe_machine() -> str:
    cpu_info_path = Path("/proc/cpuinfo")
    cpu_info = cpu_info_path.read_text() if cpu_info_path.exists() else ""
    match = re.search(r"model name\s*: (.*)", cpu_info)
    vnni = "with" if detect_int8_weight_limit() == 127 else "without"
    cpu_name = match[1] if match else platform.processor()
    return f"{cpu_name}, {vnni} VNNI, {count_usable_cores()} cores"


def write_records(records: Iterable[Record], path: Path) -> Path:
    path.write_bytes(b"".join(map(encode_json_line, records)))
    return path


def sample_records(records: list[Record], count: int) -> list[Record]:
    """Return a seeded random sample, in the original order."""
    return [records[index] for index in sorted(Random(0).sample(range(len(records)), count))]


def time_command(command: list, output_stream: IO | int = subprocess.DEVNULL) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=output_stream, stderr=output_stream)
    return time.perf_counter() - start


def time_stream(command: list) -> StreamTiming:
    """Time a command that writes JSONL. Its output goes to a file, whose size is polled."""
    with tempfile.TemporaryFile() as output:
        start = last_change = time.perf_counter()
        first_change, size, is_running = None, 0, True
        with subprocess.Popen(command, stdout=output) as process:
            while is_running:
                time.sleep(POLL_SECONDS)
                is_running = process.poll() is None
                if size < (size := os.fstat(output.fileno()).st_size):
                    last_change = time.perf_counter()
                    first_change = first_change or last_change - POLL_SECONDS
        if process.returncode or first_change is None:
            sys.exit(f"exit status {process.returncode} from: {' '.join(map(str, command))}")
        output.seek(0)
        records = list(map(orjson.loads, output))
    return StreamTiming(records, first_change - start, last_change - start)


def compute_f1(records: Iterable[Record]) -> float:
    return mrc_cli.evaluate(records)[0]["f1"]


def load_articles(source: str) -> list[list[Record]]:
    articles = groupby(mrc_cli.load(source), lambda record: record["title"])
    return [list(records) for _, records in articles]


def load_test_articles(source: str) -> list[list[Record]]:
    """Load every second article: the half that is not used for tuning or calibration."""
    return load_articles(source)[1::2]


def run_predict(questions: Path, *flags: str, model: str = MODEL) -> tuple[list[Record], float]:
    """Return the predictions and wall-clock seconds of `mrc predict`, with a warm export cache."""
    command = [*PREDICT, "--model", model, *flags]
    with questions.open("rb") as lines:
        warm_up = orjson.loads(lines.readline()) | {"context": "1 2 3"}
    subprocess.run(command, input=encode_json_line(warm_up), check=True, capture_output=True)
    start = time.perf_counter()
    process = subprocess.run([*command, questions], check=True, capture_output=True)
    seconds = time.perf_counter() - start
    return [orjson.loads(line) for line in process.stdout.splitlines()], seconds


def ensure_trained_run(
    run: Path, model: str, data: str | Path, dev: Path, settings: Record, *flags: str
) -> Path:
    """Return the run's directory, after training or resuming it if it is not finished."""
    command = ["--model", model, "--data", data, "--dev", dev, "--recipe", "fast", "--out", run]
    command += [*flags, *(f"--set={name}={value}" for name, value in settings.items())]
    if runs.is_run(run):
        if runs.Run.open(run).manifest.finished:
            return run
        command = ["--resume", run]
    subprocess.run([*MRC, "train", *command], check=True, stdout=sys.stderr)
    return run


def format_interval(scores: Record, score: str) -> str:
    return "{:.1f} ({:.1f} to {:.1f})".format(scores[score], *scores[f"{score}_ci"])


def print_table(rows: list[Record]) -> None:
    header = list(dict.fromkeys(name for row in rows for name in row))
    body = [[row.get(name, "") for name in header] for row in rows]
    lines = [header, ["---"] * len(header), *body]
    print(*(f"| {' | '.join(map(str, cells))} |" for cells in lines), "", sep="\n")
