"""`mrc predict` on SQuAD dev with a GPU, compared with `--exact` and the transformers pipeline.

The rate of `mrc` counts the answers after the first. That of the pipeline excludes model loading.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import orjson
from common import MODEL, PREDICT, compute_f1, print_table, time_stream, write_records
from peers import BENCHMARK_DIRECTORY, install_peer_environment, time_first_answer

import mrc_cli
from mrc_cli.models import hub
from mrc_cli.records import Record


def measure_mrc(model: str, questions: Path, first_record: Record) -> Iterator[Record]:
    command = [*PREDICT, "--model", model]
    seconds = time_first_answer(command, first_record)
    yield {"program": "`mrc`, first use", "first answer": f"{seconds:.1f} s"}
    for label, flags in (("`mrc`", []), ("`mrc --exact`", ["--exact"])):
        timing = time_stream([*command, *flags, questions])
        yield {
            "program": label,
            "first answer": f"{time_first_answer([*command, *flags], first_record):.1f} s",
            "questions per second": f"{timing.rate:,.0f}",
            "whole command": f"{timing.total_seconds:.1f} s",
            "F1": f"{compute_f1(timing.records):.2f}",
        }


def measure_peer(arguments: argparse.Namespace, questions: Path, records: list[Record]) -> Record:
    site, environment = arguments.peer_site, dict(os.environ)
    if site:
        environment["PYTHONPATH"] = str(site)
    python = arguments.peer_python or (sys.executable if site else install_peer_environment())
    script, model = BENCHMARK_DIRECTORY / "peer_gpu_pipeline.py", arguments.model
    command = [python, script, hub.fetch_checkpoint(model), questions, arguments.device]
    result = orjson.loads(subprocess.check_output(command, env=environment))
    predictions = [
        record | {"prediction": {"text": text}}
        for record, text in zip(records, result["answers"], strict=True)
    ]
    return {
        "program": f"the pipeline in fp16, batch size {result['batch_size']}",
        "questions per second": f"{len(records) / result['seconds']:,.0f}",
        "F1": f"{compute_f1(predictions):.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="a hub name or a checkpoint directory")
    parser.add_argument("--data", default="squad:dev", help="labelled questions")
    parser.add_argument("--device", default="cuda", choices=["cuda", "mps", "cpu"])
    parser.add_argument("--skip-peer", action="store_true")
    parser.add_argument("--peer-python", help="an interpreter with transformers 4.57")
    parser.add_argument("--peer-site", type=Path, help="a directory with transformers 4.57")
    arguments = parser.parse_args()
    records = list(mrc_cli.load(arguments.data))
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(MRC_DEVICE=arguments.device, MRC_CACHE_DIR=str(Path(name, "cache")))
        questions = write_records(records, Path(name, "questions.jsonl"))
        print_table(list(measure_mrc(arguments.model, questions, records[0])))
        if not arguments.skip_peer:
            sys.stdout.flush()
            print_table([measure_peer(arguments, questions, records)])


if __name__ == "__main__":
    main()
