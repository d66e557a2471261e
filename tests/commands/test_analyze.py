import json
import subprocess
import sys
from pathlib import Path

import pytest

from mrc_cli.analysis import FACETS
from mrc_cli.records import encode_json_line
from mrc_cli.runs import DEV_PREDICTIONS_FILE, LOG_FILE, Manifest, Run

CONTEXT = "Boats wait under <b>one</b> [red]stone[/red] bridge | until high tide"
EXAMPLE = Path(__file__).parents[2] / "examples" / "label-causes.py"


def make_predictions(*predictions):
    return [
        {
            "id": f"q{number}",
            "question": "When do <i>boats</i> | [bold]leave\x1b[2J?",
            "context": CONTEXT,
            "answers": [{"text": "high tide", "start": CONTEXT.index("high")}],
            "prediction": {"text": text},
        }
        for number, text in enumerate(predictions)
    ]


def write_records(name, records):
    Path(name).write_bytes(b"".join(map(encode_json_line, records)))
    return name


def make_run(name, size=None, f1=50.0, **settings):
    manifest = Manifest(
        model="at-crf",
        languages=["en"],
        data="custom",
        settings={"train_size": size, **settings},
        train_questions=size or 900,
        vocabulary_size=size and size * 3,
        scores=[{"metric": "squad2", "count": 2, "em": f1 / 2, "f1": f1}],
        finished="2026-01-01T00:00:00Z",
    )
    run = Run(Path("runs", name), manifest)
    run.save_manifest()
    run.write_jsonl(DEV_PREDICTIONS_FILE, make_predictions("high tide", "tide"))
    scores = [{"count": 2, "em": 0.0, "f1": f1} for f1 in (10.0, 30.0)]
    entries = [{"step": n, "epoch": n / 2, "loss": 1.0, "dev": s} for n, s in enumerate(scores, 1)]
    run.write_jsonl(LOG_FILE, entries)
    return run.path


def test_file_stdin_and_newest_run_give_equal_output(mrc):
    run = make_run("one")
    arguments = ["analyze", "--by", "answer-length"]
    [piped] = mrc(*arguments, stdin=make_predictions("high tide", "tide")).lines
    assert (piped["source"], piped["by"], piped["group"]) == ("stdin", "answer-length", "0-2")
    assert (piped["count"], piped["em"], piped["f1"]) == (2, 50, pytest.approx(250 / 3))
    [from_file] = mrc(*arguments, run / DEV_PREDICTIONS_FILE).lines
    process = subprocess.run(
        [sys.executable, "-m", "mrc_cli", *arguments], stdin=subprocess.DEVNULL, capture_output=True
    )
    assert b"newest run" in process.stderr
    assert (
        json.loads(process.stdout)
        == from_file | {"source": str(run)}
        == piped | {"source": str(run)}
    )


@pytest.mark.parametrize(
    ("arguments", "stdin", "status", "cause"),
    [
        ([], b"", 1, "no records|empty"),
        ([], [{"question": "Who?", "context": "Ann.", "answers": ["Ann"]}], 1, "'prediction'"),
        (["--by", "answer_lenght"], make_predictions("tide"), 2, "Did you mean 'answer-length'"),
        (["--curve"], b"", 2, "no finished run"),
        (["--curve", "--errors"], b"", 2, "--curve"),
        (["-", "-"], b"", 2, "duplicate input"),
    ],
)
def test_error_messages_state_the_cause(mrc, arguments, stdin, status, cause):
    result = mrc("analyze", *arguments, "--html", "report.html", stdin=stdin)
    assert (result.status, result.stdout) == (status, "")
    assert any(fragment in result.stderr for fragment in cause.split("|"))
    assert not Path("report.html").exists()


def test_malformed_line_is_scored_as_incorrect(mrc):
    stdin = encode_json_line(make_predictions("high tide")[0]) + b"{broken\n"
    result = mrc("analyze", "--by", "answer-length", stdin=stdin)
    assert [(line["group"], line["em"]) for line in result.lines] == [("0-2", 100), ("unknown", 0)]
    assert "error lines, counted as wrong: 1" in result.stderr
    assert result.status == 1


