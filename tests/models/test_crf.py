from itertools import pairwise, product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.models.layers.crf import SpanCrf, compute_log_likelihood

O, B, I = range(3)  # noqa: E741


def build_random_crf(seed):
    torch.manual_seed(seed)
    layer = SpanCrf(4, bio_transitions=True).requires_grad_(False)
    for parameter in layer.parameters():
        parameter += torch.randn_like(parameter)
    return layer


def score_path(layer, states, tags):
    crf, emissions = layer.crf, layer.emission_projection(states)
    score = crf.start_transitions[tags[0]] + crf.end_transitions[tags[-1]]
    score = score + sum(emissions[index, tag] for index, tag in enumerate(tags))
    return float(score + sum(crf.transitions[a, b] for a, b in pairwise(tags)))


def build_path(length, first, last):
    return [B if index == first else I if first < index <= last else O for index in range(length)]


def get_span_score(scores, row, first, last):
    if first == last:
        return float(scores.single_token_scores[row, first])
    return float(scores.start_scores[row, first] + scores.end_scores[row, last])


def test_the_likelihood_of_a_padded_batch_equals_brute_force():
    layer, states = build_random_crf(0), torch.randn(2, 5, 4)
    lengths, spans = [5, 3], [(1, 3), (-1, -1)]
    mask = torch.arange(5) < torch.tensor(lengths)[:, None]
    expected = 0
    for row, (length, span) in enumerate(zip(lengths, spans, strict=True)):
        path_scores = [
            score_path(layer, states[row], tags) for tags in product(range(3), repeat=length)
        ]
        gold = score_path(layer, states[row], build_path(length, *span))
        expected += (float(torch.tensor(path_scores).logsumexp(0)) - gold) / 2
    loss = layer.compute_loss(states, mask, *torch.tensor(spans).T)
    assert float(loss) == pytest.approx(expected, abs=1e-4)


@given(seed=st.integers(0, 10**6), lengths=st.lists(st.integers(1, 34), min_size=1, max_size=4))
def test_log_likelihood_and_gradients_match_pytorch_crf(seed, lengths):
    crf = build_random_crf(seed).crf.double().requires_grad_(True)
    shape = len(lengths), max(lengths)
    emissions = (10 * torch.randn(*shape, 3, dtype=torch.float64)).requires_grad_()
    inputs = emissions, torch.randint(3, shape), torch.arange(shape[1]) < torch.tensor([lengths]).T
    actual, expected = compute_log_likelihood(crf, *inputs), crf(*inputs, reduction="none")
    torch.testing.assert_close(actual, expected)
    leaves = [emissions, *crf.parameters()]
    torch.testing.assert_close(
        torch.autograd.grad(actual.sum(), leaves),
        torch.autograd.grad(expected.sum(), leaves, materialize_grads=True),
    )


def test_operator_count_is_logarithmic_in_length_and_no_tensor_is_read_by_the_host():
    def count_operators(length):
        # Reading the value of a meta tensor raises.
        with torch.device("meta"):
            layer, states = SpanCrf(4, bio_transitions=True), torch.empty(2, length, 4)
            with torch.profiler.profile() as profile:
                layer.compute_loss(states, None, *torch.zeros(2, 2, dtype=torch.int64)).backward()
        return sum(event.cpu_parent is None for event in profile.events())

    assert count_operators(512) < 2 * count_operators(32)


@given(seed=st.integers(0, 10**6), length=st.integers(1, 5))
def test_span_score_is_its_path_score_minus_the_all_outside_path_score(seed, length):
    layer, states = build_random_crf(seed), torch.randn(1, 5, 4)
    scores = layer.score(states, torch.arange(5)[None] < length)
    null_path_score = score_path(layer, states[0], [O] * length)
    for first in range(length):
        for last in range(first, length):
            expected = (
                score_path(layer, states[0], build_path(length, first, last)) - null_path_score
            )
            assert get_span_score(scores, 0, first, last) == pytest.approx(expected, abs=1e-4)


def test_best_span_equals_the_viterbi_path_when_that_has_at_most_one_span():
    spans = [(first, last) for first in range(8) for last in range(first, 8)]
    paths = {tuple(build_path(8, *span)): span for span in [*spans, (-1, -1)]}
    compared = []
    for seed in range(150):
        layer, states = build_random_crf(seed), torch.randn(1, 8, 4)
        viterbi = tuple(
            layer.crf.decode(layer.emission_projection(states), torch.ones(1, 8, dtype=torch.bool))[
                0
            ]
        )
        if viterbi in paths:
            scores = layer.score(states, None)
            table = {span: get_span_score(scores, 0, *span) for span in spans}
            table[-1, -1] = float(scores.null_score)
            assert max(table, key=table.get) == paths[viterbi]
            compared.append(paths[viterbi])
    assert compared.count((-1, -1)) > 10 and len(set(compared)) > 10
