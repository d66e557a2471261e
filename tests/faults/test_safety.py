import csv
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
import unicodedata
from html.parser import HTMLParser
from pathlib import Path

import huggingface_hub
import pytest

from mrc_cli import MrcError, Reader
from tests.faults.processes import run_forked
from tests.toys import FIXTURE_RUN

PREDICT = ("predict", "--model", "sliding-window")
ANSWERS = FIXTURE_RUN.with_name("answers.jsonl")
SOCKET_EXIT_STATUS = 99
# Clear the screen, set the title, the one-byte CSI, three bidi controls, then Rich's markup.
CONTROL_TEXT = "\x1b[2J\x1b]0;t\x07\x9b1m\u202e\u2067\u200f\r[blink]:skull:[red]"
REMOTE_HTML = '<img src="http://localhost/x"><script src=//localhost/x></script>'


def block_sockets():
    """Exit the process before any DNS lookup, connection or send."""

    def exit_on_socket_use(event, _):
        if re.match(r"socket\.(connect|send|getaddr|gethostby)", event):
            os._exit(SOCKET_EXIT_STATUS)

    huggingface_hub.constants.HF_HUB_OFFLINE = False
    os.environ.pop("HF_HUB_OFFLINE")
    sys.addaudithook(exit_on_socket_use)


def write_records(name, text):
    """Write records with `text` in every user-controlled field."""
    with Path(name).open("w") as file:
        for index in range(3):
            context = f"Ann {text} rowed boat {index}."
            answers = [{"text": f"Ann {text}", "start": 0, "annotator": f"{text}{n}"} for n in "ab"]
            record = {
                **{"id": f"{text}{index}", "question": f"{text} Who rowed?", "context": context},
                **{"answers": answers, "question_type": text, text: text, "lang": "en"},
                "prediction": {"text": context[1:], "start": 1, "end": len(context), "model": text},
            }
            print(json.dumps(record), file=file)


def test_commands_on_local_inputs_open_no_connection(encoder, cold_cache):
    Path("doc.txt").write_text("Ann rowed the boat.")
    for arguments in [
        ("prepare", "sample-en:train", "--out", "data.jsonl"),
        ("train", "--model=bert", "--data=data.jsonl", "--encoder", encoder, "--set=steps=1"),
        ("predict", "sample-en", "--model=runs/bert-data", "--exact", "--out", "answers.jsonl"),
        (*PREDICT, "--question", "Who rowed?", "--docs", "doc.txt"),
        ("calibrate", "--model", "runs/bert-data", "--data", "sample-en", "--exact"),
        ("eval", "answers.jsonl", "--metric", "cmrc"),
        ("analyze", "answers.jsonl", "--html", "analysis.html"),
        ("annotate-stats", "sample-en", "--html", "corpus.html"),
    ]:
        result = run_forked(*arguments, fault=block_sockets)
        assert result.status == 0, (arguments, result.stderr)


def test_socket_guard_detects_a_download(publish):
    server = publish(b"{}")
    assert (run_forked("prepare", "toy", fault=block_sockets).status, server.requests) == (
        SOCKET_EXIT_STATUS,
        0,
    )


def test_onnxruntime_telemetry_is_disabled_before_import(checkpoint):
    """Its telemetry is native code, which Python's guard does not see."""
    script = """
import os, sys, mrc_cli
os.environ["ORT_DISABLE_TELEMETRY"] = "0"
def report_import(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(report_import)
mrc_cli.Reader.load(sys.argv[1])
"""
    assert subprocess.check_output([sys.executable, "-c", script, checkpoint]) == b"1\n"


