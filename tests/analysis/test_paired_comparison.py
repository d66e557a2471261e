import json
from pathlib import Path

from mrc_cli.analysis.facet_analysis import analyse_predictions
from mrc_cli.analysis.paired_comparison import build_paired_table
from mrc_cli.commands.app import run_command


def create_predictions(texts_by_id):
    return [
        {"id": key, "question": "Which?", "context": "red blue", "prediction": {"text": text}}
        | {"answers": [{"text": "red", "start": 0}]}
        for key, text in texts_by_id.items()
    ]


FIRST = create_predictions({"a": "red", "b": "blue", "c": "blue"})
SECOND = create_predictions({"d": "blue", "c": "red", "b": "red"})


def test_questions_are_paired_by_id():
    [row] = build_paired_table(analyse_predictions({"first": FIRST, "second": SECOND}, []))
    assert (row["reader"], row["count"]) == ("second", 2)
    assert row["F1 difference"] == "+100.0 (100.0 to 100.0)"
    assert 0.45 < float(row["F1 p-value"]) < 0.55  # 2 of the 4 swaps are as extreme
    assert build_paired_table(analyse_predictions({"first": FIRST}, [])) == []


def test_html_comparison_has_the_paired_test():
    for name, records in (("first.jsonl", FIRST), ("second.jsonl", SECOND)):
        Path(name).write_text("".join(f"{json.dumps(record)}\n" for record in records))
    run_command(["analyze", "first.jsonl", "second.jsonl", "--by=answerable", "--html=page.html"])
    assert "+100.0 (100.0 to 100.0)" in Path("page.html").read_text()
