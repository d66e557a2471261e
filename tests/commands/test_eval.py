import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mrc_cli.runs import DEV_PREDICTIONS_FILE, Manifest, Run

CONTEXT = "The miller rang the bell at dawn, and there was no answer."
GOLD = [
    {"id": "1", "question": "Who rang?", "context": CONTEXT, "answers": [{"text": "miller"}]},
    {"id": "2", "question": "When?", "context": CONTEXT, "answers": [{"text": "at dawn"}]},
    {"id": "3", "question": "Who woke?", "context": CONTEXT, "answers": []},
    {"id": "4", "question": "Rang what?", "context": CONTEXT, "answers": [{"text": "bell"}]},
]
ALL_CORRECT = ("miller", "at dawn", None, "bell")
HALF_CORRECT = ("miller", "dawn", None, None)  # EM 2/4, F1 (2 + 2/3)/4


def build_predictions(texts):
    return [gold | {"prediction": {"text": text}} for gold, text in zip(GOLD, texts, strict=False)]


def write_jsonl(name, content, encoding="utf-8"):
    lines = content if isinstance(content, list) else [content]
    text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
    Path(name).write_text(text, encoding=encoding)
    return name


def make_run(name, texts, finished="2027-01-01T00:00:00Z", max_minutes=None, **settings):
    manifest = Manifest(
        model="bert",
        languages=["en"],
        data="mill",
        settings=settings,
        finished=finished,
        max_minutes=max_minutes,
        overrides=[] if max_minutes else ["epochs"],
    )
    run = Run(Path("runs", name), manifest)
    run.save_manifest()
    run.write_jsonl(DEV_PREDICTIONS_FILE, build_predictions(texts))
    return run.path


def get_row_fields(result, *fields, status=0):
    assert result.status == status, result.stderr
    (row,) = result.lines
    return tuple(row.get(field) for field in fields)


@pytest.fixture
def gold():
    return write_jsonl("gold.jsonl", GOLD)


def test_stdin_and_file_give_identical_scores(mrc):
    piped = mrc("eval", stdin=build_predictions(HALF_CORRECT))
    assert get_row_fields(piped, "metric", "count", "em", "f1") == ("squad2", 4, 50, 66.666667)
    assert mrc("eval", write_jsonl("p.jsonl", build_predictions(HALF_CORRECT))).lines == piped.lines


def test_invalid_line_counts_as_incorrect(mrc):
    lines = [json.dumps(record) for record in build_predictions(ALL_CORRECT)]
    result = mrc("eval", stdin="\n".join([*lines[:2], '{"id": ', *lines[2:]]))
    assert get_row_fields(result, "count", "em", "errors", status=1) == (5, 80, 1)
    assert "error lines, counted as wrong: 1" in result.stderr


@pytest.mark.parametrize("abstention", ["", "no answer", None])
@pytest.mark.parametrize("metric", ["squad", "dureader-checklist"])
def test_submission_abstentions_are_recognised(mrc, gold, abstention, metric):
    answers = {"1": "miller", "2": abstention, "3": abstention, "4": "bell"}
    result = mrc("eval", write_jsonl("p.json", answers), "--data", gold, "--metric", metric)
    assert get_row_fields(result, "em", "f1", "missing") == (75, 75, None)


def test_no_answer_is_literal_text_if_in_gold(mrc):
    gold = write_jsonl("gold.jsonl", [GOLD[0] | {"answers": [{"text": "no answer"}]}])
    assert get_row_fields(
        mrc("eval", write_jsonl("p.json", {"1": "no answer"}), "--data", gold), "em"
    ) == (100,)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_submission_encodings_are_decoded(mrc, encoding):
    record = {"id": 7, "question": "几本？", "context": "书架上有36本书。", "answers": ["36"]}
    gold = write_jsonl("gold.jsonl", [record, record | {"id": 8, "answers": ["书架"]}], encoding)
    flags = ["--encoding", encoding] if encoding == "gb18030" else []
    result = mrc(
        "eval", write_jsonl("p.json", {"7": 36, "8": "书架"}, encoding), "--data", gold, *flags
    )
    assert get_row_fields(result, "metric", "em") == ("cmrc", 100)


