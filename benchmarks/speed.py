"""The speed table: each row is a ratio to its peer or baseline, measured in the same run.

`reading` takes about 12 minutes and `commands` 1. The other suites train, for two hours in all, and
keep their runs in --out; delete that directory to measure them again. Use an idle machine.
"""

import argparse
import compileall
import tempfile
from pathlib import Path

import speed_commands
import speed_reading
import speed_training
from common import describe_machine, print_table

import mrc_cli

SUITES = {
    "reading": speed_reading.benchmark_prediction,
    "commands": speed_commands.benchmark_commands,
    "heads": speed_training.benchmark_heads,
    "training": speed_training.benchmark_training,
    "student": speed_training.benchmark_student,
    "half-hour": speed_training.benchmark_half_hour,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
    parser.add_argument("--out", type=Path, default=Path("runs/speed"))
    arguments = parser.parse_args()
    if unknown := set(arguments.suites).difference(SUITES):
        parser.error(f"unknown suite '{unknown.pop()}'")
    compileall.compile_dir(Path(mrc_cli.__file__).parent, quiet=1)  # as an installer does
    with tempfile.TemporaryDirectory() as temporary_directory:
        suites = [SUITES[name] for name in arguments.suites or SUITES]
        rows = [row for suite in suites for row in suite(Path(temporary_directory), arguments.out)]
    print(f"{describe_machine()}\n")
    print_table([row._asdict() for row in rows])


if __name__ == "__main__":
    main()
