import json
import subprocess
import sys
from pathlib import Path

import pytest

RECORD = {"id": "a", "question": "Ở đâu?", "context": "Sinh viên đọc sách ở thư viện tỉnh."}
SHIFTED = {**RECORD, "answers": [{"text": "thư viện", "start": 20}]}


def test_records_go_to_stdout_and_repairs_to_stderr(mrc):
    result = mrc("prepare", stdin=[SHIFTED])
    assert result.status == 0
    assert result.lines == [
        {**RECORD, "answers": [{"text": "thư viện", "start": 21}], "lang": "vi"}
    ]
    assert "thư viện" in result.stdout
    assert "read stdin: 1 question\n" in result.stderr and "wrong offset: 1" in result.stderr


def test_invalid_line_keeps_its_output_position_and_exits_with_1(mrc):
    result = mrc("prepare", "-", stdin=f"{json.dumps(RECORD)}\n{{oops\n{json.dumps(RECORD)}\n")
    assert result.status == 1 and "stdin:2: not valid JSON" in result.stderr
    assert [line.get("prediction", {}).get("line") for line in result.lines] == [None, 2, None]


def test_strict_failure_creates_no_file(mrc):
    result = mrc("prepare", "--strict", "--out", "out.jsonl", stdin=[RECORD, SHIFTED])
    assert (result.status, list(Path().iterdir())) == (1, [])


def test_overwrite_requires_force_and_excludes_the_input(mrc):
    path, out = Path("data.jsonl"), Path("out.jsonl")
    for existing_path in (path, out):
        existing_path.write_text(json.dumps(SHIFTED))
    assert mrc("prepare", path, "--out", out).status == 2
    assert mrc("prepare", path, "--out", path, "--force").status == 2
    assert json.loads(path.read_bytes()) == json.loads(out.read_bytes()) == SHIFTED
    assert mrc("prepare", path, "--out", out, "--force").status == 0
    assert json.loads(out.read_bytes())["answers"][0]["start"] == 21


@pytest.mark.parametrize("output", [("--to", "squad"), ("--format", "csv")])
def test_output_formats_round_trip(mrc, output):
    records = [SHIFTED, {**RECORD, "id": "b", "answers": []}, {**RECORD, "id": "c"}]
    records += [{"question": "=?", "context": "- It was -5.", "answers": ["-5"]}]
    written = mrc("prepare", *output, stdin=records).stdout
    assert mrc("prepare", stdin=written).lines == mrc("prepare", stdin=records).lines


@pytest.mark.parametrize(
    ("dataset", "abstention"), [("dureader-checklist", "no answer"), ("squad2", "")]
)
def test_submission_uses_official_abstention_text(mrc, dataset, abstention):
    records = [
        {**RECORD, "id": id, "dataset": dataset, "prediction": {"text": text}}
        for id, text in (("a", "sách"), ("b", None))
    ]
    result = mrc("prepare", "--to", "submission", stdin=records)
    assert json.loads(result.stdout) == {"a": "sách", "b": abstention}


def test_dureader2_submission_is_jsonl(mrc):
    record = {**RECORD, "id": "12", "dataset": "dureader2", "question_type": "ENTITY"}
    result = mrc("prepare", "--to", "submission", stdin=[record | {"prediction": {"text": "sách"}}])
    assert result.lines == [
        {
            "question_id": 12,
            "question_type": "ENTITY",
            "answers": ["sách"],
            "entity_answers": [[]],
            "yesno_answers": [],
        }
    ]


def test_segment_adds_words_with_their_offsets(mrc):
    [line] = mrc("prepare", "--segment", stdin=[RECORD]).lines
    assert {"text": "thư viện", "start": 21, "end": 29} in line["context_words"]
    assert line["question_words"][0] == {"text": "Ở", "start": 0, "end": 1}


