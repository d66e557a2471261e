"""Index many one-page documents, then time a question from process start. Requires Linux.

A page is about 3,000 characters of random SQuAD paragraphs, with a reference number of its own.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

import orjson
from common import MODEL, PREDICT, describe_machine

import mrc_cli
from mrc_cli.cache import compute_digest, get_cache_directory
from mrc_cli.files import list_files, remove_path

PAGE_CHARACTERS = 3000
FILES_PER_DIRECTORY = 1000
QUESTION = "Who inspected the harbour crane at Port Ellery?"
INDEX_SCRIPT = "import sys, mrc_cli; mrc_cli.Collection.open(sys.argv[1])"
# Linux counts the parent's memory at the fork, so a small process starts the measured one.
MEASURE_SCRIPT = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print([status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])"""


def write_documents(directory: Path, count: int) -> None:
    paragraphs = sorted({record["context"] for record in mrc_cli.load("squad:dev")})
    rng = Random(0)
    for index in range(count):
        text = f"Reference R{rng.getrandbits(40):x}"
        while len(text) < PAGE_CHARACTERS:
            text += f"\n\n{rng.choice(paragraphs)}"
        path = directory / f"{index // FILES_PER_DIRECTORY}/{index}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text[:PAGE_CHARACTERS])


def write_answer_file(directory: Path, name: str) -> None:
    (directory / "0/0.txt").write_text(f"{name} inspected the harbour crane at Port Ellery.")


def measure_command(name: str, command: list, expected: str | None = None) -> None:
    """Print the wall-clock time, CPU time (with workers) and peak memory of `command`."""
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, "-S", "-c", MEASURE_SCRIPT, *command])
    seconds = time.perf_counter() - start
    *lines, (status, cpu_seconds, kibibytes) = map(orjson.loads, output.splitlines())
    assert status == 0
    assert expected is None or lines[0]["prediction"]["text"] == expected, lines
    megabytes = kibibytes * 1024 / 1e6
    print(f"| {name} | {seconds:.2f} | {cpu_seconds:.2f} | {megabytes:.0f} |", flush=True)


def run_benchmark(directory: Path, count: int, model: str) -> None:
    write_documents(directory, count)
    write_answer_file(directory, "Marta Quill")
    predict = [*PREDICT, "--model", model, "--question", QUESTION]
    subprocess.run([*predict, "--context", "Export the model."], check=True, capture_output=True)
    print(f"{describe_machine()}\n\n| | seconds | CPU seconds | MB |\n{'| --- ' * 4}|")
    measure_command("a question with no documents", [*predict, "--context", "Nobody did."])
    measure_command(f"index {count:,} documents", [sys.executable, "-c", INDEX_SCRIPT, directory])
    predict += ["--docs", directory]
    for _ in range(3):
        measure_command("a question", predict, "Marta Quill")
    write_answer_file(directory, "Owen Tarn")
    measure_command("a question after one file changed", predict, "Owen Tarn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--model", default=MODEL)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory).resolve()
        index_directory = get_cache_directory("indexes") / compute_digest(directory)
        try:
            run_benchmark(directory, options.documents, options.model)
            size = sum(file.stat().st_size for file in list_files(index_directory))
            print(f"\nThe index takes {size / 1e6:.0f} MB.")
        finally:
            remove_path(index_directory)


if __name__ == "__main__":
    main()
