"""Rows of the speed table: the commands that need no model, on ten records."""

import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import MRC, Row, run_predict, sample_records, time_command, write_records

import mrc_cli

REPEAT_COUNT, RECORD_COUNT = 21, 10
BASELINE = "import typer, rich.table"
SEGMENTERS = {
    "en": "",
    "zh": "; import jieba; jieba.initialize()",
    "vi": "; from pyvi import ViTokenizer",
}


def benchmark_commands(temporary_directory: Path, _: Path) -> Iterator[Row]:
    for lang, segmenter in SEGMENTERS.items():
        records = sample_records(list(mrc_cli.load(f"xquad-{lang}")), RECORD_COUNT)
        questions = write_records(records, temporary_directory / "ten.jsonl")
        answers = write_records(
            run_predict(questions, model="sliding-window")[0], temporary_directory / "answers.jsonl"
        )
        commands = {
            **({"--help": []} if lang == "en" else {}),
            "prepare": [questions],
            "eval": [answers],
            "analyze": [answers, "--by", "answer-length"],
        }
        command_lines = [[sys.executable, "-c", BASELINE + segmenter]]
        command_lines += [[*MRC, name, *arguments] for name, arguments in commands.items()]
        rounds = [
            list(map(time_command, command_lines))
            for _ in range(REPEAT_COUNT if lang == "en" else 7)
        ]
        baseline, *timings = map(median, zip(*rounds, strict=True))
        yield Row(
            f"{', '.join(f'`{name}`' for name in commands)}; {lang}",
            f"{', '.join(f'{seconds * 1e3:.0f}' for seconds in timings)} ms",
            f"imports only: {baseline * 1e3:.0f} ms",
            f"{', '.join(f'{seconds / baseline:.1f}' for seconds in timings)} times its time",
        )
