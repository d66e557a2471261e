import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import mrc_cli
from mrc_cli.runs import FORMAT_VERSION
from tests.faults.processes import read_directory, run_forked
from tests.toys import FIXTURE_RUN

ANSWERS = FIXTURE_RUN.with_name("answers.jsonl")


def load_stored_predictions():
    return [json.loads(arguments) for arguments in ANSWERS.read_bytes().splitlines()]


def copy_run(name="run", **changes):
    manifest = Path(shutil.copytree(FIXTURE_RUN, name), "run.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_bytes()) | changes))
    return manifest.parent


def get_spans(records):
    return [(record["prediction"]["start"], record["prediction"]["end"]) for record in records]


def test_format_1_run_reproduces_stored_predictions():
    expected = load_stored_predictions()
    actual = list(mrc_cli.Reader.load(FIXTURE_RUN, exact=True).predict(mrc_cli.load(ANSWERS)))
    assert get_spans(actual) == get_spans(expected)
    for record, stored in zip(actual, expected, strict=True):
        assert record["prediction"]["confidence"] == pytest.approx(
            stored["prediction"]["confidence"], abs=2e-3
        )
    assert mrc_cli.evaluate(actual)[0]["em"] == 100


def test_moved_run_predicts_without_being_modified(cold_cache):
    run = copy_run("另一个 directory").resolve()
    before = read_directory(run)

    # Permission bits do not stop root, so an audit hook aborts on any write to the run.
    def abort_on_write(event, arguments):
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_write or event in ("os.mkdir", "os.chmod")) and run.name in str(arguments[0]):
            os.abort()

    result = run_forked(
        "predict", "--model", run, ANSWERS, fault=lambda: sys.addaudithook(abort_on_write)
    )
    assert result.status == 0 and get_spans(result.lines) == get_spans(load_stored_predictions())
    assert read_directory(run) == before


@pytest.mark.parametrize(
    "arguments",
    [
        ("predict", ANSWERS, "--model"),
        ("eval",),
        ("analyze", "--curve"),
        ("calibrate", "--data", "sample-zh", "--model"),
        ("train", "--resume"),
        ("train", "--model", "at-crf", "--data", "sample-zh", "--recipe"),
        ("train", "--model", "at-crf", "--data", "sample-zh", "--encoder"),
    ],
)
def test_newer_run_format_is_rejected(arguments):
    run = copy_run(format=FORMAT_VERSION + 1, settings="an unknown schema")
    result = run_forked(*arguments, run)
    assert result.status == 1 and result.stderr.splitlines()[-1] == (
        f"mrc: error: run has run format {FORMAT_VERSION + 1}, and this version of mrc reads up "
        f"to format {FORMAT_VERSION}. Upgrade mrc."
    )


@pytest.mark.parametrize(
    "name", ["run.json", "weights.safetensors", "tokenizer.json", "config.json"]
)
def test_truncated_file_is_named_in_the_error(name):
    os.truncate(copy_run() / name, 100)
    result = run_forked("predict", "--model", "run", ANSWERS)
    assert result.status == 1 and f"{Path('run', name)} is damaged" in result.stderr
