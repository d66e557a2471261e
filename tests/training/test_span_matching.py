import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.training.examples import build_examples
from mrc_cli.training.span_matching import find_best_match
from tests.toys import create_wordpiece_tokenizer

DOCUMENTS = [
    "茶叶要放在阴凉的地方。",
    "很多人问过。先用八十度的水烫一下杯子，再放入茶叶，等三分钟。欢迎转发。",
]
FREE_TEXT_ANSWER = "先用八十度水烫杯子,再放茶叶,等三分钟"
SPAN = "先用八十度的水烫一下杯子，再放入茶叶，等三分钟"


def test_matched_span_includes_words_omitted_from_answer():
    match = find_best_match(["随便", FREE_TEXT_ANSWER], DOCUMENTS)
    assert match == {"text": SPAN, "start": 6, "document": 1}


def test_dissimilar_answer_has_no_match():
    assert (
        find_best_match(["火车七点开"], DOCUMENTS) is None
        and find_best_match([FREE_TEXT_ANSWER], ["", ""]) is None
    )


@given(st.text("甲乙丙丁", min_size=1, max_size=80), st.data())
def test_exact_substring_is_matched_completely(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    answer = text[start : data.draw(st.integers(start + 1, len(text)))]
    match = find_best_match([answer], [text])
    assert match["text"] == answer and text.startswith(answer, match["start"])


def test_only_free_text_data_is_matched():
    answers = [{"text": FREE_TEXT_ANSWER, "start": None}]
    record = {
        "question": "怎么泡茶",
        "documents": DOCUMENTS,
        "answers": answers,
        "dataset": "dureader2",
    }
    (example,) = build_examples(
        [record, record | {"dataset": "cmrc2018"}], create_wordpiece_tokenizer("".join(DOCUMENTS))
    )
    assert example.span == (6, 6 + len(SPAN) - 1)


def test_gold_derived_fields_do_not_affect_prediction_and_submission_is_scored(mrc, run):
    def create_item(has_gold_fields):
        documents = [
            {"title": f"泡茶{index}", "paragraphs": [document * 9 + str(index), *DOCUMENTS]}
            | ({"is_selected": index == 5, "most_related_para": 2} if has_gold_fields else {})
            for index, document in enumerate(DOCUMENTS * 3)
        ]
        derived = {"answers": [FREE_TEXT_ANSWER], "answer_docs": [5], "answer_spans": [[2, 9]]}
        derived |= {"fake_answers": [SPAN], "match_scores": [0.9]}
        fields = {"question_id": 7, "question_type": "DESCRIPTION", "question": "怎么泡茶"}
        return fields | {"documents": documents} | (derived if has_gold_fields else {})

    result = mrc(
        "predict", "--exact", "--model", run.path, stdin=[create_item(True), create_item(False)]
    )
    with_gold, without_gold = result.lines
    assert with_gold["prediction"]["text"] and with_gold["prediction"] == without_gold["prediction"]

    submission = mrc("prepare", "-", "--to", "submission", stdin=[with_gold])
    assert submission.lines[0]["answers"] == [with_gold["prediction"]["text"]]
    Path("submission.json").write_text(submission.stdout, encoding="utf-8")
    Path("gold.json").write_text(json.dumps(create_item(True)))
    (joined,) = mrc("eval", "submission.json", "--data", "gold.json").lines
    assert joined["rouge_l"] == mrc("eval", stdin=[with_gold]).lines[0]["rouge_l"]
