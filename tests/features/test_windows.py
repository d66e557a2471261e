from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.errors import UsageError
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig, compute_window_ranges
from tests.toys import create_wordpiece_tokenizer


@given(length=st.integers(1, 3000), overlap=st.integers(0, 130), stride=st.integers(1, 300))
def test_the_fewest_windows_cover_every_token_and_overlap(length, overlap, stride):
    ranges = list(compute_window_ranges(length, overlap + stride, overlap))
    assert (ranges[0][0], ranges[-1][1]) == (0, length)
    assert all(0 < end - start <= overlap + stride for start, end in ranges)
    assert all(end - start == overlap for (_, end), (start, _) in pairwise(ranges))
    assert len(ranges) == 1 or overlap + (len(ranges) - 1) * stride < length


def test_window_inputs_equal_the_tokenizer_pair_encoding():
    tokenizer = create_wordpiece_tokenizer("谁 红色")
    featuriser = QuestionFeaturiser(tokenizer, WindowConfig(32, 4, 8, None))
    (window,) = featuriser.iter_windows(
        featuriser.encode_question_ids("谁"), featuriser.encode_context("红色")
    )
    pair = tokenizer.tokenizer.encode("谁", "红色")
    assert {name: array.tolist() for name, array in window.inputs.items()} == {
        "ids": pair.ids,
        "types": pair.type_ids,
        "question_positions": [1],
        "context_positions": [3, 4],
    }


def test_overlap_that_leaves_no_stride_is_rejected():
    with pytest.raises(UsageError, match="overlap=384 is too large"):
        QuestionFeaturiser(create_wordpiece_tokenizer(""), WindowConfig(384, 384, 96, None))
