"""Processing stages for a fuzzed file. They may raise only `MrcError`."""

import json
from contextlib import contextmanager, suppress
from pathlib import Path

import typer

from mrc_cli import MrcError, Reader, load
from mrc_cli.commands import analyze, annotate_stats, eval, prepare
from mrc_cli.commands.options import Format
from mrc_cli.datasets import read_source
from mrc_cli.metrics import METRICS
from mrc_cli.records import encode_json_line, get_error
from tests.fuzz.mutations import FIELDS


@contextmanager
def allow_user_errors():
    with suppress(MrcError, typer.Exit):
        yield


def get_source_text(span, record):
    if record.get("context") is not None:
        return record["context"]
    document = record["documents"][span["document"]]
    return document["text"] if isinstance(document, dict) else document


def check_offsets(record):
    if get_error(record) is not None or (record.get("context") or record.get("documents")) is None:
        return
    for answer in record.get("answers", []):
        if (start := answer["start"]) is not None:
            end = start + len(answer["text"])
            assert start >= 0 and get_source_text(answer, record)[start:end] == answer["text"]


def load_and_verify(path):
    """Load the file and verify its offsets. Return None if the file is rejected."""
    try:
        records = list(load(path))
    except MrcError:
        return None
    for record in records:
        check_offsets(record)
        assert json.loads(encode_json_line(record)).keys() == record.keys()
    return records


def run_commands(path, records, rng):
    """Run two randomly selected commands on the file and its records."""
    predictions = Path("predictions.jsonl")
    predictions.write_bytes(
        b"".join(encode_json_line({"prediction": "the"} | record) for record in records)
    )
    for command in rng.sample(
        [_run_prepare, _run_predict, _run_eval, _run_analyze, _run_annotate_stats], 2
    ):
        with allow_user_errors():
            command(str(path), str(predictions), rng)


def _choose_occasionally(rng, value, default=None):
    return value if rng.random() < 0.25 else default


def _choose_output_options(rng):
    html = Path("report.html") if rng.random() < 0.1 else None
    return {"format": rng.choice(list(Format)), "html": html, "force": True}


def _run_prepare(path, predictions, rng):
    options = [
        *({"format": name} for name in Format),
        *({"to": target} for target in prepare.ExportFormat),
        *({"segment": True}, {"limit": 2}, {"strict": True}, {"task": "zero-pronoun"}),
        {"split": "a=0.5,b=0.5", "out": Path("splits"), "force": True},
    ]
    if rng.random() < 0.15:
        prepare.run_command([path, predictions], merge_annotators=True)
    prepare.run_command([rng.choice([path, predictions])], **rng.choice(options))


def _run_predict(path, _, rng):
    for record in Reader.load(rng.choice(["sliding-window", "zp-nearest"])).predict(
        read_source(path)
    ):
        prediction = json.loads(encode_json_line(record))["prediction"]
        if prediction.get("text") is not None:
            assert (
                get_source_text(prediction, record)[prediction["start"] : prediction["end"]]
                == prediction["text"]
            )


def _run_eval(path, predictions, rng):
    eval.run_command(
        [predictions],
        data=_choose_occasionally(rng, path),
        against=_choose_occasionally(rng, path) if rng.random() < 0.2 else None,
        metric=_choose_occasionally(rng, rng.choice(list(METRICS))),
        format=rng.choice(list(Format)),
    )


def _run_analyze(path, predictions, rng):
    analyze.run_command(
        _choose_occasionally(rng, [path, predictions], [predictions]),
        by=_choose_occasionally(rng, [rng.choice(FIELDS)]),
        data=_choose_occasionally(rng, path),
        errors=_choose_occasionally(rng, True, False),
        **_choose_output_options(rng),
    )


def _run_annotate_stats(path, _, rng):
    annotate_stats.run_command(
        [path], labels=_choose_occasionally(rng, "topic"), **_choose_output_options(rng)
    )