def test_submission_is_read_from_stdin(mrc, gold):
    result = mrc("eval", "--data", gold, stdin=json.dumps({"1": "miller", "3": ""}, indent=1))
    assert get_row_fields(result, "count", "em", "missing") == (4, 50, 2)


def test_submission_requires_data_option(mrc):
    result = mrc("eval", write_jsonl("p.json", {"1": "miller", "2": "dawn"}))
    assert result.status != 0 and not result.stdout
    assert "--data" in result.stderr


def test_join_counts_missing_repeated_and_unknown_ids(mrc, gold):
    pairs = [(1, "miller"), (1, "bell"), (3, None), (9, "dawn")]
    predictions = [{"id": key, "prediction": {"text": text}} for key, text in pairs]
    result = mrc("eval", "--data", gold, stdin=predictions)
    assert get_row_fields(result, "count", "em", "missing") == (4, 50, 2)
    assert "repeated ids, matched in order: 1 (such as 1)" in result.stderr
    assert "left out: 1 (such as 9)" in result.stderr


def test_predictions_in_gold_file_are_ignored(mrc):
    gold = write_jsonl("gold.jsonl", build_predictions(ALL_CORRECT))
    result = mrc("eval", "--data", gold, stdin=build_predictions(["bell"]))
    assert get_row_fields(result, "em", "missing") == (0, 3)


def test_duplicate_ids_are_matched_by_question(mrc):
    records = [record | {"id": "same"} for record in build_predictions(ALL_CORRECT)]
    result = mrc("eval", "--data", write_jsonl("gold.jsonl", records), stdin=records[::-1])
    assert get_row_fields(result, "count", "em") == (4, 100)


def test_records_without_id_are_joined_by_content(mrc):
    records = [{k: v for k, v in r.items() if k != "id"} for r in build_predictions(HALF_CORRECT)]
    result = mrc("eval", "--data", write_jsonl("gold.jsonl", records), stdin=records[::-1])
    assert get_row_fields(result, "em", "missing") == (50, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"id": "other"}, "none of the ids"), ({"question": "谁敲的钟？"}, "'Who rang?'")],
)
def test_mismatched_data_set_is_rejected(mrc, gold, change, message):
    result = mrc("eval", "--data", gold, stdin=[build_predictions(ALL_CORRECT)[0] | change])
    assert (result.status, result.stdout) == (1, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "sqad"], "Did you mean 'squad'"),
        (["absent.jsonl"], "absent.jsonl"),
        (["--data", "-"], "stdin"),
        (["--exact"], "--model"),
        (["a.jsonl", "--data", "b.jsonl", "--model", "m"], "one set of questions"),
    ],
)
def test_invalid_usage_exits_with_status_2(mrc, arguments, message):
    result = mrc("eval", *arguments)
    assert result.status == 2
    assert message in result.stderr


def test_empty_stdin_does_not_fall_back_to_newest_run(mrc):
    make_run("old", ALL_CORRECT)
    result = mrc("eval")
    assert (result.status, result.stdout) == (1, "")


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a terminal")
def test_terminal_stdin_selects_newest_run():
    make_run("a", HALF_CORRECT, finished="2027-01-02T00:00:00Z")
    make_run("b", ALL_CORRECT)
    descriptors = os.openpty()
    command = [sys.executable, "-m", "mrc_cli", "eval"]
    result = subprocess.run(
        command, stdin=descriptors[1], capture_output=True, text=True, timeout=60
    )
    for descriptor in descriptors:
        os.close(descriptor)
    assert json.loads(result.stdout)["em"] == 50
    assert f"newest run, {Path('runs', 'a')}" in result.stderr


def test_runs_are_grouped_by_seed(mrc):
    runs = [
        make_run("a", ALL_CORRECT, seed=1, dropout=0.1, steps=90),
        make_run("b", HALF_CORRECT, seed=1, dropout=0.3, steps=90),
        make_run("c", HALF_CORRECT, seed=2, dropout=0.1, steps=93),
    ]
    pair, single_run = mrc("eval", *runs, runs[0]).lines
    assert (pair["runs"], pair["seeds"], pair["count"], pair["em"]) == (2, [1, 2], 4, 75)
    assert pair["em_std"] == pytest.approx(25 * 2**0.5)
    assert (single_run["runs"], single_run["em"], single_run["em_std"]) == (1, 50, None)


