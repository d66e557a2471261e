import pytest

from mrc_cli.evaluation.bootstrap import compute_intervals, run_paired_test
from mrc_cli.evaluation.scoring import get_metric

SQUAD = get_metric("squad")
CORRECT, INCORRECT = (1, 1, 0, 0), (0, 0, 0, 0)


def test_interval_matches_binomial_interval():
    # 70 ± 1.96 · 100 · sqrt(0.7 · 0.3 / 400)
    bounds = compute_intervals(SQUAD, [CORRECT] * 280 + [INCORRECT] * 120)
    assert bounds["em"] == pytest.approx((65.51, 74.49), abs=0.5)


def test_interval_depends_on_seed_but_not_row_order():
    rows = [(0, n / 50, 0, 0) for n in range(50)]
    assert compute_intervals(SQUAD, rows) == compute_intervals(SQUAD, rows[::-1])
    assert compute_intervals(SQUAD, rows) != compute_intervals(SQUAD, rows, seed=1)


def test_p_value_matches_sign_test():
    # Eight wins and two losses: 2 · (1 + 10 + 45) / 2**10.
    first, second = [CORRECT] * 48 + [INCORRECT] * 2, [INCORRECT] * 8 + [CORRECT] * 42
    test = run_paired_test(SQUAD, first, second)["em"]
    assert test.difference == pytest.approx(12)
    assert test.p_value == pytest.approx(112 / 1024, abs=0.02)
    assert test.low < 12 < test.high


def test_identical_systems_have_zero_difference():
    rows = [CORRECT, INCORRECT] * 10
    assert run_paired_test(SQUAD, rows, rows)["f1"] == (0, 0, 0, 1)


def test_corpus_scores_are_recomputed_for_each_resample():
    metric = get_metric("dureader2")
    rows = [
        metric.statistics({"answers": [{"text": "甲乙丙丁"}], "prediction": {"text": text}})
        for text in ["甲乙丙丁", "戊己庚辛"] * 50
    ]
    assert compute_intervals(metric, rows)["bleu4"] == pytest.approx((40, 60), abs=1.5)
