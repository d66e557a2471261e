"""Match-LSTM's recurrence over the context: a Python loop in torch and a Loop operator in ONNX."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor


def compute_match_states(
    word_inputs: Tensor,
    keys: Tensor,
    values: Tensor,
    padding_scores: Tensor,
    state_weight: Tensor,
    score_weight: Tensor,
) -> Tensor:
    """Compute the hidden state after each context word, shape `(rows, n, l)`.

    Args:
        word_inputs: Each word's term of the attention query and the gates, `(rows, n, 5 l)`.
        keys: The question's attention keys, `(rows, m, l)`.
        values: The question's terms of the gates, `(rows, m, 4 l)`.
        padding_scores: Added to each question word's attention score, `(rows, m)`.
        state_weight: Projects the previous state to the query and the gates, `(l, 5 l)`.
        score_weight: Projects attention features to a score, `(l,)`.
    """
    # A trace would unroll the Python loop, and so fix n.
    is_tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    run = _TracedRecurrence.apply if is_tracing else _run_recurrence
    width = int(score_weight.size(0))
    states: Tensor = run(
        word_inputs, keys, values, padding_scores, state_weight, score_weight, width
    )
    return states


def _run_recurrence(
    word_inputs: Tensor,
    keys: Tensor,
    values: Tensor,
    padding_scores: Tensor,
    state_weight: Tensor,
    score_weight: Tensor,
    width: int,
) -> Tensor:
    state = cell = torch.zeros_like(keys[:, 0])
    states = []
    for word in word_inputs.unbind(1):
        query, gates = torch.split(torch.addmm(word, state, state_weight), [width, 4 * width], 1)
        scores = ((keys + query.unsqueeze(1)).tanh() * score_weight).sum(-1) + padding_scores
        gates = gates + (scores.softmax(-1).unsqueeze(1) @ values).squeeze(1)
        sigmoid_gates, candidate = torch.split(gates, [3 * width, width], 1)
        input_gate, forget_gate, output_gate = torch.split(sigmoid_gates.sigmoid(), [width] * 3, 1)
        cell = forget_gate * cell + input_gate * candidate.tanh()
        state = output_gate * cell.tanh()
        states.append(state)
    return torch.stack(states, 1)


class _TracedRecurrence(torch.autograd.Function):
    """A single traced node, which the exporter replaces with the result of `symbolic`."""

    @staticmethod
    def forward(_context: Any, *inputs: Any) -> Tensor:
        return _run_recurrence(*inputs)

    @staticmethod
    def symbolic(
        graph: Any,
        word_inputs: Any,
        keys: Any,
        values: Any,
        padding_scores: Any,
        state_weight: Any,
        score_weight: Any,
        width: int,
    ) -> Any:
        """Emit `_run_recurrence` as an ONNX Loop, line for line."""

        def add_constant(value: bool | int | list[int]) -> Any:
            return graph.op("Constant", value_t=torch.tensor(value))

        def set_value_type(value: Any, dtype: torch.dtype, shape: list[int | None]) -> Any:
            return value.setType(keys.type().with_dtype(dtype).with_sizes(shape))

        axis_1, axis_2 = add_constant([1]), add_constant([2])
        query_sizes, candidate_sizes, gate_sizes = (
            add_constant([width * multiple for multiple in multiples])
            for multiples in ((1, 4), (3, 1), (1, 1, 1))
        )
        word_count = graph.op("Gather", graph.op("Shape", word_inputs), add_constant(1))
        first_keys = graph.op("Gather", keys, add_constant(0), axis_i=1)
        zeros = graph.op("ConstantOfShape", graph.op("Shape", first_keys), value_t=torch.zeros(1))
        *_, states = graph.op("Loop", word_count, add_constant(True), zeros, zeros, outputs=3)

        body = states.node().addBlock()
        op = replace(graph, block=body).op
        index = set_value_type(body.addInputToBlock(), torch.int64, [])
        condition = set_value_type(body.addInputToBlock(), torch.bool, [])
        state = set_value_type(body.addInputToBlock(), torch.float32, [None, width])
        cell = set_value_type(body.addInputToBlock(), torch.float32, [None, width])

        projected = op("Gemm", state, state_weight, op("Gather", word_inputs, index, axis_i=1))
        query, gates = op("Split", projected, query_sizes, axis_i=1, outputs=2)
        features = op("Tanh", op("Add", keys, op("Unsqueeze", query, axis_1)))
        scores = op("ReduceSum", op("Mul", features, score_weight), axis_2, keepdims_i=0)
        weights = op("Softmax", op("Add", scores, padding_scores), axis_i=-1)
        attended = op("MatMul", op("Unsqueeze", weights, axis_1), values)
        gates = op("Add", gates, op("Squeeze", attended, axis_1))
        sigmoid_gates, candidate = op("Split", gates, candidate_sizes, axis_i=1, outputs=2)
        input_gate, forget_gate, output_gate = op(
            "Split", op("Sigmoid", sigmoid_gates), gate_sizes, axis_i=1, outputs=3
        )
        cell = op("Add", op("Mul", forget_gate, cell), op("Mul", input_gate, op("Tanh", candidate)))
        state = op("Mul", output_gate, op("Tanh", cell))

        # The condition, the loop-carried values, then the value that is stacked along axis 0.
        for output in (op("Identity", condition), state, cell, op("Identity", state)):
            body.registerOutput(output)
        set_value_type(states, torch.float32, [None, None, width])
        return graph.op("Transpose", states, perm_i=[1, 0, 2])
