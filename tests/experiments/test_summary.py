from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.analysis.facet_analysis import analyse_predictions
from mrc_cli.experiments.configurations import expand_configurations
from mrc_cli.experiments.definition import Definition, Row
from mrc_cli.experiments.runner import ConfigurationResult
from mrc_cli.experiments.summary import summarise_results
from mrc_cli.experiments.table import build_table


def score_seed(correctness, by):
    records = [
        {"question": "Which?", "context": "red blue", "answers": [{"text": "red", "start": 0}]}
        | {"topic": "xy"[index % 2], "prediction": {"text": "red" if is_correct else "blue"}}
        for index, is_correct in enumerate(correctness)
    ]
    return analyse_predictions({"run": records}, [by] if by else []).outcomes["run"]


def summarise(baseline_seeds, candidate_seeds, by=None, published=None, overrides=()):
    rows = [Row(name="old", model="bert"), Row(name="new", model="at", published=published or {})]
    definition = Definition(data="", dev="", baseline="old", by=by, rows=rows)
    results = [
        ConfigurationResult(configuration, outcomes=[score_seed(seed, by) for seed in seeds])
        for configuration, seeds in zip(
            expand_configurations(definition), (baseline_seeds, candidate_seeds), strict=True
        )
    ]
    return summarise_results(definition, results, overrides)


def test_mean_deviation_and_difference_over_seeds():
    old, new = summarise(
        [[1, 0, 0, 0]] * 3, [[1, 1, 0, 0], [1, 1, 1, 0], [1, 1, 1, 1]], published={"f1": 80.5}
    )
    assert (old["f1"], old["f1_std"], new["f1"], new["f1_std"]) == (25, 0, 75, 25)
    assert (new["f1_difference"], new["against"], new["runs"]) == (50, "old", 3)
    # Three questions differ, all in one direction: 2 of the 8 swaps are as extreme.
    assert new["f1_p_value"] == pytest.approx(0.25, abs=0.03)
    assert "against" not in old and "not_comparable" not in new
    cells = build_table([old, new])[1]
    assert (cells["F1"], cells["published"]) == ("75.0 ±25.0", "F1 80.5")
    assert cells["F1 difference"].startswith("+50.0 (")


def test_groups_have_their_own_differences_and_published_figures():
    rows = summarise([[1, 0, 1, 0]], [[1, 1, 0, 1]], "topic", {"y": {"f1": 9.0}}, ["--recipe"])
    assert [
        (row["group"], row["f1_difference"], row.get("published_f1")) for row in rows[1::2]
    ] == [
        ("x", -50, None),
        ("y", 100, 9),
        ("(all)", 25, None),
    ]
    assert rows[3]["not_comparable"] == ["--recipe"]
    assert "published (not comparable)" in build_table(rows)[0]


def test_unavailable_baseline_gives_no_difference():
    _, new = summarise([], [[1, 0]])
    assert new["f1"] == 50 and "f1_difference" not in new


SEEDS = st.lists(st.lists(st.booleans(), min_size=4, max_size=4), min_size=1, max_size=3)


@settings(max_examples=8)
@given(SEEDS, SEEDS)
def test_difference_equals_difference_of_means(baseline_seeds, candidate_seeds):
    old, new = summarise(baseline_seeds, candidate_seeds)
    assert new["em"] == pytest.approx(100 * fmean(map(fmean, candidate_seeds)), abs=1e-5)
    assert new["em_difference"] == pytest.approx(new["em"] - old["em"], abs=1e-5)
