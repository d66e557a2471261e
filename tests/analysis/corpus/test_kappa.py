import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from mrc_cli.analysis.corpus.kappa import compute_cohen_kappa, compute_fleiss_kappa


def test_cohen_kappa_matches_worked_example():
    # Observed agreement is 0.7, and chance is 0.5 * 0.6 + 0.5 * 0.4 = 0.5. Kappa is 0.2 / 0.5.
    assert compute_cohen_kappa(list(zip("yyyyynnnnn", "yyyynyynnn", strict=True))) == pytest.approx(
        (0.7, 0.4)
    )


def test_fleiss_kappa_matches_worked_example():
    # Agreeing pairs: 1, 1/3, 1, 0, mean 7/12. Fractions 6/12, 5/12, 1/12 give chance 62/144.
    assert compute_fleiss_kappa(["aaa", "aab", "bbb", "abc"]) == pytest.approx((7 / 12, 22 / 82))


def test_fleiss_kappa_allows_missing_labels():
    # Agreeing pairs: 1, 0, 1. Each label's mean fraction is 1/2.
    assert compute_fleiss_kappa(["aaa", "ab", "bb"]) == pytest.approx((2 / 3, 1 / 3))


def test_kappa_is_undefined_with_one_label():
    assert compute_cohen_kappa([("a", "a")] * 3) == compute_fleiss_kappa(["aaa"] * 3) == (1, None)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("label_count", [50, 50_000])
def test_cohen_kappa_supports_many_distinct_labels(label_count):
    pairs = [(str(index), str(index - index % 2)) for index in range(label_count)]
    chance = 1 / label_count
    assert compute_cohen_kappa(pairs) == pytest.approx((0.5, (0.5 - chance) / (1 - chance)))


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1))
def test_cohen_kappa_equals_scikit_learn(pairs):
    assume(len({label for pair in pairs for label in pair}) > 1)
    assert compute_cohen_kappa(pairs)[1] == pytest.approx(
        cohen_kappa_score(*zip(*pairs, strict=True))
    )
