import csv
import json
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from mrc_cli import Reader

RECORD = {"question": "What drives the wheel?", "context": "The trapped water drives the wheel."}
LINE = json.dumps(RECORD) + "\n"


@pytest.fixture
def co_process(checkpoint):
    command = [sys.executable, "-m", "mrc_cli", "predict", "--model", checkpoint]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    # A background pytest process ignores SIGINT, and the child would inherit that.
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, bufsize=0, preexec_fn=restore_sigint, **pipes) as process:
        yield process
        process.kill()


def request_prediction(process):
    process.stdin.write(LINE.encode())
    return json.loads(process.stdout.readline())


def test_invalid_line_keeps_its_output_position(mrc, checkpoint):
    unicode_record = {"question": "What?", "context": "\ufeffthe\u2028mill 石桥", "n": 1}
    lines = f'{LINE}\n{{"question": "cut\n{json.dumps(unicode_record, ensure_ascii=False)}\n'
    result = mrc(
        "predict", "--model", checkpoint, "--always-answer", stdin=lines, env={"LC_ALL": "C"}
    )
    first, invalid, last = result.lines
    assert result.status == 1 and invalid["prediction"]["line"] == 3
    assert "石桥" in result.stdout
    for input_record, record in ((RECORD, first), (unicode_record, last)):
        prediction = record.pop("prediction")
        assert (
            record == input_record
            and prediction["text"]
            == input_record["context"][prediction["start"] : prediction["end"]]
        )


def test_output_is_streamed_and_sigint_exits_silently(co_process):
    assert request_prediction(co_process) == request_prediction(co_process)
    co_process.send_signal(signal.SIGINT)
    assert (co_process.wait(20), co_process.stderr.read()) == (130, b"")


def test_broken_pipe_exits_silently(co_process):
    request_prediction(co_process)
    co_process.stdout.close()
    co_process.stdin.write(LINE.encode())
    assert (co_process.wait(20), co_process.stderr.read()) == (141, b"")


def test_warm_predict_does_not_import_torch(mrc, checkpoint):
    result = mrc("predict", stdin=LINE, env={"MRC_MODEL": checkpoint, "PYTHONPROFILEIMPORTTIME": 1})
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.split("\n")
    }
    assert result.status == 0 and "onnxruntime" in imported
    assert not imported & {"torch", "transformers", "onnx", "huggingface_hub"}


def test_saved_threshold_controls_abstention(mrc, run):
    copy = Path(shutil.copytree(run.path, "copy"))
    manifest = json.loads((copy / "run.json").read_text())
    for threshold, abstains in ((-1e3, True), (1e3, False)):
        (copy / "run.json").write_text(json.dumps(manifest | {"threshold": threshold}))
        assert (Reader.load(copy).answer("多高？", "塔高二十八米")["text"] is None) is abstains
    (copy / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    assert "run format 99" in mrc("predict", "--model", copy, stdin=LINE).stderr


def test_table_view_escapes_markup_and_control_characters(mrc, checkpoint):
    result = mrc(
        "predict",
        "--model",
        checkpoint,
        "--format",
        "table",
        "--always-answer",
        "--top-k",
        2,
        "--question",
        "[red]What?[/red]",
        "--context",
        "the \x1b[2J[bold]mill",
    )
    assert "[red]What?[/red]" in result.stdout and "the \\x1b[2J[bold]mill" in result.stdout
    assert "\x1b" not in result.stdout and result.stdout.count("confidence") == 2


def test_csv_output_escapes_formulas_and_is_not_overwritten(mrc, checkpoint):
    command = ["predict", "--model", checkpoint, "--out", "answers.csv"]
    assert mrc(*command, stdin=[RECORD | {"question": "=1+1"}]).status == 0
    written = Path("answers.csv").read_text(encoding="utf-8-sig")
    assert next(csv.DictReader(written.splitlines()))["question"] == "'=1+1"
    assert mrc(*command, stdin=LINE).status == 2
    assert mrc(*command, "--force", stdin="").status == 1
    assert Path("answers.csv").read_text(encoding="utf-8-sig") == written


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.jsonl"], "gone.jsonl: no such file"),
        (["--model", "runs/mien"], "Did you mean 'runs/mine'?"),
        (["--model", "at-crf"], "has to be trained first"),
        (["--model", "atcrf"], "Did you mean 'at-crf'?"),
        (["--out", "answers.xlsx"], "does not write .xlsx"),
        (["--question", "What?"], "either --context or --docs"),
        (["--model", "./elsewhere/xyz"], "The runs here: runs"),
        (["--docs", "runs", "--docs=other"], "--docs takes one value"),
        (["--docs", "a.md", "b.md", "--question", "What?"], "unexpected argument 'b.md'"),
    ],
)
def test_invalid_usage_prints_one_message(mrc, arguments, message):
    Path("runs/mine").mkdir(parents=True)
    Path("runs/mine/run.json").touch()
    result = mrc("predict", *arguments, stdin=LINE)
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert message in result.stderr


def test_shards_partition_the_unsharded_output(mrc):
    records = [{"question": "Who rowed?", "context": f"Ann{n} rowed."} for n in range(4)]
    records.insert(2, {"question": "No text?"})

    def run_predict(*flags):
        return mrc("predict", "--model", "sliding-window", *flags, stdin=records).lines

    unsharded = run_predict()
    assert [run_predict("--shard", f"{k}/2") for k in (1, 2)] == [unsharded[::2], unsharded[1::2]]
    assert unsharded[2]["prediction"]["line"] == 3
    empty = mrc("predict", "--model", "sliding-window", "--shard", "9/9", stdin=records)
    assert (empty.status, empty.stdout) == (0, "")


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2", "a/b"])
def test_invalid_shard_is_rejected(mrc, shard):
    result = mrc("predict", "--shard", shard)
    assert (result.status, "such as 1/4 to 4/4" in result.stderr) == (2, True)
