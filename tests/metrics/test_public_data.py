"""Compare scores on public predictions with the official scorers' results."""

import pytest

from mrc_cli import evaluate, load
from mrc_cli.evaluation.official_gold import load_official_gold
from mrc_cli.evaluation.prediction_files import load_predictions

SQUAD, SQUAD2 = "squad/dev-v1.1.json", "squad2/dev-rebuilt.json"
CMRC, CMRC_ANSWERS = "cmrc2018/cmrc2018_dev.json", "cmrc2018/predictions/dev_third_party.json"


@pytest.mark.parametrize(
    ("predictions", "gold", "count", "em", "f1"),
    [
        ("squad/predictions/bert-ensemble.json", SQUAD, 10570, 86.206244, 92.195580),
        ("squad/predictions/r-net-ensemble.json", SQUAD, 10570, 82.469253, 88.477860),
        ("squad/predictions/match-lstm-ensemble.json", SQUAD, 10570, 67.634816, 76.755562),
        ("squad2/predictions/bert-single.json", SQUAD2, 11873, 78.741683, 81.775281),
        ("squad2/predictions/bidaf-selfattn-elmo.json", SQUAD2, 11873, 65.703697, 67.876489),
        (CMRC_ANSWERS, CMRC, 3219, 62.100031, 82.072849),
    ],
)
def test_scores_match_official_scorers(mrc, public_data, predictions, gold, count, em, f1):
    result = mrc("eval", public_data / predictions, "--data", public_data / gold)
    (row,) = result.lines
    assert (result.status, row["count"]) == (0, count)
    assert (row["em"], row["f1"]) == pytest.approx((em, f1), abs=1e-4)


@pytest.mark.parametrize(
    "gold",
    [SQUAD, CMRC, "drcd/DRCD_dev.json", *(f"xquad/xquad.{lang}.json" for lang in ("zh", "vi"))],
)
def test_official_gold_fast_path_matches_load(public_data, gold):
    def extract_scored_fields(record):
        texts = [answer["text"] for answer in record["answers"]]
        return [texts, *(record[key] for key in ("id", "question", "lang", "dataset"))]

    path = str(public_data / gold)
    assert list(map(extract_scored_fields, load_official_gold(path))) == list(
        map(extract_scored_fields, load(path))
    )


def test_fast_path_rejects_unofficial_files(public_data):
    assert load_official_gold(str(public_data / SQUAD2)) is None
    assert load_official_gold(str(public_data / "squad/train-part.json")) is None


def test_original_cmrc_format_gives_identical_scores(public_data):
    gold = public_data / "cmrc2018/original/cmrc2018_dev.json"
    (row,) = evaluate(load_predictions(public_data / CMRC_ANSWERS, data=gold))
    assert (row["em"], row["f1"]) == pytest.approx((62.100031, 82.072849), abs=1e-4)


@pytest.mark.parametrize(
    ("gold", "metric"),
    [
        ("xquad/xquad.en.json", "squad"),
        ("xquad/xquad.vi.json", "viquad"),
        ("drcd/DRCD_dev.json", "cmrc"),
        ("checklist-standin/dev.json", "dureader-checklist"),
        ("mlqa/dev-context-vi-question-vi.json", "mlqa"),
        ("dureader2/search.dev.json", "dureader2"),
    ],
)
def test_gold_answers_score_100(public_data, gold, metric):
    records = (
        record | {"prediction": (record.get("answers") or [{"text": None}])[0]}
        for record in load(public_data / gold)
    )
    (row,) = evaluate(records, metric=metric)
    assert [row[name] for name in ("em", "f1", "rouge_l", "bleu4") if name in row] == [100, 100]


def test_always_abstaining_scores_the_unanswerable_fraction(public_data):
    gold = load(public_data / "checklist-standin/dev.json")
    (row,) = evaluate(record | {"prediction": {"text": None}} for record in gold)
    assert (row["metric"], round(row["f1"], 1)) == ("dureader-checklist", 49.6)