def test_markup_is_escaped_in_html_terminal_and_markdown(mrc):
    records = make_predictions("[red]stone[/red]")
    table = mrc(
        "analyze", "--errors", "--format", "table", "--html", "r.html", stdin=records
    ).stdout
    assert "[red]stone[/red]" in table
    assert "\x1b" not in table
    page = Path("r.html").read_text(encoding="utf-8")
    assert "under &lt;b&gt;one&lt;/b&gt; " in page
    assert '<mark class="predicted">[red]stone[/red]</mark>' in page
    assert '<mark class="gold">high tide</mark>' in page
    markdown = mrc("analyze", "--errors", "--format", "markdown", stdin=records).stdout
    assert r"\<i\>boats\</i\> \| \[bold\]" in markdown


def test_existing_html_file_is_not_overwritten(mrc):
    name = write_records("input.jsonl", make_predictions("tide"))
    original_content = Path(name).read_bytes()
    assert mrc("analyze", name, "--html", name).status == 2
    assert Path(name).read_bytes() == original_content


def test_common_errors_can_be_labelled_and_grouped(mrc):
    first = write_records("a.jsonl", make_predictions("high tide", "tide", "tide", "Boats"))
    second = write_records("b.jsonl", make_predictions("tide", "high tide", "Boats", "Boats"))
    errors = mrc("analyze", first, second, "--errors", "--by", "error-type").lines
    assert [(error["id"], error["facet_groups"]["error-type"]) for error in errors] == [
        ("q2", "too short"),
        ("q3", "elsewhere"),
    ]
    label_command = [
        sys.executable,
        EXAMPLE,
        write_records("errors.jsonl", errors),
        "labelled.jsonl",
    ]
    for keys in (b"b\nq\n", b"x\ni\n"):
        subprocess.run(label_command, input=keys, capture_output=True, check=True)
    lines = mrc("analyze", "labelled.jsonl", "--by", "cause").lines
    assert [(line["group"], round(line["f1"])) for line in lines] == [
        ("boundary", 67),
        ("inference", 0),
    ]


def test_curve_has_row_per_validation(mrc):
    lines = mrc("analyze", make_run("one"), "--curve").lines
    assert [(line["by"], line["group"], line["f1"]) for line in lines] == [
        ("epoch", 0.5, 10),
        ("epoch", 1.0, 30),
    ]


def test_training_size_curve_separates_runs_by_settings(mrc):
    runs = [
        make_run("all", None, 70.0, dropout=0.1, steps=9, seed=1),
        make_run("few", 100, 40.0, dropout=0.1, steps=1, seed=2),
        make_run("other", 100, 45.0, dropout=0.3, steps=1, seed=2),
    ]
    lines = mrc("analyze", *runs, "--curve", "--html", "curve.html").lines
    assert [(r["reader"], r["group"], r["vocabulary_size"], r["f1"]) for r in lines] == [
        ("at-crf dropout=0.1", 100, 300, 40),
        ("at-crf dropout=0.1", 900, None, 70),
        ("at-crf dropout=0.3", 100, 300, 45),
    ]
    assert "at-crf dropout=0.1 at 900: 70" in Path("curve.html").read_text(encoding="utf-8")


def test_squad_group_scores_sum_to_official_scores(mrc, public_data):
    official_scores = {
        "bert-ensemble": (86.206244, 92.195580),
        "r-net-ensemble": (82.469253, 88.477860),
        "match-lstm-ensemble": (67.634816, 76.755562),
    }
    squad = public_data / "squad"
    files = [squad / "predictions" / f"{name}.json" for name in official_scores]
    lines = mrc("analyze", *files, "--data", squad / "dev-v1.1.json").lines
    for facet in set(FACETS) - {"confidence", "distance"}:  # these files have neither
        for file, scores in zip(files, official_scores.values(), strict=True):
            rows = [line for line in lines if (line["by"], line["source"]) == (facet, str(file))]
            assert sum(line["count"] for line in rows) == 10570
            means = [sum(line[s] * line["count"] for line in rows) / 10570 for s in ("em", "f1")]
            assert means == pytest.approx(scores, abs=1e-5)


def test_gold_is_read_once_for_several_readers(mrc):
    Path("a.json").write_text('{"1": "Ann"}')
    Path("b.json").write_text('[{"id": 1, "prediction_text": "", "no_answer_probability": 1}]')
    gold = [{"id": "1", "question": "Who?", "context": "Ann rowed.", "answers": ["Ann"]}]
    flags = "--data", "-", "--by", "error-type", "--format", "markdown"
    result = mrc("analyze", "a.json", "b.json", *flags, stdin=gold)
    assert "| correct | 1 (100.0%) | 0 (0.0%) |" in result.stdout
    assert "| missed answer | 0 (0.0%) | 1 (100.0%) |" in result.stdout
    assert result.stderr.count("read stdin") == 1
