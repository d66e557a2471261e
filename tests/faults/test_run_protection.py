"""No output flag writes a file of a run, and a damaged or unfinished run is reported."""

import json
import os
import shutil
from pathlib import Path

import pytest

from mrc_cli import MrcError, Reader, calibrate, runs
from tests.faults.processes import KILLED, read_directory, run_forked, signal_before_rename
from tests.toys import FIXTURE_RUN

ANSWERS = FIXTURE_RUN.with_name("answers.jsonl")
PREPARE = ("prepare", "sample-en", "--force", "--out")
ANALYZE = ("analyze", ANSWERS, "--by", "answerable", "--force", "--html")
PREDICT = ("predict", ANSWERS, "--exact", "--model", "run")


@pytest.fixture
def run_directory():
    return Path(shutil.copytree(FIXTURE_RUN, "run"))


@pytest.mark.parametrize(
    "arguments",
    [
        (*PREPARE, "run/weights.safetensors"),
        (*PREPARE, "run/passages.json"),  # absent, and would be read as the run's
        (*PREPARE, "run/tensorboard/events.jsonl"),
        (*PREPARE, "directory-link/log.jsonl"),
        (*PREPARE, "run/missing/../config.json"),
        (*ANALYZE, "link.html"),
        ("annotate-stats", "sample-en", "--force", "--html", "link.html"),
        ("predict", "sample-en", "--model", "sliding-window", "--force", "--out", "run/run.json"),
        ("calibrate", "--model", "run", "--data", "sample-zh", "--out", "run/words.json"),
    ],
)
def test_no_output_flag_writes_a_file_of_a_run(arguments, run_directory):
    Path("link.html").symlink_to("run/tokenizer.json")
    Path("directory-link").symlink_to("run")
    before = read_directory(run_directory)
    result = run_forked(*arguments)
    assert result.status == 2 and "belongs to the run" in result.stderr
    assert read_directory(run_directory) == before


def test_a_split_directory_cannot_link_to_a_file_of_a_run(run_directory):
    Path("splits").mkdir()
    Path("splits/dev.jsonl").symlink_to(run_directory.resolve() / runs.WEIGHTS_FILE)
    result = run_forked(*PREPARE, "splits", "--split", "train=0.5,dev=0.5")
    assert result.status == 2 and "belongs to the run" in result.stderr


def test_weights_that_are_a_symlink_are_protected_by_their_name_in_the_run(run_directory):
    blob = (run_directory / runs.WEIGHTS_FILE).rename("blob").resolve()
    (run_directory / runs.WEIGHTS_FILE).symlink_to(blob)
    Path("link.jsonl").symlink_to(run_directory / runs.WEIGHTS_FILE)
    assert run_forked(*PREPARE, "link.jsonl").status == 2
    assert blob.read_bytes() == (FIXTURE_RUN / runs.WEIGHTS_FILE).read_bytes()


def test_a_report_in_a_run_and_an_unrelated_run_json_can_be_overwritten(run_directory):
    for arguments in [(*ANALYZE, run_directory / "report.html"), (*PREPARE, "run.json")] * 2:
        assert run_forked(*arguments).status == 0


@pytest.mark.parametrize("name", [runs.WEIGHTS_FILE, runs.TOKENIZER_FILE, runs.ENCODER_CONFIG_FILE])
def test_a_file_that_changed_after_training_fails_its_checksum(name, run_directory):
    runs.Run.open(run_directory).mark_finished()
    assert run_forked(*PREDICT).status == 0
    path = run_directory / name
    status, data = path.stat(), bytearray(path.read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    result = run_forked(*PREDICT)
    assert (result.status, result.stdout) == (1, "")
    assert f"{path} is damaged: its SHA-256 checksum" in result.stderr


def test_a_calibrated_copy_has_checksums(run_directory):
    copy = calibrate(run_directory, "sample-zh", out="copy", exact=True)
    with (copy.path / runs.WEIGHTS_FILE).open("r+b") as stream:
        stream.seek(-64, os.SEEK_END)
        stream.write(bytes(64))
    with pytest.raises(MrcError, match="checksum"):
        Reader.load(copy.path)


def test_a_killed_run_answers_with_a_warning_until_it_is_finished(encoder):
    train = ("train", "--model", "bert", "--data", "sample-en", "--encoder", encoder, "--out=run")
    train += ("--set=steps=6", "--set=score_every=2", "--set=batch_size=4")
    predict = ("predict", "sample-en", "--exact", "--model", "run")
    assert run_forked(*train, fault=signal_before_rename(runs.WEIGHTS_FILE)).status == KILLED
    result = run_forked(*predict)
    assert result.status == 1 and "is unfinished and has no weights" in result.stderr

    resume = ("train", "--resume", "run")
    assert run_forked(*resume, fault=signal_before_rename(runs.CHECKPOINT_FILE, 2)).status == KILLED
    result = run_forked(*predict)
    assert result.status == 0 and "is unfinished: using the best checkpoint" in result.stderr

    for result in (run_forked(*resume), run_forked(*predict)):
        assert result.status == 0 and "unfinished" not in result.stderr
    assert (
        runs.WEIGHTS_FILE in json.loads(Path("run", runs.MANIFEST_FILE).read_bytes())["checksums"]
    )
