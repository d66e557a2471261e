"""Rows of the speed table that need trained readers, all on CMRC 2018 with bert-base-chinese."""

import subprocess
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import orjson
from common import (
    MRC,
    Row,
    compute_f1,
    ensure_trained_run,
    run_predict,
    sample_records,
    time_command,
    write_records,
)
from peers import BENCHMARK_DIRECTORY, install_peer_environment

import mrc_cli
from mrc_cli.records import Record
from mrc_cli.training.recipes import EMBEDDINGS_ONLY_FRACTION

DATA, ENCODER = "cmrc2018", "google-bert/bert-base-chinese"
BASELINE_MINUTES, MRC_MINUTES, STUDENT_MINUTES = 60, 14, 12
TEST_SIZE, TIMING_SIZE, ROUND_COUNT = 1000, 200, 2
PAPER_F1 = 84.86
SECOND_STAGE = {
    "steps": 700,
    "seed": 1,
    "learning_rate": 1.5e-4,
    "frozen_share": EMBEDDINGS_ONLY_FRACTION,
}
SECOND_STAGE |= {"keep": "last", "held_out_sample": 100, "score_every": 700}


@cache
def load_dev_records() -> list[Record]:
    return list(mrc_cli.load(f"{DATA}:dev"))


@cache
def compute_dev_f1(model: Path, temporary_directory: Path, count: int = TEST_SIZE) -> float:
    return compute_f1(
        run_predict(
            write_records(
                sample_records(load_dev_records(), count), temporary_directory / "dev.jsonl"
            ),
            model=str(model),
        )[0]
    )


def write_dev_subset(temporary_directory: Path) -> Path:
    """Write a two-question dev set, to shorten the final evaluation of a run scored later."""
    return write_records(load_dev_records()[:2], temporary_directory / "dev-subset.jsonl")


def time_prediction(models: list[Path], temporary_directory: Path) -> list[float]:
    """Time `mrc predict` end to end for each model, in interleaved rounds."""
    questions = write_records(
        sample_records(load_dev_records(), TIMING_SIZE // ROUND_COUNT),
        temporary_directory / "timed.jsonl",
    )
    rounds = [
        [run_predict(questions, model=str(model))[1] for model in models]
        for _ in range(ROUND_COUNT)
    ]
    return list(map(sum, zip(*rounds, strict=True)))


def time_training(run: Path, minutes: int, *flags: str | Path) -> float:
    """Return the minutes that `mrc train` took. The result is cached next to the run."""
    seconds_path = run.with_suffix(".seconds")
    if not seconds_path.exists():
        command = [*MRC, "train", "--data", DATA, "--out", run, "--max-minutes", str(minutes)]
        seconds_path.write_text(str(time_command([*command, *flags], sys.stderr)))
    return float(seconds_path.read_text()) / 60


def train_bert(out: Path) -> tuple[Path, float]:
    run = out / "bert"
    return run, time_training(run, MRC_MINUTES, "--model", "bert", "--encoder", ENCODER)


def benchmark_heads(temporary_directory: Path, out: Path) -> Iterator[Row]:
    """Time each output head. Speed does not depend on the weights, so one step is enough."""
    names = ["bert", "at-crf", "bert-hybrid"]
    dev_subset = write_dev_subset(temporary_directory)
    settings = {"steps": 1, "held_out_sample": 2, "threshold_sample": 2}
    models = [
        ensure_trained_run(
            out / f"one-step-{name}", name, DATA, dev_subset, settings, "--encoder", ENCODER
        )
        for name in names
    ]
    bert_seconds, *head_seconds = time_prediction(models, temporary_directory)
    for name, seconds in zip(names[1:], head_seconds, strict=True):
        figures = (
            f"{TIMING_SIZE / seconds:.1f} questions per second",
            f"`bert`: {TIMING_SIZE / bert_seconds:.1f}",
        )
        ratio = f"{seconds / bert_seconds:.2f} times its time"
        yield Row(f"`{name}` prediction", *figures, ratio)


def benchmark_training(temporary_directory: Path, out: Path) -> Iterator[Row]:
    baseline = out / "trainer"
    if not (baseline / "pace.json").exists():
        records = write_records(mrc_cli.load(f"{DATA}:train"), temporary_directory / "train.jsonl")
        script = [
            install_peer_environment(),
            BENCHMARK_DIRECTORY / "peer_trainer.py",
            ENCODER,
            records,
            str(BASELINE_MINUTES),
        ]
        subprocess.run([*script, baseline], check=True, stdout=sys.stderr)
    steps = orjson.loads((baseline / "pace.json").read_bytes())["steps"]
    run, minutes = train_bert(out)
    mrc_f1, baseline_f1 = (
        compute_dev_f1(run, temporary_directory),
        compute_dev_f1(baseline, temporary_directory),
    )
    yield Row(
        "training to the baseline's F1",
        f"F1 {mrc_f1:.1f} in {minutes:.1f} minutes",
        f"`Trainer`: {baseline_f1:.1f} in {BASELINE_MINUTES} ({steps} steps)",
        f"{BASELINE_MINUTES / minutes:.1f} times as fast"
        if mrc_f1 >= baseline_f1
        else "not reached",
    )


def benchmark_student(temporary_directory: Path, out: Path) -> Iterator[Row]:
    """Distil in two stages: from the teacher's layers under a time budget, then on logits only."""
    teacher, first_stage = train_bert(out)[0], out / "student"
    time_training(first_stage, STUDENT_MINUTES, "--teacher", teacher)
    flags = ("--teacher", teacher, "--encoder", first_stage)
    run = ensure_trained_run(
        out / "student-2", "bert", DATA, write_dev_subset(temporary_directory), SECOND_STAGE, *flags
    )
    student_f1, teacher_f1 = (
        compute_dev_f1(run, temporary_directory),
        compute_dev_f1(teacher, temporary_directory),
    )
    student_seconds, teacher_seconds = time_prediction([run, teacher], temporary_directory)
    yield Row(
        "a distilled student",
        f"{TIMING_SIZE / student_seconds:.1f} questions per second, F1 {student_f1:.1f}",
        f"its teacher: {TIMING_SIZE / teacher_seconds:.1f}, F1 {teacher_f1:.1f}",
        f"{teacher_seconds / student_seconds:.1f} times as fast, "
        f"{student_f1 / teacher_f1:.1%} of the F1",
    )


def benchmark_half_hour(temporary_directory: Path, out: Path) -> Iterator[Row]:
    run = out / "at-crf"
    minutes = time_training(run, 30, "--model", "at-crf", "--encoder", ENCODER)
    score = compute_dev_f1(run, temporary_directory, len(load_dev_records()))
    yield Row(
        f"`at-crf` after {minutes:.0f} minutes",
        f"F1 {score:.1f}, on all of dev",
        f"the paper's full training: {PAPER_F1}",
        f"{score / PAPER_F1:.1%} of the F1",
    )
