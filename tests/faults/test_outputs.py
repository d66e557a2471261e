import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from mrc_cli.files import write_atomically
from tests.faults.processes import (
    KILLED,
    ForkedCommand,
    limit_file_size,
    read_directory,
    run_forked,
    signal_before_rename,
)
from tests.toys import FIXTURE_RUN

ANSWERS = FIXTURE_RUN.with_name("answers.jsonl")
PREDICT = ("predict", "--model", "sliding-window")
WRITE_COMMANDS = {
    "prepare": ("prepare", "sample-en", "--out", "out.jsonl"),
    "prepare --to": ("prepare", "sample-en", "--to", "squad", "--out", "out.json"),
    "predict": (*PREDICT, "sample-en", "--out", "out.csv"),
    "analyze": ("analyze", ANSWERS, "--by", "answerable", "--html", "out.html"),
    "annotate-stats": (
        "annotate-stats",
        "sample-en",
        "--section",
        "overview",
        "--html",
        "out.html",
    ),
}


@pytest.mark.parametrize("arguments", WRITE_COMMANDS.values(), ids=WRITE_COMMANDS)
def test_overwrite_requires_force_and_is_atomic(arguments):
    name = arguments[-1]
    Path(name).write_text("existing")
    assert run_forked(*arguments).status == 2
    result = run_forked(*arguments, "--force", fault=limit_file_size(500))
    assert result.status == 1 and f"could not write {name}: File too large" in result.stderr
    assert read_directory(Path()) == {name: b"existing"}


def test_killed_or_failed_writer_leaves_no_partial_output():
    *_, name = arguments = WRITE_COMMANDS["prepare"]
    assert (run_forked(*arguments, fault=limit_file_size(500)).status, read_directory(Path())) == (
        1,
        {},
    )
    assert run_forked(*arguments, fault=signal_before_rename(name)).status == KILLED
    assert Path(name).read_bytes() == b"" and len(read_directory(Path())) == 2
    assert run_forked(*arguments, "--force").status == 0
    assert list(read_directory(Path())) == [name] and Path(name).stat().st_size > 500


def test_no_split_is_written_when_one_of_them_exists():
    Path("dev.jsonl").write_text("existing")
    assert (
        run_forked(
            "prepare", "sample-en:train", "--split", "train=0.8,dev=0.2", "--out", "."
        ).status
        == 2
    )
    assert read_directory(Path()) == {"dev.jsonl": b"existing"}


def test_concurrent_command_cannot_write_reserved_output():
    arguments = WRITE_COMMANDS["predict"]
    first = ForkedCommand(*arguments, fault=signal_before_rename("out.csv", send=signal.SIGSTOP))
    os.waitpid(first.process.pid, os.WUNTRACED)
    second = run_forked(*arguments)
    os.kill(first.process.pid, signal.SIGCONT)
    assert (first.wait().status, second.status) == (0, 2)


def test_streamed_predictions_survive_a_write_failure():
    result = run_forked(*PREDICT, "sample-en", "--out", "out.jsonl", fault=limit_file_size(3000))
    assert result.status == 1 and "could not write out.jsonl" in result.stderr
    assert "prediction" in json.loads(Path("out.jsonl").read_bytes().split(b"\n")[0])


@pytest.mark.parametrize(
    "arguments",
    [
        (*PREDICT, "in.jsonl", "--out", "in.jsonl"),
        (*PREDICT, "in.jsonl", "--out", "link.jsonl"),
        (*PREDICT, "--out", "in.jsonl"),
        (*PREDICT, "--question", "Who?", "--docs", "in.jsonl", "--out", "in.jsonl"),
        ("analyze", "in.jsonl", "--html", "in.jsonl"),
        ("annotate-stats", "--html", "in.jsonl", "sample-en"),
    ],
)
def test_force_does_not_overwrite_the_input(arguments):
    Path("in.jsonl").write_bytes(ANSWERS.read_bytes())
    Path("link.jsonl").symlink_to("in.jsonl")
    result = run_forked(
        *arguments, "--force", fault=lambda: os.dup2(os.open("in.jsonl", os.O_RDONLY), 0)
    )
    assert result.status == 2 and ("also the input" in result.stderr or "not HTML" in result.stderr)
    assert Path("in.jsonl").read_bytes() == ANSWERS.read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [("prepare", "set:dev"), (*PREDICT, "set"), (*PREDICT, "--question", "Who?", "--docs", "set")],
)
def test_force_does_not_overwrite_a_file_in_an_input_directory(arguments):
    Path("set").mkdir()
    Path("set/dev.jsonl").write_bytes(ANSWERS.read_bytes())
    result = run_forked(*arguments, "--out", "set/dev.jsonl", "--force")
    assert result.status == 2 and "also the input" in result.stderr
    assert Path("set/dev.jsonl").read_bytes() == ANSWERS.read_bytes()


def test_sigterm_leaves_no_output():
    command = [sys.executable, "-m", "mrc_cli", "prepare", "--out", "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(ANSWERS.read_bytes())
        process.stdin.flush()
        while process.poll() is None and not any(Path().glob(".*.partial")):
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
    assert not any(Path().iterdir())


def test_calibrate_rejects_non_empty_output_directory():
    Path("existing").mkdir()
    Path("existing/notes").touch()
    result = run_forked(
        "calibrate", "--model", FIXTURE_RUN, "--data", "sample-zh", "--out", "existing"
    )
    assert (result.status, read_directory(Path("existing"))) == (2, {"notes": b""})


def test_contents_are_synced_before_rename(monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: synced.append((os.fstat(fd).st_size, Path("out").exists()))
    )
    with write_atomically(Path("out")) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "a").write_text("1")
        (temporary_path / "b").write_text("22")
    assert synced == [(1, False), (2, False)]


def test_maximum_length_file_name_is_writable():
    name = "问" * 83 + ".jsonl"
    assert run_forked("prepare", "sample-en", "--out", name).status == 0
    assert list(read_directory(Path())) == [name]
