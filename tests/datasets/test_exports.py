"""Loading of exports from spreadsheets, pandas, Hugging Face and Label Studio."""

import csv
import io
import json
from datetime import date, time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.datasets import get_dataset
from mrc_cli.datasets.formats.cells import parse_structured_cell
from tests.datasets.test_formats import (
    ANSWERS,
    CONTEXT,
    EXPECTED,
    FLAT,
    HEADER,
    HUGGING_FACE,
    QA,
    QUESTION,
    SPAN,
    build_parquet,
    build_squad,
    build_task,
    build_workbook,
)

ANNOTATED_ANSWERS = [
    {**ANSWERS[0], "annotator": "1"},
    {"text": "石桥", "start": 10, "annotator": "2"},
]


def build_csv(*rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        build_csv({**FLAT, "answers": "{'text': ['石桥下面'], 'answer_start': [10]}"}),
        build_csv(
            FLAT
            | {
                "answers": "{'text': array(['石桥下面'], dtype=object), "
                "'answer_start': array([10], dtype=int32)}"
            }
        ),
        build_csv({**FLAT, "answer": "['石桥下面']"}),
        build_csv({**FLAT, "answers.text": "['石桥下面']", "answers.answer_start": "[10]"}),
        build_parquet({**FLAT, "answers.text": ["石桥下面"], "answers.answer_start": [10]}),
        {name: [value] for name, value in HUGGING_FACE.items()},
        {name: {"0": value} for name, value in HUGGING_FACE.items()},
    ],
    ids=["dict", "numpy", "list", "flat-csv", "flat-parquet", "to-dict", "to-json"],
)
def test_hugging_face_and_pandas_exports(load_content, content):
    assert load_content(content) == EXPECTED


@given(st.lists(st.text("a '\"\\桥\n1") | st.just("array(1 2, dtype=x)"), max_size=3))
def test_structured_cell_parses_numpy_string_arrays(texts):
    items = list(map(repr, texts))
    assert parse_structured_cell(f"[{' '.join(items)}]") == texts
    assert parse_structured_cell(f"{{'t': array([{', '.join(items)}],\n dtype=object)}}") == {
        "t": texts
    }


def test_bracketed_answer_in_the_context_is_literal_text(load_content):
    [record] = load_content(build_csv({"question": "q", "context": "See [12].", "answers": "[12]"}))
    assert record["answers"] == [{"text": "[12]", "start": 4}]


def test_numbered_answer_columns_become_annotators(load_content):
    [record] = load_content(
        build_csv({**FLAT, "Answer 1": "石桥下面", "answer_2": "石桥 ", "answer3": ""})
    )
    assert record == {**EXPECTED[0], "answers": ANNOTATED_ANSWERS}


def test_unescaped_quotes_do_not_merge_tsv_rows(load_content):
    records = load_content('question\tcontext\na\t"Go on\nb\tAnn is 5\'2"\nc\t"one\ntwo"\n')
    assert [record["context"] for record in records] == ['"Go on', "Ann is 5'2\"", "one\ntwo"]


def test_apostrophe_is_kept_outside_csv_exports(load_content):
    assert load_content("question,context\nq,'+' adds\n")[0]["context"] == "'+' adds"


@pytest.mark.parametrize(
    ("value", "number_format", "prefix", "expected"),
    [
        (time(7, 30), "h:mm", "at ", "7:30"),
        (date(2024, 5, 1), "d-mmm-yy", "on ", "1 May 2024"),
        (date(2024, 5, 1), "mmm-yy", "in ", "May 2024"),
        (date(2027, 5, 1), 'm"月"d"日"', "在", "5月1日"),
        (date(2024, 5, 1), "mm-dd-yy", "11/5/2024 và ", "01/05/2024"),
        (1250.5, '"$"#,##0.00_);("$"#,##0.00)', "costs ", "$1,250.50"),
        (20000, "#,##0", "giá ", "20.000"),
        (2.5, "General", "12.5 or ", "2.50"),
        (True, "General", "it is ", "true"),
    ],
)
def test_typed_cell_uses_the_variant_in_the_context(
    load_content, value, number_format, prefix, expected
):
    def set_number_format(sheet):
        sheet["D2"].number_format = number_format

    [record] = load_content(
        build_workbook(HEADER, [1, "q", f"{prefix}{expected}.", value], edit=set_number_format)
    )
    assert record["answers"] == [{"text": expected, "start": len(prefix)}]


@pytest.mark.parametrize("passage", ["text", "context"])
@pytest.mark.parametrize("control", ["answer", "label"])
def test_label_studio_flat_exports_yield_one_record_per_task(load_content, passage, control):
    spans = [SPAN], [{**SPAN, "end": 12, "text": "石桥"}], [SPAN]
    rows = [
        {"id": id, "question": QUESTION, passage: CONTEXT, control: row_spans}
        | {"annotator": annotator, "annotation_id": annotator}
        for id, annotator, row_spans in zip((7, 7, 8), (1, 2, 1), spans, strict=True)
    ]
    expected = [
        {**EXPECTED[0], "answers": ANNOTATED_ANSWERS},
        {**EXPECTED[0], "id": "8", "answers": ANNOTATED_ANSWERS[:1]},
    ]
    assert load_content(rows) == expected
    assert (
        load_content(build_csv(*({**row, control: json.dumps(row[control])} for row in rows)))
        == expected
    )


def test_label_studio_ignores_comments_and_keeps_choices_as_labels(load_content):
    def build_annotation(annotator, question_type, *results):
        comment = {"from_name": "comment", "value": {"text": ["not sure"]}}
        choice = {"from_name": "question_type", "value": {"choices": [question_type]}}
        return {"completed_by": annotator, "result": [*results, comment, choice]}

    [record] = load_content(
        [build_task(build_annotation(1, "where", {"value": SPAN}), build_annotation(2, "what"))]
    )
    assert record["answers"] == ANNOTATED_ANSWERS[:1]
    assert record["question_type"] == {"1": "where", "2": "what"}


def test_dureader_robust_is_detected_only_by_its_exact_layout(load_content):
    question = {**QA, "id": "0123456789abcdef" * 2}
    robust = {"data": build_squad(question, title="")["data"]}
    [record] = load_content(robust)
    assert (get_dataset(record).metric, record["official_data"]) == ("dureader-checklist", False)
    assert record["dataset"] == "dureader-robust"
    unanswerable = {**question, "answers": [], "is_impossible": True}
    for non_matching in (
        build_squad(question),
        {"data": build_squad(QA)["data"]},
        {"data": build_squad(question, title="船")["data"]},
        {"data": build_squad(question, unanswerable)["data"]},
        {"data": build_squad({**question, "question": "Where is the boat?"})["data"]},
    ):
        assert "dataset" not in load_content(non_matching)[0]


def test_row_with_prediction_needs_no_context(load_content):
    row = {**FLAT, "context": "", "answers": "[]", "prediction": '{"text": null}'}
    [record] = load_content(build_csv(row))
    assert (record["answers"], record["prediction"]) == ([], {"text": None})


def test_empty_columns_are_unanswerable_only_in_a_labelled_file(load_content):
    def encode_rows(*texts):
        rows = [{"question": "q", "context": "a b", "answers": {"text": t}} for t in texts]
        return "\n".join(map(json.dumps, rows))

    assert [record.get("answers") for record in load_content(encode_rows([], []))] == [None, None]
    assert [record["answers"] for record in load_content(encode_rows([], ["b"], []))] == [
        [],
        [{"text": "b", "start": 2}],
        [],
    ]
