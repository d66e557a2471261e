import pytest

from mrc_cli import evaluate


def build_record(confidence, is_correct):
    prediction = {"text": "mill" if is_correct else "mill wheel", "confidence": confidence}
    return {"lang": "en", "answers": [{"text": "mill"}], "prediction": prediction}


def test_ece_and_brier_score_match_worked_example():
    cases = [(1.0, True), (0.9, False), (0.25, False), (0.25, True), (0.0, False)]
    (row,) = evaluate([build_record(*case) for case in cases])
    assert row["ece"] == pytest.approx(2 / 5 * (0.95 - 0.5) + 2 / 5 * (0.5 - 0.25))
    assert row["brier"] == pytest.approx((0.81 + 0.0625 + 0.5625) / 5)


def test_abstention_on_unanswerable_question_counts_as_correct():
    record = {"lang": "en", "answers": [], "prediction": {"text": None, "confidence": 0.8}}
    assert evaluate([record])[0]["ece"] == pytest.approx(0.2)


@pytest.mark.parametrize("confidence", [None, "high", 87.5])
def test_ece_is_omitted_without_valid_probabilities(confidence):
    assert "ece" not in evaluate([build_record(confidence, True)])[0]
