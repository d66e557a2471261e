"""Measure time to first answer and peak memory of CPU inference. Requires Linux."""

import compileall
import re
import subprocess
import sys
import threading
from pathlib import Path
from statistics import median

from common import MODEL, PREDICT, describe_machine, sample_records
from peers import time_first_answer

import mrc_cli
from mrc_cli.export.cache import detect_int8_weight_limit, get_export_directory
from mrc_cli.records import Record, encode_json_line
from mrc_cli.runtimes.model_loaders import resolve_model

# The lower bound: load the same ONNX file and run a window of the same length.
BASELINE_SCRIPT = """
import os, sys
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
window = {"ids": numpy.arange(4, 164)[None], "context_positions": numpy.arange(14, 159)[None]}
sys.stdin.readline()
print(session.run(None, window)[-1].item(), flush=True)
"""
COMMAND = [*PREDICT, "--model", MODEL]
RECORD = {"question": "Which word comes after the word for nine?", "context": "one ten " * 72}


def measure_first_answer() -> None:
    compileall.compile_dir(Path(mrc_cli.__file__).parent, quiet=1)  # as an installer does
    graph = get_export_directory(resolve_model(MODEL), detect_int8_weight_limit()) / "network.onnx"
    commands = [COMMAND, [sys.executable, "-c", BASELINE_SCRIPT, graph]]
    rounds = [[time_first_answer(command, RECORD) for command in commands] for _ in range(21)]
    seconds, baseline = map(median, zip(*rounds, strict=True))
    ratio = seconds / baseline
    print(f"first answer: {seconds:.2f} s; minimal script: {baseline:.2f} s; ratio: {ratio:.2f}")


def measure_peak_memory(records: list[Record], *flags: str) -> None:
    with subprocess.Popen(
        [*COMMAND, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:

        def send_records() -> None:
            process.stdin.writelines(map(encode_json_line, records))
            process.stdin.flush()

        threading.Thread(target=send_records).start()
        status_path = Path(f"/proc/{process.pid}/status")
        peaks = []
        for count in range(1, len(records) + 1):
            process.stdout.readline()
            if count in (len(records) // 10, len(records)):
                kilobytes = re.search(r"VmHWM:\s*(\d+)", status_path.read_text())
                peaks.append(f"{int(kilobytes[1]) * 1024 / 1e6:.0f} MB after {count:,} questions")
        process.kill()
    print(" ".join(["peak memory", *flags]) + ":", ", ".join(peaks))


def main() -> None:
    records = sample_records(list(mrc_cli.load("squad:dev")), 3000)
    print(f"{MODEL}; {describe_machine()}")
    measure_first_answer()
    measure_peak_memory(records)
    measure_peak_memory(records[:300], "--exact")


if __name__ == "__main__":
    main()
