import pytest

import mrc_cli
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.evaluation.scoring import choose_metric, evaluate

EN = {"question": "Who rang?", "context": "The miller rang the bell at dawn."}
ZH = {"question": "小船停在哪里？", "context": "傍晚时分那条小船停在石桥下面等着涨潮"}
VI = {"question": "Hội chợ mở ở đâu?", "context": "Hội chợ sách năm nay mở ở Huế"}
ERROR_RECORD = {"prediction": {"error": "not JSON", "line": 2}}


def make_record(base, predicted, *gold_texts, **fields):
    answers = [{"text": text, "start": None} for text in gold_texts]
    return base | {"answers": answers, "prediction": {"text": predicted}} | fields


def test_mixed_languages_give_one_row_per_metric(caplog):
    caplog.set_level("INFO")
    records = [
        make_record(EN, "miller", "miller"),
        make_record(ZH, "石桥", "石桥下面"),
        make_record(VI, "chợ", "Huế"),
    ]
    rows = mrc_cli.evaluate(iter(records))
    assert [(row["metric"], row["f1"], row["chosen_by"]) for row in rows] == [
        ("cmrc", 66.666667, "language (zh)"),
        ("squad2", 100, "language (en)"),
        ("viquad", 0, "language (vi)"),
    ]
    assert not caplog.records


def test_metric_precedence_is_option_then_data_set_then_language():
    assert choose_metric(ZH | {"dataset": "mlqa-zh"}, "squad").name == "squad"
    assert choose_metric(ZH | {"dataset": "mlqa-zh"}).name == "mlqa"
    assert choose_metric(ZH | {"dataset": "custom"}).name == "cmrc"
    assert choose_metric(ZH | {"lang": "vi"}).name == "viquad"
    assert choose_metric(make_record({}, "石桥", "石桥下面")).name == "cmrc"


def test_unknown_metric_suggests_closest_name():
    with pytest.raises(UsageError, match="'cmrc'"):
        evaluate([], metric="cmrc2018")


def test_answerable_and_unanswerable_are_reported_separately():
    records = [
        make_record(EN, "miller rang", "miller"),
        make_record(EN, None),
        make_record(EN, "bell"),
        make_record(EN, "x"),
    ]
    assert evaluate(records, metric="squad2") == [
        {
            **{"metric": "squad2", "count": 4, "em": 25, "f1": 41.666667},
            **{"answerable": 1, "answerable_em": 0, "answerable_f1": 66.666667},
            **{"unanswerable": 3, "unanswerable_em": 33.333333},
        }
    ]


@pytest.mark.parametrize("metric", [None, "dureader2"])
def test_errors_are_incorrect_and_unlabelled_records_are_excluded(metric):
    correct = make_record(ZH, "石桥下面", "石桥下面")
    unlabelled = [ZH | {"prediction": {"text": "小船"}}, EN | {"prediction": {"text": "bell"}}]
    records = [
        ERROR_RECORD,
        correct,
        correct | ERROR_RECORD,
        correct | {"prediction": None},
        *unlabelled,
    ]
    (row,) = evaluate(records, metric=metric)
    assert row.get("f1", row.get("rouge_l")) == 25
    assert (row["count"], row["errors"], row["missing"], row["unlabelled"]) == (4, 2, 1, 2)


def test_error_record_counts_towards_its_metric_if_known():
    records = [make_record(EN, "bell", "bell")] * 2 + [
        make_record(ZH, "船", "船"),
        ZH | ERROR_RECORD,
        ERROR_RECORD,
    ]
    assert [(row["count"], row["errors"]) for row in evaluate(records)] == [(2, 1), (3, 1)]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "no records"),
        ([ERROR_RECORD], "all 1 are errors"),
        ([EN | {"prediction": {"text": "bell"}}, ERROR_RECORD], "--data"),
        ([make_record(EN, "", "bell", prediction=None)], "--model"),
    ],
)
def test_no_scorable_record_raises(records, message):
    with pytest.raises(MrcError, match=message):
        evaluate(records)


def test_unofficial_data_is_flagged():
    records = [
        make_record(EN, "bell", "bell"),
        make_record(EN, "bell", "bell", official_data=False),
    ]
    assert evaluate(records)[0]["official_data"] is False
    assert "official_data" not in evaluate(records[:1])[0]


@pytest.mark.parametrize(
    "answers", [["miller"], {"text": ["miller"], "answer_start": [4]}, [{"text": "miller"}]]
)
def test_alternative_answer_formats_are_accepted(answers):
    assert evaluate([EN | {"answers": answers, "prediction": "The miller"}])[0]["em"] == 100