@pytest.mark.parametrize("command", ["analyze", "annotate-stats"])
def test_report_loads_no_external_resource(command):
    class ResourceChecker(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag not in ("script", "link", "img", "iframe", "object", "embed", "base")
            for name, value in attributes:
                assert not name.endswith(("src", "href")) or value.startswith("#")

    write_records("data.jsonl", REMOTE_HTML)
    assert run_forked(command, "data.jsonl", "--html", "page.html").status == 0
    page = Path("page.html").read_text("utf-8")
    ResourceChecker().feed(page)
    assert "&lt;img" in page and "default-src 'none'" in page
    assert not re.search(r"@import|url\((?!#)", page)


class PicklePayload:
    def __reduce__(self):
        return os.mkdir, ("executed",)


def copy_with_payloads(directory, file, **fields):
    """Copy `directory`, adding a module and pickles that create a marker directory if executed."""
    copy = Path(shutil.copytree(directory, "copy"))
    for parent in (copy, Path()):
        (parent / "payload.py").write_text("import os\nos.mkdir('executed')\n")
    for name in ("training_args.bin", "optimizer.pt", "pytorch_model.bin", "tokenizer.pkl"):
        (copy / name).write_bytes(pickle.dumps(PicklePayload()))
    path = copy / file
    path.write_text(json.dumps((json.loads(path.read_bytes()) if path.exists() else {}) | fields))
    return copy


@pytest.mark.parametrize(
    ("file", "fields", "expected_error"),
    [
        ("run.json", {"model": "payload:Reader"}, "needs the reader 'payload:Reader'"),
        ("run.json", {"model": "../payload"}, "needs the reader '../payload'"),
        ("run.json", {"languages": ["zh", "payload"], "data": "../payload.py"}, None),
        ("config.json", {"auto_map": {"AutoConfig": "payload.Config"}}, "requires custom code"),
        ("config.json", {"model_type": "payload"}, "payload"),
        ("config.json", {"attn_implementation": "acme/payload"}, None),
    ],
)
def test_run_directory_code_is_not_executed(file, fields, expected_error):
    copy = copy_with_payloads(FIXTURE_RUN, file, **fields)

    def expose_payload_module():
        block_sockets()
        sys.path.insert(0, "")

    result = run_forked("predict", "--model", copy, "--exact", ANSWERS, fault=expose_payload_module)
    assert not Path("executed").exists()
    assert expected_error in result.stderr if expected_error else result.status == 0, result.stderr


def test_checkpoint_tokenizer_code_is_not_executed(checkpoint):
    fields = {"auto_map": {"AutoTokenizer": ["payload.T", "payload.T"]}, "tokenizer_class": "T"}
    copy = copy_with_payloads(checkpoint, "tokenizer_config.json", **fields)
    result = run_forked("predict", "--model", copy, "--exact", "sample-en", fault=block_sockets)
    assert result.status in (0, 1) and not Path("executed").exists()


def test_pickle_is_not_loaded_under_any_file_name():
    weights = Path(shutil.copytree(FIXTURE_RUN, "run"), "weights.safetensors")
    for path in (weights, Path("data.pkl"), Path("data.parquet")):
        path.write_bytes(pickle.dumps(PicklePayload()))
    with pytest.raises(MrcError, match="damaged"):
        Reader.load("run")
    assert [run_forked("prepare", name).status for name in ("data.pkl", "data.parquet")] == [1, 1]
    assert not Path("executed").exists()
    pickle.loads(weights.read_bytes())
    assert Path("executed").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("prepare", CONTROL_TEXT),
        ("prepare", CONTROL_TEXT, "--to", "squad"),
        *(
            ("prepare", CONTROL_TEXT, "--format", format)
            for format in ("table", "csv", "markdown", "jsonl")
        ),
        ("prepare", f"gone{CONTROL_TEXT}.json"),
        ("prepare", f"--{CONTROL_TEXT}"),
        (*PREDICT, CONTROL_TEXT, "--top-k", 3),
        (*PREDICT, "--question", "Who rowed?", "--docs", "docs"),
        ("eval", CONTROL_TEXT, "./" + CONTROL_TEXT),
        ("analyze", CONTROL_TEXT, "--by", CONTROL_TEXT, "--by", "question-type"),
        ("analyze", CONTROL_TEXT, "--errors"),
        ("annotate-stats", CONTROL_TEXT, "--labels", CONTROL_TEXT),
    ],
    ids=lambda arguments: " ".join(map(str, arguments)).replace(CONTROL_TEXT, "X"),
)
def test_terminal_output_escapes_controls_and_markup(arguments, monkeypatch):
    monkeypatch.setenv("COLUMNS", "2000")
    write_records(CONTROL_TEXT, CONTROL_TEXT)
    Path("docs").mkdir()
    for suffix in (".txt", ".docx", ".bin"):
        Path("docs", CONTROL_TEXT + suffix).write_text(
            f"Ann {CONTROL_TEXT} rowed.", encoding="utf-8"
        )
    output = run_forked(*arguments, terminal=True).stdout
    # Remove the sequences that mrc emits itself: colours, and clearing the progress bar.
    output = re.sub(r"\x1b\[[\d;]*m|\r\x1b\[K", "", output)
    assert not {c for c in output if unicodedata.category(c) in ("Cc", "Cf")} - {"\n"}
    assert "[blink]:skull:[red]" in output.replace("\\", "") and "--debug" not in output


def test_terminal_json_escaping_preserves_values():
    write_records("data.jsonl", CONTROL_TEXT)
    arguments = ("prepare", "data.jsonl", "--format", "jsonl")
    output = [
        row
        for row in run_forked(*arguments, terminal=True).stdout.split("\n")
        if row.startswith("{")
    ]
    assert list(map(json.loads, output)) == run_forked(*arguments).lines != []


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\t=", "\r=", " =", "＝", "\0="])
def test_no_csv_cell_is_a_formula(start):
    write_records("data.jsonl", f"{start}SUM(1)")
    assert run_forked(*PREDICT, "data.jsonl", "--out", "out.csv").status == 0
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    # A tab or carriage return may act as a delimiter, so the formula after it is escaped too.
    escaped_start = start.replace("\t=", "\t'=").replace("\r=", "\r'=")
    assert f"'{escaped_start}SUM(1)" in cells
    assert not [cell for cell in cells if cell.startswith(f"{start}SUM")]
