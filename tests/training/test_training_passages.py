import json
import shutil
import signal
from pathlib import Path

import pytest

import mrc_cli
from mrc_cli.records import encode_json_line
from mrc_cli.training import job
from mrc_cli.training.train_step import TrainStep

SHORT_RUN = {"vectors": "random", "width": 8, "steps": 3}
RECORDS = [
    {"id": index, "question": "Which boat?", "context": f"Boat {index} left.", "answer": str(index)}
    for index in range(200)
]


def get_dev_ids(run):
    return {int(record["id"]) for record in mrc_cli.load(run.dev_predictions_path)}


@pytest.fixture
def base_run():
    """A run with 160 training, 20 held-out and 20 dev questions."""
    Path("boats.jsonl").write_bytes(b"".join(map(encode_json_line, RECORDS)))
    return mrc_cli.train("bidaf", "boats.jsonl", out="first", **SHORT_RUN)


def test_calibration_and_derived_run_are_scored_on_untrained_passages(base_run):
    untrained_ids = get_dev_ids(mrc_cli.calibrate("first", "boats.jsonl"))
    assert len(untrained_ids) == 40 and get_dev_ids(base_run) < untrained_ids
    same_seed_ids, other_seed_ids = (
        get_dev_ids(mrc_cli.train("bidaf", "boats.jsonl", encoder="first", seed=seed, **SHORT_RUN))
        for seed in (0, 1)
    )
    assert (
        same_seed_ids == get_dev_ids(base_run) != other_seed_ids and other_seed_ids < untrained_ids
    )

    respaced = (record | {"context": f" {record['context']}\n"} for record in RECORDS)
    training_records = (record for record in respaced if record["id"] not in untrained_ids)
    Path("trained.jsonl").write_bytes(b"".join(map(encode_json_line, training_records)))
    with pytest.raises(mrc_cli.MrcError, match="has 0 that are not on training passages"):
        mrc_cli.calibrate("first", "trained.jsonl")
    with pytest.raises(mrc_cli.MrcError, match="cannot create a dev split"):
        mrc_cli.train("bidaf", "trained.jsonl", encoder="first", **SHORT_RUN)


def test_resume_reproduces_splits_after_sources_move(base_run, monkeypatch):
    options = {"encoder": "first", "seed": 1, **SHORT_RUN}
    uninterrupted_run, original_step = (
        mrc_cli.train("bidaf", "boats.jsonl", **options),
        TrainStep.step,
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            TrainStep,
            "step",
            lambda *args: signal.raise_signal(signal.SIGINT) or original_step(*args),
        )
        mrc_cli.train("bidaf", "boats.jsonl", out="interrupted", **options)
    shutil.rmtree("first")
    Path("boats.jsonl").rename("moved.jsonl")
    with pytest.raises(mrc_cli.MrcError, match="its location as --data and --dev"):
        job.resume_run("interrupted")
    assert get_dev_ids(job.resume_run("interrupted", data="moved.jsonl")) == get_dev_ids(
        uninterrupted_run
    )


def test_scores_count_questions_on_training_passages(base_run, mrc):
    assert "on_training_passages" not in base_run.manifest.scores[0]
    direct = mrc("eval", "--model", "first", "--data", "boats.jsonl", "--exact")
    predicted = mrc("predict", "boats.jsonl", "--model", "first", "--exact")
    for result in (direct, mrc("eval", stdin=predicted.stdout)):
        assert result.status == 0 and result.lines[0]["on_training_passages"] == 160
        assert "training passages, which inflate the scores: 160" in result.stderr


def test_moved_run_counts_inherited_passages(base_run, mrc):
    other_records = (record | {"context": f"Ship {record['id']} left."} for record in RECORDS)
    Path("ships.jsonl").write_bytes(b"".join(map(encode_json_line, other_records)))
    derived_run = mrc_cli.train(
        "bidaf", "ships.jsonl", dev="boats.jsonl", encoder="first", **SHORT_RUN
    )
    stored = json.loads((derived_run.path / "run.json").read_bytes())
    assert stored["scores"][0]["on_training_passages"] == 160

    derived_run.path.rename("moved")
    (row,) = mrc("eval", "moved", "--data", "boats.jsonl", "--against", "moved").lines
    assert row["on_training_passages"] == row["against_on_training_passages"] == 160
    rows = mrc("eval", "first", "moved").lines
    assert [row.get("on_training_passages") for row in rows] == [None, 160]


def test_prediction_without_context_or_local_run_is_not_counted(base_run):
    records = [
        record | {"prediction": {"text": "1", "model": model}}
        for record in mrc_cli.load("boats.jsonl")
        for model in ("first", "absent", ".", "\0", ["first"])
    ]
    records.append({"answers": [{"text": "1"}], "prediction": {"text": "1", "model": "first"}})
    assert mrc_cli.evaluate(records)[0]["on_training_passages"] == 160