def test_runs_with_different_budgets_are_not_grouped(mrc):
    lengths = [(None, 1), (None, 3), (5, 0.4), (5, 0.5), (30, 3)]
    runs = [
        make_run(str(seed), ALL_CORRECT, max_minutes=minutes, seed=seed, epochs=epochs)
        for seed, (minutes, epochs) in enumerate(lengths)
    ]
    assert [row["seeds"] for row in mrc("eval", *runs).lines] == [[0], [1], [2, 3], [4]]


def test_malformed_gold_answers_affect_only_their_record(mrc, gold):
    records = build_predictions(ALL_CORRECT)
    records[0]["answers"] = [{"value": "miller"}]
    assert get_row_fields(mrc("eval", stdin=records), "count", "em", "errors", status=1) == (
        4,
        75,
        1,
    )


def test_multiple_files_have_one_row_per_file(mrc):
    files = (
        write_jsonl("a.jsonl", build_predictions(ALL_CORRECT)),
        write_jsonl("b.jsonl", build_predictions(HALF_CORRECT)),
    )
    rows = mrc("eval", *files).lines
    assert [(row["source"], row["em"]) for row in rows] == [("a.jsonl", 100), ("b.jsonl", 50)]


def test_ci_and_against_add_intervals_and_paired_test(mrc):
    baseline = write_jsonl("b.jsonl", build_predictions(HALF_CORRECT)[::-1])
    (row,) = mrc("eval", "--against", baseline, "--ci", stdin=build_predictions(ALL_CORRECT)).lines
    assert (row["em_ci"], row["against_em"], row["em_difference"]) == ([100, 100], 50, 50)
    assert row["em_p_value"] == pytest.approx(0.5, abs=0.04)  # two wins, no loss


def test_against_subset_compares_common_questions(mrc, gold):
    full, subset = (
        write_jsonl("a.jsonl", build_predictions(ALL_CORRECT)),
        write_jsonl("b.jsonl", build_predictions(ALL_CORRECT[:2])),
    )
    assert get_row_fields(mrc("eval", full, "--against", subset), "count", "em_difference") == (
        2,
        0,
    )
    on_gold = mrc("eval", full, "--against", subset, "--data", gold)
    assert get_row_fields(on_gold, "count", "em_difference", "against_missing") == (4, 50, 2)


def test_wide_table_is_transposed(mrc):
    table = mrc("eval", "--format", "table", stdin=build_predictions(HALF_CORRECT)).stdout
    assert ["f1", "66.67"] in [line.split() for line in table.splitlines()]


def test_scoring_skips_heavy_imports(mrc):
    result = mrc("eval", stdin=build_predictions(ALL_CORRECT), env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "mrc_cli.metrics.overlap" in imported
    assert not imported & {"torch", "transformers", "numpy", "nltk", "rich"}


@pytest.mark.parametrize("flags", [[], ["--data"]])
def test_model_option_predicts_before_scoring(gold, flags, monkeypatch, capfd):
    from mrc_cli.commands.app import run_command
    from mrc_cli.inference.reader import Reader

    class ConstantReader:
        def predict(self, records):
            return (record | {"prediction": {"text": "miller"}} for record in records)

    load_calls = []
    monkeypatch.setattr(
        Reader,
        "load",
        lambda model, exact, lang: load_calls.append((model, exact)) or ConstantReader(),
    )
    assert run_command(["eval", "--model", "mine", "--exact", *flags, gold]) == 0
    assert load_calls == [("mine", True)]
    assert json.loads(capfd.readouterr().out)["em"] == 25


def test_csv_predictions_preserve_abstentions(mrc):
    header = "question,answers,prediction,prediction_confidence"
    (row,) = mrc("eval", stdin=f"{header}\nWho?,[],,0.75\nWhen?,noon,noon,0.75\n").lines
    assert (row["count"], row["em"], row["ece"]) == (2, 100, 0.25)
