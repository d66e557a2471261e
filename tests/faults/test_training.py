import json
import os
import signal
import sys
from itertools import count
from pathlib import Path
from random import Random

import pytest
import torch
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import MrcError, runs
from mrc_cli.training.train_step import TrainStep
from tests.faults.processes import (
    KILLED,
    ForkedCommand,
    limit_file_size,
    list_hidden_files,
    read_directory,
    run_forked,
    signal_before_rename,
)

RUN_DIRECTORY = Path("run")
RESUME_ARGUMENTS = ("train", "--resume", RUN_DIRECTORY)
SETTINGS = {"steps": 6, "score_every": 2, "batch_size": 4, "dropout": 0.1, "dev_sample": 2}


@pytest.fixture(scope="module")
def train_arguments(encoder):
    settings = [f"--set={name}={value}" for name, value in SETTINGS.items()]
    return ("train", "--model", "bert", "--data", "sample-en", "--encoder", encoder, *settings)


@pytest.fixture(scope="module")
def uninterrupted_run(train_arguments, tmp_path_factory):
    directory = tmp_path_factory.mktemp("uninterrupted")
    result = run_forked(*train_arguments, "--out", directory)
    assert result.status == 0, result.stderr
    return runs.Run.open(directory)


def assert_matches_run(uninterrupted_run, result):
    assert result.status == 0, result.stderr
    run = runs.Run.open(RUN_DIRECTORY)
    for name in (runs.WEIGHTS_FILE, runs.CHECKPOINT_FILE):
        actual, expected = load_file(RUN_DIRECTORY / name), load_file(uninterrupted_run.path / name)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    for name in ("scores", "threshold", "calibration", "settings"):
        assert getattr(run.manifest, name) == getattr(uninterrupted_run.manifest, name)
    assert [line["loss"] for line in run.read_log()] == [
        line["loss"] for line in uninterrupted_run.read_log()
    ]
    assert read_directory(RUN_DIRECTORY).keys() == read_directory(
        uninterrupted_run.path
    ).keys() and not list_hidden_files(RUN_DIRECTORY)


def create_kill_hook(step, call_count):
    """Send SIGKILL `call_count` function calls after `step` starts, which is reproducible."""
    original_step, counter = TrainStep.step, count()

    def count_call(*_):
        if next(counter) == call_count:
            os.kill(os.getpid(), signal.SIGKILL)

    def step_with_profiler(train_step, batch, step_index, rate):
        if step_index == step:
            sys.setprofile(count_call)
        return original_step(train_step, batch, step_index, rate)

    return lambda: setattr(TrainStep, "step", step_with_profiler)


def test_resume_after_random_kills_restores_identical_run(train_arguments, uninterrupted_run):
    random, arguments = Random(0), (*train_arguments, "--out", RUN_DIRECTORY)
    for step in (0, 3, 5):
        assert (
            run_forked(*arguments, fault=create_kill_hook(step, random.randrange(30_000))).status
            == KILLED
        )
        arguments = RESUME_ARGUMENTS
    assert_matches_run(uninterrupted_run, run_forked(*RESUME_ARGUMENTS))


def test_resume_after_kill_during_each_save_restores_identical_run(
    train_arguments, uninterrupted_run
):
    assert (
        run_forked(
            *train_arguments, "--out", RUN_DIRECTORY, fault=signal_before_rename(runs.MANIFEST_FILE)
        ).status
        == KILLED
    )
    # Without a manifest there is no run to resume, so --out can reuse the directory.
    crash_during_write = limit_file_size(5_000, fatal=True)
    assert (
        run_forked(*train_arguments, "--out", RUN_DIRECTORY, fault=crash_during_write).status
        == -signal.SIGXFSZ
    )
    assert (
        f"mrc train --resume {RUN_DIRECTORY}"
        in run_forked(*train_arguments, "--out", RUN_DIRECTORY).stderr
    )
    assert (
        run_forked(*RESUME_ARGUMENTS, fault=signal_before_rename(runs.CHECKPOINT_FILE)).status
        == KILLED
    )
    assert run_forked(*RESUME_ARGUMENTS, fault=signal_before_rename(runs.LOG_FILE)).status == KILLED
    crash_during_write = limit_file_size(
        (RUN_DIRECTORY / runs.CHECKPOINT_FILE).stat().st_size - 1000, fatal=True
    )
    assert run_forked(*RESUME_ARGUMENTS, fault=crash_during_write).status == -signal.SIGXFSZ
    assert (
        run_forked(*RESUME_ARGUMENTS, fault=signal_before_rename(runs.DEV_PREDICTIONS_FILE)).status
        == KILLED
    )
    assert_matches_run(uninterrupted_run, run_forked(*RESUME_ARGUMENTS))


