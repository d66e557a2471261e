import pytest

from mrc_cli.analysis.error_types import classify_error
from mrc_cli.evaluation.scoring import get_metric

CONTEXT = "Class one has three pupils away, and class two has three pupils away in 1889."
GOLD_ANSWER = {"text": "three pupils", "start": 51}


def classify_prediction(prediction, answers=(GOLD_ANSWER,), metric="squad2", **fields):
    record = {"context": CONTEXT, "answers": list(answers), "prediction": prediction, **fields}
    return classify_error(record, get_metric(metric))


@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("three pupils", 51, "correct"),
        ("three pupils", 14, "correct"),
        ("has three pupils", 47, "too long"),
        ("three", 51, "too short"),
        ("pupils away", 57, "shifted"),
        ("three", 14, "elsewhere"),
        ("has three pupils", 10, "elsewhere"),
        (" away", 63, "elsewhere"),
        (None, None, "missed answer"),
        ("three", None, "too short"),
        ("Two  has three", None, "shifted"),
        ("about three pupils", None, "too long"),
        ("nobody", None, "elsewhere"),
    ],
)
def test_error_type_follows_span_overlap(text, start, expected):
    assert classify_prediction({"text": text, "start": start}) == expected


def test_abstentions_and_errors_are_classified():
    assert classify_prediction({"text": None}, answers=[]) == "correct"
    assert classify_prediction({"text": "three"}, answers=[]) == "false answer"
    assert classify_prediction({"error": "too large", "line": 1}) == "missed answer"


def test_gold_answer_with_highest_overlap_is_used():
    answers = [{"text": "Class one", "start": 0}, GOLD_ANSWER]
    assert classify_prediction({"text": "pupils", "start": 57}, answers) == "too short"


def test_whole_word_occurrence_is_preferred_without_offset():
    gold = [{"text": "1889", "start": 3}]
    assert classify_prediction({"text": "8"}, gold, context="In 1889, 8 left.") == "elsewhere"


def test_spans_in_different_documents_do_not_overlap():
    fields = {"context": None, "documents": ["石桥下面", "石桥上面"], "metric": "cmrc"}
    gold = [{"text": "石桥下面", "start": 0, "document": 0}]
    assert (
        classify_prediction({"text": "石桥", "start": 0, "document": 0}, gold, **fields)
        == "too short"
    )
    assert (
        classify_prediction({"text": "石桥", "start": 0, "document": 1}, gold, **fields)
        == "elsewhere"
    )


def test_correctness_is_decided_by_the_metric():
    assert classify_prediction({"text": "three pupils"}, metric="dureader2") == "correct"
    assert classify_prediction({"text": "three"}, metric="dureader2") == "correct"  # ROUGE-L is 58
    assert classify_prediction({"text": "thr"}, metric="dureader2") == "too short"


def test_occurrence_followed_by_combining_mark_is_ignored():
    gold = [{"text": "ca\u0301 voi", "start": 0}]
    assert classify_prediction({"text": "ca"}, gold, context="ca\u0301 voi, ca") == "elsewhere"
