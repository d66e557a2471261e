import pytest
from hypothesis import given
from hypothesis import strategies as st

import mrc_cli
from mrc_cli import Reader
from mrc_cli.datasets.pseudo_labels import generate_gap_records
from mrc_cli.languages.noun_phrases import find_candidate_phrases
from mrc_cli.tasks.zero_pronoun import expand_gap_markers
from tests.datasets.test_formats import build_workbook

CONTEXT = "小李买了一袋苹果，吃起来很甜。"


def list_candidates(marked):
    text = marked.replace("|", "")
    return [text[start:end] for start, end in find_candidate_phrases(text, marked.index("|"))]


def predict_records(records, model="zp-nearest", **options):
    return [record["prediction"] for record in Reader.load(model).predict(records, **options)]


@pytest.mark.parametrize(
    ("marked", "expected"),
    [
        ("小李买了一袋苹果，|吃起来很甜。", ["小李", "一袋苹果"]),
        ("她读了《春天的河》，|很喜欢。", ["她", "《春天的河》"]),
        ("老师的汽车坏了，|修了。", ["老师", "老师的汽车", "汽车"]),
        ("老师来了。医生来了。工人来了。学生来了，|走了。司机来了。", ["医生", "工人", "学生"]),
        ("老师来了。医生来了。工人来了。|走了。", ["医生", "工人"]),
        ("|下雨了。", []),
    ],
)
def test_candidates_are_noun_phrases_of_the_last_three_sentences(marked, expected):
    assert list_candidates(marked) == expected


@given(st.lists(st.text("甲乙。<>a", max_size=4), min_size=2, max_size=5))
def test_markers_expand_to_records_with_distinct_ids(parts):
    records = list(expand_gap_markers({"context": "<ZP>".join(parts), "custom_field": 1}))
    assert [record["gap"] for record in records] == [
        len("".join(parts[:n])) for n in range(1, len(parts))
    ]
    assert {(record["context"], record["custom_field"]) for record in records} == {
        ("".join(parts), 1)
    }
    assert len({record["id"] for record in records}) == len(records)


def test_offsets_shift_when_markers_are_removed():
    record = {"id": 7, "context": "＜zp＞来了小李", "candidates": [{"start": 6, "end": 8}]}
    assert list(expand_gap_markers(record)) == [
        {"id": 7, "context": "来了小李", "candidates": [{"start": 2, "end": 4}], "gap": 0}
    ]


def test_question_disables_marker_and_gap_parsing():
    record = {"question": "谁", "context": "<ZP>", "gap": "wide"}
    assert list(expand_gap_markers(record)) == [record]


def test_rules_select_nearest_and_first_candidates():
    record = {"context": CONTEXT, "gap": 9}
    (nearest,), (first,) = predict_records([record], top_k=5), predict_records([record], "zp-first")
    assert (nearest["text"], nearest["start"], nearest["end"]) == ("一袋苹果", 4, 8)
    assert [candidate["text"] for candidate in nearest["alternatives"]] == ["小李"]
    assert (first["text"], first["start"]) == ("小李", 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"gap": 16}, "'gap' is 16, outside the context of 15"),
        ({"gap": -1}, "outside the context"),
        ({"gap": "9"}, "must be an integer"),
        ({"gap": True}, "must be an integer"),
        ({"candidates": [{"start": 4, "end": 40}]}, "[4, 40) is empty, or outside"),
        ({"candidates": [{"start": 4, "end": 4}]}, "[4, 4) is empty"),
        ({"candidates": [{"start": 0, "end": 2, "text": "苹果"}]}, "does not match its 'text'"),
        ({"candidates": ["小李"]}, "'start' and an 'end'"),
        ({"context": "<ZP>来了"}, "both a 'gap' and a <ZP>"),
        ({"context": None}, "needs a 'context'"),
        ({"question": "谁买了苹果？"}, "is a zero-pronoun reader, and this record has a question"),
    ],
)
def test_invalid_record_does_not_affect_adjacent_records(fields, message):
    valid = {"context": CONTEXT, "gap": 9}
    before, invalid, after = predict_records([valid, valid | fields, valid])
    assert message in invalid["error"]
    assert (before["text"], invalid["line"], after["text"]) == ("一袋苹果", 2, "一袋苹果")


def test_no_candidates_give_no_answer():
    records = [{"context": "<ZP>下雨了。"}, {"context": CONTEXT, "gap": 9, "candidates": []}]
    assert [
        prediction["text"] for prediction in predict_records([*records, {"context": "<ZP>"}])
    ] == [None] * 3


def test_question_reader_rejects_a_gap_record():
    (prediction,) = predict_records([{"context": CONTEXT, "gap": 9}], "sliding-window")
    assert "is a question-answering reader, and this record has a gap" in prediction["error"]


def test_csv_gap_column_is_parsed(tmp_path):
    (path := tmp_path / "gaps.csv").write_text(
        f"Context,Gap,Answer\n{CONTEXT},9,一袋苹果\n", "utf-8"
    )
    (record,) = mrc_cli.load(path)
    assert (record["gap"], record["answers"]) == (9, [{"text": "一袋苹果", "start": 4}])


@pytest.mark.parametrize(
    "rows",
    [
        [["context"], ["下雨了。"], ["小李来了，<ZP>很高兴。"]],
        [["零代词"], ["ID", "Context"], ["a", "下雨了。"], ["b", "小李来了，<ZP>很高兴。"]],
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_table_with_markers_needs_no_gap_column(tmp_path, rows, suffix):
    text = "".join(",".join(row) + "\n" for row in rows).encode()
    (path := tmp_path / f"gaps{suffix}").write_bytes(
        text if suffix == ".csv" else build_workbook(*rows)
    )
    unmarked, marked = mrc_cli.load(path)
    assert unmarked["prediction"]["error"] == "no 'question' field, nor a <ZP> marker or 'gap'"
    assert (marked["context"], marked["gap"]) == ("小李来了，很高兴。", 5)


def test_repeated_subject_generates_a_labelled_gap():
    text = "老师走进教室，学生看着老师。随后老师打开窗户。"
    (record,) = generate_gap_records(text, "p")
    assert (record["context"], record["gap"]) == ("老师走进教室，学生看着老师。随后打开窗户。", 16)
    assert record["answers"] == [{"text": "老师", "start": 0}, {"text": "老师", "start": 11}]
    assert record["labels"] == "pseudo-labelled"


def test_metric_requires_the_exact_span_of_a_gold_mention():
    def create_record(answers, text, start=None):
        golds = [{"text": "他", "start": offset} for offset in answers]
        prediction = {"text": text, "start": start}
        return {"context": "他他他", "gap": 3, "answers": golds, "prediction": prediction}

    correct, wrong_offset, abstained = (
        create_record([0, 2], "他", 2),
        create_record([0], "他", 1),
        create_record([0], None),
    )
    (row,) = mrc_cli.evaluate(
        [
            correct,
            wrong_offset,
            abstained,
            abstained,
            create_record([], "他", 0),
            create_record([], None),
        ]
    )
    # One true positive, of three predict_records and four gold antecedents.
    assert (row["metric"], row["count"], row["recall"]) == ("zp", 6, 25)
    assert (row["precision"], row["f1"]) == pytest.approx((100 / 3, 200 / 7))