def test_sigint_saves_checkpoint_and_full_disk_preserves_it(train_arguments, uninterrupted_run):
    interrupted = run_forked(
        *train_arguments,
        "--out",
        RUN_DIRECTORY,
        fault=signal_before_rename(runs.WEIGHTS_FILE, send=signal.SIGINT),
    )
    assert interrupted.status == 130 and interrupted.stderr.endswith(
        f"mrc train --resume {RUN_DIRECTORY}\n"
    )
    saved = (RUN_DIRECTORY / runs.CHECKPOINT_FILE).read_bytes()

    disk_full = run_forked(*RESUME_ARGUMENTS, fault=limit_file_size(len(saved) - 1000))
    assert disk_full.status == 1 and "after step 2" in disk_full.stderr
    assert disk_full.stderr.splitlines()[-1] == (
        f"mrc: error: could not write {RUN_DIRECTORY / runs.CHECKPOINT_FILE}: File too large. "
        f"Free disk space, then: mrc train --resume {RUN_DIRECTORY}"
    )
    assert (RUN_DIRECTORY / runs.CHECKPOINT_FILE).read_bytes() == saved and not list_hidden_files(
        RUN_DIRECTORY
    )

    (RUN_DIRECTORY / runs.CHECKPOINT_FILE).write_bytes(saved[:-1])
    assert (
        f"{RUN_DIRECTORY / runs.CHECKPOINT_FILE} is damaged" in run_forked(*RESUME_ARGUMENTS).stderr
    )
    (RUN_DIRECTORY / runs.CHECKPOINT_FILE).write_bytes(saved)
    assert_matches_run(uninterrupted_run, run_forked(*RESUME_ARGUMENTS))


def test_run_in_progress_is_locked_against_other_commands(train_arguments, uninterrupted_run):
    first = ForkedCommand(
        *train_arguments,
        "--out",
        RUN_DIRECTORY,
        fault=signal_before_rename(runs.LOG_FILE, send=signal.SIGSTOP),
    )
    os.waitpid(first.process.pid, os.WUNTRACED)
    try:
        resumed, restarted = (
            run_forked(*RESUME_ARGUMENTS),
            run_forked(*train_arguments, "--out", RUN_DIRECTORY),
        )
    finally:
        os.kill(first.process.pid, signal.SIGCONT)
    assert (resumed.status, "another process is training" in resumed.stderr) == (1, True)
    assert (restarted.status, "not an empty directory" in restarted.stderr) == (2, True)
    assert_matches_run(uninterrupted_run, first.wait())


def test_weights_that_overflow_before_validation_are_not_saved(encoder, monkeypatch):
    original_step = TrainStep.step

    def step_with_overflow(train_step, batch, step_index, rate):
        loss = original_step(train_step, batch, step_index, rate)
        if step_index == 3:
            for parameter in train_step.network.parameters():
                parameter.data *= 1e30
        return loss

    monkeypatch.setattr(TrainStep, "step", step_with_overflow)
    with pytest.raises(MrcError, match=r"not numbers.*keeps its best checkpoint.*learning_rate"):
        mrc_cli.train(
            "bert", "sample-en", encoder=encoder, out=RUN_DIRECTORY, keep="last", **SETTINGS
        )
    assert (
        max(tensor.abs().max() for tensor in load_file(RUN_DIRECTORY / runs.WEIGHTS_FILE).values())
        < 10
    )
    assert json.loads((RUN_DIRECTORY / runs.LOG_FILE).read_text())["step"] == 2
