"""Fusion of traced self-attention into one ONNX operator, which avoids the transposes."""

import onnx
from onnx import helper, version_converter

from mrc_cli.export.graph import Graph

_MIN_ATTENTION_OPSET = 23
_QUERY_VALUE_PERMUTATION, _KEY_PERMUTATION = [0, 2, 1, 3], [0, 2, 3, 1]


def fuse_attention(model: onnx.ModelProto) -> onnx.ModelProto:
    """Fuse every attention block that has no mask, bias or other additional operation."""
    graph = Graph(model)
    if not any(_fuse_block(graph, node) for node in model.graph.node):
        return model
    graph = Graph(version_converter.convert_version(model, _MIN_ATTENTION_OPSET))
    return graph.build_model(_fuse_block(graph, node) or node for node in graph.model.graph.node)


def _fuse_block(graph: Graph, output_node: onnx.NodeProto) -> onnx.NodeProto | None:
    nodes = graph.match_producers(
        output_node.output[0], "Reshape", "Transpose", "MatMul", "Softmax", "Mul", "MatMul"
    )
    if not nodes:
        return None
    _, _, value_matmul, _, scale_node, score_matmul = nodes
    scale = graph.get_constant(scale_node.input[1])
    query = _match_projection(graph, score_matmul.input[0], _QUERY_VALUE_PERMUTATION)
    key = _match_projection(graph, score_matmul.input[1], _KEY_PERMUTATION)
    value = _match_projection(graph, value_matmul.input[1], _QUERY_VALUE_PERMUTATION)
    if scale is None or scale.size != 1 or not (query and key and value):
        return None
    return helper.make_node(
        "Attention",
        [query[0], key[0], value[0]],
        output_node.output,
        q_num_heads=query[1],
        kv_num_heads=key[1],
        scale=scale.item(),
    )


def _match_projection(graph: Graph, name: str, permutation: list[int]) -> tuple[str, int] | None:
    """Return the linear layer's output that is split into the heads `name`, and the head count."""
    nodes = graph.match_producers(name, "Transpose", "Reshape", "Add")
    if not nodes or nodes[0].attribute[0].ints != permutation:
        return None
    _, reshape_node, bias_node = nodes
    shape = graph.get_producer(reshape_node.input[1], "Concat")
    bias = graph.get_weights(bias_node.input[0])
    head_size = graph.get_constant(shape.input[-1]) if shape else None
    if not bias or head_size is None or head_size.item() < 1:
        return None
    return bias_node.output[0], bias.dims[-1] // head_size.item()
