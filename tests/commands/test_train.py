from pathlib import Path

import pytest


def test_train_then_predict_and_analyze(mrc, encoder):
    train_result = mrc(
        "train", "--model", "bert", "--data", "sample-zh", "--encoder", encoder, "--epochs", 2
    )
    assert train_result.status == 0, train_result.stderr
    (row,) = train_result.lines
    assert (Path(row["run"]), row["metric"], row["count"]) == (
        Path("runs/bert-sample-zh"),
        "cmrc",
        13,
    )
    assert "recipe fast on cpu" in train_result.stderr and "minutes in all" in train_result.stderr
    assert all(message.startswith("mrc: ") for message in train_result.stderr.splitlines())

    predict_result = mrc(
        "predict",
        "--exact",
        "--model",
        row["run"],
        stdin=[{"question": "多高？", "context": "塔高二十八米"}],
    )
    assert predict_result.lines[0]["prediction"]["model"] == row["run"]
    groups = mrc("analyze", row["run"], "--by", "answerable").lines
    assert sum(group["count"] for group in groups) == 13
    assert [point["group"] for point in mrc("analyze", row["run"], "--curve").lines] == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model", "atcrf", "--data", "sample-zh"], "Did you mean 'at-crf'?"),
        (["--model", "bert", "--data", "cmrc"], "Did you mean 'cmrc2018'?"),
        (["--model", "bert", "--data", "gone.json"], "gone.json: no such file"),
        (["--model", "bert", "--data", "sample-zh", "--set", "batchsize=2"], "'batch_size'"),
        (["--model", "bert", "--data", "sample-zh", "--set", "dropout=2"], "'dropout' cannot be"),
        (["--model", "bert", "--data", "sample-zh", "--recipe", "papr"], "Did you mean 'paper'?"),
        (["--model", "bert", "--data", "sample-zh", "--out", "occupied"], "not an empty directory"),
        (["--model", "bert", "--data", "sample-zh", "--max-minutes", 0], "more than 0"),
        (["--model", "bert"], "Pass --model and --data"),
        (["--resume"], "no such unfinished run"),
    ],
)
def test_invalid_usage_prints_one_message_and_creates_no_run(mrc, arguments, message):
    Path("occupied/notes").mkdir(parents=True)
    result = mrc("train", *arguments)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr and not Path("runs").exists()
