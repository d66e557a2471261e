"""Answer spans and typed questions in Haystack, MRQA and Label Studio files."""

import pytest

from mrc_cli.records import get_error
from tests.datasets.test_repair import repair_answer


def test_text_column_with_answer_start_is_the_answer(load_content):
    header = "text,answer_start,question,context\n"
    labelled, unlabelled = load_content(f"{header}tea,8,What?,tea and tea\n,,Who?,tea and tea\n")
    assert labelled["answers"] == [{"text": "tea", "start": 8}]
    assert "answers" not in unlabelled


@pytest.mark.parametrize(
    "content",
    [
        "text,question,context\ntea,q,tea\n",
        "text,question,context,answer,answer_start\ntea,q,a,a,0",
    ],
)
def test_other_text_columns_pass_through(load_content, content):
    assert load_content(content)[0]["text"] == "tea"


@pytest.mark.parametrize(
    ("prefix", "declared_start", "expected_start"),
    [
        ("\r\n" * 6, 13, 19),  # CRLF counted as one character
        ("🚣" * 6, 12, 6),  # UTF-16 code units
        ("🚣" + "\r\n" * 9, 18, 26),  # both
    ],
)
def test_exact_offset_in_other_units_is_preferred_to_nearest_occurrence(
    prefix, declared_start, expected_start
):
    assert repair_answer(f"{prefix}up and up", "up", declared_start) == ("up", expected_start)


@pytest.mark.parametrize(
    ("gold", "detected", "span", "expected"),
    [
        ("St Kilda", "St Kilda", [12, 20], [("St. Kilda", 12)]),
        ("Hirta", "St. Kilda", [12, 20], [("Hirta", None), ("St. Kilda", 12)]),
        ("the ferry", "the ferry", [0, 8], [("The ferry", 0)]),
        ("ferry", "ferry", [2, 6], [("ferry", 4)]),  # a wrong span is repaired
        ("Hirta", "Hirta", [90, 94], [("Hirta", None)]),
    ],
)
def test_mrqa_character_spans_determine_answer_text(load_content, gold, detected, span, expected):
    question = {"qid": "1", "question": "q", "answers": [gold]}
    question["detected_answers"] = [{"text": detected, "char_spans": [span]}]
    [record] = load_content({"context": "The ferry - St. Kilda.", "qas": [question]})
    assert [(answer["text"], answer["start"]) for answer in record["answers"]] == expected


MAI, BOAT = {"start": 0, "end": 3}, {"start": 11, "end": 15}


def build_question(text, offsets=()):
    return {"from_name": "question", "value": {"text": [text], **dict(offsets)}}


def build_span(offsets):
    return {"from_name": "answer", "value": {**offsets, "labels": ["Answer"]}}


def build_export(*annotation_results):
    annotations = [{"result": results} for results in annotation_results]
    return [{"id": 5, "data": {"text": "Mai rows a boat."}, "annotations": annotations}]


def summarise_records(records):
    return [(r["id"], r["question"], [answer["text"] for answer in r["answers"]]) for r in records]


def test_identical_typed_questions_are_merged(load_content):
    results = [build_question("Who?"), build_span(MAI)]
    assert summarise_records(load_content(build_export(results, results))) == [
        ("5", "Who?", ["Mai"] * 2)
    ]


@pytest.mark.parametrize(
    "annotation_results",
    [
        ([build_question("Who?"), build_span(MAI)], [build_question("What?"), build_span(BOAT)]),
        (
            [
                *(build_span(MAI), build_question("Who?", MAI)),
                *(build_span(BOAT), build_question("What?", BOAT)),
            ],
        ),
    ],
    ids=["per-annotation", "per-region"],
)
def test_typed_questions_are_paired_with_their_answers(load_content, annotation_results):
    records = load_content(build_export(*annotation_results))
    assert summarise_records(records) == [("5-1", "Who?", ["Mai"]), ("5-2", "What?", ["boat"])]


def test_unpaired_typed_questions_are_an_error(load_content):
    results = [build_question("Who?"), build_question("What?"), build_span(MAI), build_span(BOAT)]
    [record] = load_content(build_export(results))
    assert "perRegion" in get_error(record)
