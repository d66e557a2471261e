import json
import subprocess
import sys
from pathlib import Path

import pytest

MARKUP = "<script>[red]*x*\x1b[2J"
RECORD = {"id": "a", "question": "Who rowed?", "context": "Ann rowed it.", "answers": ["Ann"]}


def write_jsonl(name, *records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def test_default_writes_all_applicable_sections(mrc):
    result = mrc("annotate-stats", stdin=[RECORD])
    assert result.status == 0
    sections = list(dict.fromkeys(row["section"] for row in result.lines))
    assert sections == ["overview", "lengths", "vocabulary", "types", "problems"]
    assert "no human section for stdin: no question has answers from more" in result.stderr


def test_each_source_and_split_has_a_column(mrc):
    Path("custom").mkdir()
    write_jsonl("custom/train.jsonl", RECORD, {**RECORD, "id": "b"})
    write_jsonl("custom/dev.jsonl", RECORD)
    other_path = write_jsonl("other.jsonl", RECORD)
    result = mrc(
        "annotate-stats", "custom", other_path, "--section", "overview", "--format", "markdown"
    )
    assert "| figure | custom train | custom dev | custom | other |" in result.stdout
    assert "| questions | 2 | 1 | 3 | 1 |" in result.stdout


def test_markup_is_escaped_in_html_terminal_and_markdown(mrc):
    record = {**RECORD, "answers": [MARKUP, "Ann"], "question_type": MARKUP}
    table = mrc("annotate-stats", "--format", "table", "--html", "page.html", stdin=[record])
    assert "<script>[red]*x*\\x1b[2J" in table.stdout
    assert "Answer types (%, estimated by rules)" in table.stdout
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script" not in page
    assert "<svg" in page and "rowed" in page
    markdown = mrc("annotate-stats", "--format", "markdown", stdin=[record]).stdout
    assert r"\<script\>\[red\]\*x\*" in markdown and "\x1b" not in markdown


def test_existing_html_file_requires_force(mrc):
    Path("page.html").write_text("custom")
    assert mrc("annotate-stats", "--html", "page.html", stdin=[RECORD]).status == 2
    assert Path("page.html").read_text() == "custom"


def test_invalid_line_is_reported_and_valid_records_are_counted(mrc):
    result = mrc("annotate-stats", stdin=json.dumps(RECORD) + "\n{broken\n")
    assert result.status == 1
    assert result.lines[0]["questions"] == 1
    assert any(row.get("reason") == "unusable" for row in result.lines)
    assert "line 2" in result.stderr


def test_scikit_learn_is_not_imported_without_kappa():
    path = write_jsonl("records.jsonl", RECORD)
    command = [sys.executable, "-X", "importtime", "-m", "mrc_cli", "annotate-stats", path]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "mrc_cli.analysis.corpus.kappa" in import_log and "sklearn" not in import_log


def test_labels_need_no_question_or_passage(mrc):
    records = [{"id": 1, "topic": ["a", "a"]}, {"id": 2, "topic": ["b", "b"]}]
    result = mrc("annotate-stats", "--section", "agreement", "--labels", "topic", stdin=records)
    assert (result.status, [row["kappa"] for row in result.lines]) == (0, [1, 1])


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "cause"),
    [
        ([], [], 1, "empty"),
        (["--section", "human"], [RECORD], 1, "one annotator"),
        (["--labels", "topic"], [RECORD], 1, "no record has the field 'topic'"),
        ([], [{"context": "No question."}], 1, "no 'question' field"),
        (["--section", "lenghts"], [RECORD], 2, "Did you mean 'lengths'?"),
        (["--section", "types", "--labels", "topic"], [RECORD], 2, "--section agreement"),
        (["missing.jsonl"], [], 2, "no such file"),
    ],
)
def test_errors_state_cause_and_write_no_output(mrc, arguments, stdin, status, cause):
    result = mrc("annotate-stats", *arguments, "--html", "page.html", stdin=stdin)
    assert (result.status, result.stdout) == (status, "")
    assert cause in result.stderr
    assert not Path("page.html").exists()


def test_csv_labels_are_parsed_and_constant_columns_are_dropped(mrc):
    table = 'id,question,context,topic\n1,a?,c,"[""x"", ""y""]"\n2,b?,c,"[\'x\', \'x\']"\n'
    flags = "--section", "agreement", "--labels", "topic", "--format", "markdown"
    markdown = mrc("annotate-stats", *flags, stdin=table).stdout
    assert "\n| topic | cohen | 1, 2 | 2 | 50.00 | 0.00 |" in markdown
    assert "\n| topic | 1 | a? | 1: x; 2: y |" in markdown
