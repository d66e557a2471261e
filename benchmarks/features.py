"""Time each feature on 10 and on 1,190 XQuAD questions: the command, then its Python function.

The function is timed in this process, with its imports and models already loaded. Pass a reader for
a language, such as zh=RUN, to also time `predict` on a tenth of the questions.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import (
    MRC,
    describe_machine,
    print_table,
    run_predict,
    sample_records,
    time_command,
    write_records,
)

import mrc_cli
from mrc_cli.records import Record


def time_command_and_function(arguments: list, function: Callable[[], object]) -> str:
    start = time.perf_counter()
    list(function())
    function_seconds = time.perf_counter() - start
    return f"{time_command([*MRC, *arguments]):.2f}, {function_seconds:.2f}"


def time_features(records: list[Record], model: str | None, temporary_directory: Path) -> Record:
    questions = write_records(records, temporary_directory / "questions.jsonl")
    answers = write_records(
        run_predict(questions, model="sliding-window")[0], temporary_directory / "answers.jsonl"
    )
    cells = {
        "prepare": time_command_and_function(
            ["prepare", questions], lambda: mrc_cli.load(questions)
        ),
        "eval": time_command_and_function(
            ["eval", answers], lambda: mrc_cli.evaluate(mrc_cli.load(answers))
        ),
        "analyze": f"{time_command([*MRC, 'analyze', answers, '--by=question-type']):.2f}",
        "annotate-stats": f"{time_command([*MRC, 'annotate-stats', questions]):.2f}",
    }
    if model:
        subset = write_records(records[::10], temporary_directory / "fewer.jsonl")
        reader = mrc_cli.Reader.load(model)
        command = ["predict", "--model", model, subset]
        cells["predict"] = time_command_and_function(command, lambda: reader.predict(records[::10]))
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="LANG=MODEL")
    models = dict(argument.split("=", 1) for argument in parser.parse_args().readers)
    rows = []
    with tempfile.TemporaryDirectory() as temporary_directory:
        for lang in ("en", "zh", "vi"):
            records = list(mrc_cli.load(f"xquad-{lang}"))
            time_features(
                list(mrc_cli.load(f"sample-{lang}")), None, Path(temporary_directory)
            )  # warm up imports
            for subset in (sample_records(records, 10), records):
                cells = time_features(subset, models.get(lang), Path(temporary_directory))
                rows.append({"": f"{lang}, {len(subset):,}", **cells})
    print(f"{describe_machine()}\n")
    print_table(rows)


if __name__ == "__main__":
    main()
