"""Time `mrc eval` against a baseline scorer, and `prepare` and `eval` on 10 times the input.

Usage: MRC_DATA_DIR=DIRECTORY python benchmarks/scoring.py [--repeats N] [--cpu-time]

Requires squad/dev-v1.1.json and squad/predictions/bert-ensemble.json in that directory, and Linux
or macOS. Times are end-to-end medians, including start-up. Exits with 1 if a target is missed.
"""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib.resources import files
from pathlib import Path
from statistics import median
from typing import NamedTuple

MRC = [sys.executable, "-m", "mrc_cli"]
BASELINE = [sys.executable, Path(__file__).with_name("baseline_scorer.py")]
SCALE = 10
MAX_TIME_GROWTH = 12
MAX_MEMORY_GROWTH_MB = 10

Command = list[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run_once(command: Command, cpu_time: bool) -> Cost:
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    elapsed = time.perf_counter() - start
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime if cpu_time else elapsed, megabytes)


def measure_commands(commands: list[Command], repeats: int, cpu_time: bool) -> list[Cost]:
    """Return each command's median cost. Runs are interleaved, so load affects all equally."""
    rounds = [[run_once(command, cpu_time) for command in commands] for _ in range(repeats)]
    return [Cost(*map(median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def compare_with_baseline(gold: Path, predictions: Path, repeats: int, cpu_time: bool) -> bool:
    with tempfile.TemporaryDirectory() as temporary_directory:
        # Without the official checksum, every record is checked as `prepare` would.
        copy = Path(temporary_directory, "copy.json")
        copy.write_bytes(gold.read_bytes() + b"\n")
        commands_by_name: dict[str, Command] = {
            "mrc eval": [*MRC, "eval", predictions, "--data", gold],
            "baseline": [*BASELINE, gold, predictions],
            "mrc eval, on an unverified copy": [*MRC, "eval", predictions, "--data", copy],
        }
        commands = list(commands_by_name.values())
        outputs = [
            subprocess.check_output(command, stderr=subprocess.DEVNULL) for command in commands
        ]
        results = list(map(json.loads, outputs))
        costs = measure_commands(commands, repeats, cpu_time)
    print("| SQuAD dev | seconds | peak MB | EM | F1 |\n| --- | --- | --- | --- | --- |")
    for name, cost, scores in zip(commands_by_name, costs, results, strict=True):
        print(
            f"| {name} | {cost.seconds:.3f} | {cost.megabytes:.0f} "
            f"| {scores['em']:.4f} | {scores['f1']:.4f} |"
        )
    ratio = costs[0].seconds / costs[1].seconds
    print(f"\nmrc eval takes {ratio:.2f} times the baseline's time (target: at most 1)\n")
    return ratio <= 1 and all(abs(results[0][key] - results[1][key]) < 1e-4 for key in ("em", "f1"))


def write_inputs(gold: Path, predictions: Path, directory: Path, copies: int) -> None:
    """Write `copies` copies of SQuAD dev, with distinct ids and contexts to defeat caching."""
    directory.mkdir()
    answers = json.loads(predictions.read_bytes())
    articles, submission = [], {}
    with (directory / "records.jsonl").open("w", encoding="utf-8") as records:
        for copy in range(copies):
            for article in json.loads(gold.read_bytes())["data"]:
                articles.append(article)
                for paragraph in article["paragraphs"]:
                    paragraph["context"] += f" Copy {copy}."
                    for question in paragraph["qas"]:
                        predicted = answers[question["id"]]
                        question["id"] += f"-{copy}"
                        submission[question["id"]] = predicted
                        record = {
                            "id": question["id"],
                            "question": question["question"],
                            "context": paragraph["context"],
                            "answers": [
                                {"text": answer["text"], "start": answer["answer_start"]}
                                for answer in question["answers"]
                            ],
                            "prediction": {"text": predicted},
                        }
                        print(json.dumps(record, ensure_ascii=False), file=records)
    (directory / "gold.json").write_text(json.dumps({"version": "1.1", "data": articles}))
    (directory / "submission.json").write_text(json.dumps(submission))


def build_commands(directory: Path) -> dict[str, Command]:
    return {
        "prepare, JSONL": [*MRC, "prepare", directory / "records.jsonl"],
        "eval, JSONL": [*MRC, "eval", directory / "records.jsonl"],
        "prepare, SQuAD layout": [*MRC, "prepare", directory / "gold.json"],
        "eval --data, SQuAD layout": [
            *(*MRC, "eval", directory / "submission.json"),
            *("--data", directory / "gold.json"),
        ],
    }


def check_scaling(gold: Path, predictions: Path, repeats: int, cpu_time: bool) -> bool:
    passed = True
    with tempfile.TemporaryDirectory() as temporary_directory:
        small, large = Path(temporary_directory, "small"), Path(temporary_directory, "large")
        # In another process: a child's peak memory is never reported below its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, gold, predictions, small, 1).result()
            pool.submit(write_inputs, gold, predictions, large, SCALE).result()
        print(f"| command | 1x s | {SCALE}x s | growth | 1x MB | {SCALE}x MB |\n{'| --- ' * 6}|")
        for name in build_commands(small):
            small_cost, large_cost = measure_commands(
                [build_commands(small)[name], build_commands(large)[name]], repeats, cpu_time
            )
            growth = large_cost.seconds / small_cost.seconds
            print(
                f"| {name} | {small_cost.seconds:.2f} | {large_cost.seconds:.2f} | {growth:.1f} "
                f"| {small_cost.megabytes:.0f} | {large_cost.megabytes:.0f} |"
            )
            passed &= growth <= MAX_TIME_GROWTH
            passed &= (
                "JSONL" not in name
                or large_cost.megabytes - small_cost.megabytes <= MAX_MEMORY_GROWTH_MB
            )
    print(
        f"\ntargets: growth of at most {MAX_TIME_GROWTH}; "
        f"on JSONL, memory within {MAX_MEMORY_GROWTH_MB} MB of the smaller input's"
    )
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="15 times this for the baseline")
    parser.add_argument(
        "--cpu-time", action="store_true", help="measure CPU time, on a loaded machine"
    )
    options = parser.parse_args()
    squad = Path(os.environ.get("MRC_DATA_DIR", "")) / "squad"
    gold, predictions = squad / "dev-v1.1.json", squad / "predictions" / "bert-ensemble.json"
    if not (gold.is_file() and predictions.is_file()):
        parser.error(f"set MRC_DATA_DIR: {gold} and {predictions} are needed")
    compileall.compile_dir(str(files("mrc_cli")), quiet=1)  # as an installer does
    print(f"{'CPU' if options.cpu_time else 'Wall-clock'} time, {os.cpu_count()} cores\n")
    is_fast = compare_with_baseline(gold, predictions, 15 * options.repeats, options.cpu_time)
    is_linear = check_scaling(gold, predictions, options.repeats, options.cpu_time)
    print("every target met" if is_fast and is_linear else "a target was missed")
    sys.exit(not (is_fast and is_linear))


if __name__ == "__main__":
    main()
