from math import exp, inf, log

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.decoding.spans import SpanDecoder
from mrc_cli.decoding.top_spans import compute_margin_table, select_top_spans, split_top_spans
from mrc_cli.features.subwords import TokenSequence
from mrc_cli.features.windows import Window, WindowScores
from mrc_cli.inference.output import PredictOptions, ReaderOutput
from mrc_cli.inference.ranking import SpanAccumulator
from mrc_cli.languages.word_boundaries import expand_to_words


def create_window(count):
    indexes = np.arange(count)
    return Window({}, TokenSequence(indexes, indexes, indexes + 1))


def build_prediction(accumulator, threshold=0.0, **options):
    output = ReaderOutput({}, accumulator, PredictOptions(**options), threshold=threshold)
    return output.build_prediction()["prediction"]


def create_scores(start_scores, end_scores, null):
    start_scores, end_scores = np.array(start_scores, float), np.array(end_scores, float)
    return WindowScores(start_scores, end_scores, start_scores + end_scores, null)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 6), st.integers(1, 30))
def test_top_spans_match_exhaustive_search(seed, count, max_answer, top_k):
    start_scores, end_scores, token_scores = np.random.default_rng(seed).normal(size=(3, count))
    accumulator = SpanAccumulator(SpanDecoder(["abcdefghijkl"], max_answer, top_k))
    accumulator.add_window(
        create_window(count), WindowScores(start_scores, end_scores, token_scores, 0.0)
    )
    margins = {
        (first, last + 1): token_scores[first]
        if first == last
        else start_scores[first] + end_scores[last]
        for first in range(count)
        for last in range(first, min(count, first + max_answer))
    }
    prediction = build_prediction(accumulator, always_answer=True, top_k=top_k)
    candidates = [prediction, *prediction.get("alternatives", [])]
    offsets = [(candidate["start"], candidate["end"]) for candidate in candidates]
    assert offsets == sorted(margins, key=margins.get, reverse=True)[:top_k]


@pytest.mark.parametrize(("threshold", "text", "weight"), [(1, "a", -1), (0.9, None, -0.9)])
def test_confidence_is_the_softmax_probability_of_the_decision(threshold, text, weight):
    accumulator = SpanAccumulator(SpanDecoder(["ab"], max_answer=2))
    accumulator.add_window(
        create_window(2), create_scores([2, 0], [1, 0], null=4)
    )  # a: -1, ab: -2, b: -4
    prediction = build_prediction(accumulator, threshold)
    total = exp(-1) + exp(-2) + exp(-4) + exp(-threshold)
    assert prediction["text"] == text
    assert prediction["confidence"] == pytest.approx(exp(weight) / total, abs=1e-4)


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_margins_are_comparable_across_window_lengths(order):
    texts = ["Hết.", "Tàu chạy lúc 7 giờ, tức bảy giờ sáng."]
    spans = [([0], [3]), ([13, 24], [18, 31])]
    scores = [create_scores([1], [1], null=1), create_scores([4, 3.9], [4, 3.9], null=1)]
    accumulator = SpanAccumulator(SpanDecoder(texts))
    for document in order:
        starts, ends = map(np.array, spans[document])
        accumulator.add_window(
            Window({}, TokenSequence(starts, starts, ends), document), scores[document]
        )
    prediction = build_prediction(accumulator)
    assert (prediction["document"], prediction["text"]) == (1, "7 giờ")


def test_rank_penalty_does_not_suppress_an_answer():
    accumulator = SpanAccumulator(SpanDecoder(["a", "b"]), min_answer_margin=5, threshold=0)
    for document, (margin, penalty) in enumerate([(-1, 0), (3, 15)]):
        accumulator.add_window(
            Window({}, create_window(1).tokens, document), create_scores([margin], [0], 0), penalty
        )
    assert build_prediction(accumulator)["text"] == "b"


@pytest.mark.parametrize(
    ("end_scores", "joint", "independent"),
    [([0, 0, 1, 0, 9], "de", "bcde"), ([9, 0, 1, 0, 0], "a", None)],
)
def test_independent_decoding_selects_argmax_start_and_end(end_scores, joint, independent):
    window, scores = create_window(5), create_scores([0, 5, 0, 1, 0], end_scores, null=0)
    for is_independent, expected in ((False, joint), (True, independent)):
        accumulator = SpanAccumulator(
            SpanDecoder(["abcde"], max_answer=2, independent=is_independent)
        )
        accumulator.add_window(window, scores)
        assert next(map(accumulator.decoder.get_text, accumulator.spans), None) == expected
        # The no-answer probability is low whether or not a span is decoded.
        assert ReaderOutput({}, accumulator, PredictOptions()).compute_confidence(None) < 0.01


@pytest.mark.parametrize("xp", [np, torch])
@given(st.integers(0, 10**6), st.integers(1, 14), st.integers(1, 6), st.integers(1, 10))
def test_batched_selection_matches_exhaustive_search(xp, seed, length, max_answer, span_count):
    random = np.random.default_rng(seed)
    starts, ends, singles = random.integers(-2, 3, (3, 4, length)).astype(float)  # many ties
    nulls, mask = random.integers(-2, 3, 4).astype(float), random.random((4, length)) < 0.7
    mask[:, 0] = True
    scores = list(map(xp.asarray, (starts, ends, singles, nulls)))
    table = compute_margin_table(xp, scores, xp.asarray(mask), max_answer)
    for row, actual in enumerate(split_top_spans(select_top_spans(xp, table, span_count))):
        expected = [
            ((singles[row, i] if i == j else starts[row, i] + ends[row, j]) - nulls[row], i, j)
            for i in range(length)
            for j in range(i, min(length, i + max_answer))
            if mask[row, i] and mask[row, j]
        ]
        valid_spans = [span for span in zip(*actual[:3], strict=True) if span[0] > -inf]
        assert valid_spans == sorted(expected, key=lambda span: -span[0])[:span_count]
        assert actual.log_mass == pytest.approx(log(sum(exp(span[0]) for span in expected)))


@given(st.text("a1 .,-'(\u200b", min_size=1, max_size=12), st.integers(1, 40))
def test_top_k_counts_distinct_spans_after_word_expansion(text, top_k):
    scores = create_scores(*np.random.default_rng(top_k).normal(size=(2, len(text))), null=0)
    accumulator = SpanAccumulator(SpanDecoder([text], 12, top_k, expands_to_words=True))
    accumulator.add_window(create_window(len(text)), scores)
    pairs = [(first, last) for last in range(len(text)) for first in range(last + 1)]
    pairs.sort(key=lambda pair: -scores.start_scores[pair[0]] - scores.end_scores[pair[1]])
    expected = dict.fromkeys(expand_to_words(text, first, last + 1) for first, last in pairs)
    assert [span[1:] for span in accumulator.spans] == list(expected)[:top_k]