def test_limit_and_split(mrc):
    records = [{**RECORD, "id": n, "context": f"passage {n // 2}"} for n in range(40)]
    samples = [mrc("prepare", "--limit", 5, "--seed", seed, stdin=records).lines for seed in (1, 2)]
    assert len(samples[0]) == 5 and samples[0] != samples[1]
    mrc("prepare", "--split", "train=0.8,dev=0.1,test=0.1", "--out", "set", stdin=records)
    sizes = {path.name: path.read_bytes().count(b"\n") for path in Path("set").iterdir()}
    assert sizes == {"train.jsonl": 32, "dev.jsonl": 4, "test.jsonl": 4}
    second_result = mrc(
        "prepare", "--split", "train=0.9,dev=0.1", "--out", "set", "--force", stdin=records
    )
    assert second_result.status == 2 and "set also has test.jsonl" in second_result.stderr
    assert Path("set/train.jsonl").read_bytes().count(b"\n") == 32


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_stale_split_is_detected_by_content(mrc, format):
    mrc("prepare", "sample-en", "--out", "all.jsonl")
    Path("notes.txt").write_text("Not data.")
    split_arguments = (
        "prepare",
        "all.jsonl",
        "--out",
        ".",
        "--format",
        format,
        "--force",
        "--split",
    )
    first_result = mrc(*split_arguments, "train=0.6,holdout=0.4")
    assert first_result.status == 0 and "notes" not in first_result.stderr
    second_result = mrc(*split_arguments, "train=0.8,dev=0.2")
    assert second_result.status == 2 and f"also has holdout.{format}, which" in second_result.stderr


def test_merge_annotators(mrc):
    header = "id,question,context,answer,is_impossible\n"
    Path("first.csv").write_text(f"{header}1,Where?,In Hue.,Hue,\n2,Who?,In Hue.,,\n")
    Path("second.csv").write_text(f"{header}2,Who?,In Hue.,,yes\n1,Where?, In Hue.,In Hue,\n")
    assert [line["answers"] for line in mrc("prepare", ".", "--merge-annotators").lines] == [
        [
            {"text": "Hue", "start": 3, "annotator": "first"},
            {"text": "In Hue", "start": 0, "annotator": "second"},
        ],
        [{"text": None, "start": None, "annotator": "second"}],
    ]
    Path("third.csv").write_text(f"{header}1,When?,In Hue.,Hue,\n")
    result = mrc("prepare", "first.csv", "third.csv", "--merge-annotators")
    assert result.status == 1 and "id 1 has another question" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "message"),
    [
        ([], [], 1, "no questions in stdin"),
        (["--to", "submission"], [RECORD], 1, "output of `mrc predict`"),
        (["--to", "squad"], [{"question": "q", "documents": ["d"]}], 1, "needs one 'context'"),
        (["--split", "train=1"], [RECORD], 2, "--out DIRECTORY"),
        (["--merge-annotators"], [RECORD], 2, "two or more"),
    ],
)
def test_invalid_input_is_rejected(mrc, arguments, stdin, status, message):
    result = mrc("prepare", *arguments, stdin=stdin)
    assert (result.status, result.stdout) == (status, "") and message in result.stderr


def test_json_input_skips_heavy_imports():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mrc_cli", "prepare"],
        input=json.dumps(RECORD),
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "orjson" in imported
    assert imported.isdisjoint({"torch", "numpy", "pyarrow", "openpyxl", "pooch", "rich"})


def test_input_only_suffix_is_rejected_for_output(mrc):
    result = mrc("prepare", "--out", "mine.xlsx", stdin=[RECORD])
    assert (result.status, Path("mine.xlsx").exists()) == (2, False)


def test_docs_writes_each_extracted_text_and_fails_for_an_unreadable_file(mrc):
    Path("docs").mkdir()
    Path("docs/a.txt").write_bytes(b"Caf\xc3\xa9\r\n\x1b[2J")
    Path("docs/b.txt").write_bytes(b"Caf\xe9")
    result = mrc("prepare", "--docs", "docs")
    assert result.lines == [{"title": str(Path("docs/a.txt")), "text": "Café\r\n\x1b[2J"}]
    assert result.status == 1 and "b.txt" in result.stderr
    result = mrc("prepare", "--docs", "docs/b.txt", "--encoding", "cp1252", "--format", "table")
    assert (result.status, result.stdout) == (0, "==> docs/b.txt <==\nCafé\n\n")
    assert mrc("prepare", "--docs", "docs", "--limit", 1).status == 2


def test_docs_keeps_every_column_of_a_table_with_a_text_column(mrc):
    Path("tickets.csv").write_text("Ticket,Owner,Text\nT-1,Lan,Printer jam\nT-2,Wei,No signal\n")
    (document,) = mrc("prepare", "--docs", "tickets.csv").lines
    assert "| T-2 | Wei | No signal |" in document["text"]


def test_docs_rejects_an_output_that_would_be_indexed(mrc):
    Path("docs").mkdir()
    Path("docs/a.txt").write_text("The gate opens at six.")
    result = mrc("prepare", "--docs", "docs", "--out", "docs/all.csv")
    assert result.status == 2 and not Path("docs/all.csv").exists()
    assert mrc("prepare", "--docs", "docs", "--out", "docs/all.jsonl").status == 0
