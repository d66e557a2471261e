from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.calibration.threshold import ThresholdOutcome, fit_threshold


def create_answerable(margin):
    return ThresholdOutcome(margin, True, 100, 0)


def create_unanswerable(margin):
    return ThresholdOutcome(margin, False, 0, 100)


def test_threshold_separates_answerable_from_unanswerable():
    outcomes = [
        create_answerable(1),
        create_answerable(2),
        create_unanswerable(4),
        create_unanswerable(5),
    ]
    assert fit_threshold(outcomes) == 3


def test_threshold_abstains_on_at_most_one_percent_of_answerable_data():
    assert fit_threshold([create_answerable(margin) for margin in range(300)]) == 297
    assert fit_threshold([create_answerable(margin) for margin in range(20)]) == 20
    assert fit_threshold([create_answerable(-9)]) == 0  # too few samples to lower the threshold


@given(st.lists(st.tuples(st.integers(-5, 5), st.booleans()), max_size=12))
def test_threshold_maximises_total_score(samples):
    outcomes = [
        create_unanswerable(0),
        *(
            (create_answerable if is_answerable else create_unanswerable)(margin)
            for margin, is_answerable in samples
        ),
    ]

    def compute_score(threshold):
        return sum(
            outcome.abstention_score if outcome.null_margin > threshold else outcome.answer_score
            for outcome in outcomes
        )

    assert compute_score(fit_threshold(outcomes)) == max(map(compute_score, range(-7, 7)))
