"""Lookups and pruning in an ONNX graph."""

from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    """An index of a model's initialisers and nodes by tensor name."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.model = model
        self.tensors = {tensor.name: tensor for tensor in model.graph.initializer}
        self._producers = {name: node for node in model.graph.node for name in node.output}

    def get_weights(self, name: str) -> onnx.TensorProto | None:
        """Get an initialiser, through the Identity node with which the exporter deduplicates it."""
        alias = self.get_producer(name, "Identity")
        return self.tensors.get(alias.input[0] if alias else name)

    def get_matrix_shape(self, name: str) -> tuple[int, ...]:
        """Get the shape of a weight matrix, or (0, 0) for any other tensor."""
        weights = self.get_weights(name)
        return tuple(weights.dims) if weights and len(weights.dims) == 2 else (0, 0)

    def get_producer(self, name: str, op_type: str) -> onnx.NodeProto | None:
        node = self._producers.get(name)
        return node if node and node.op_type == op_type else None

    def match_producers(self, name: str, *op_types: str) -> list[onnx.NodeProto]:
        """Follow first inputs back from `name`. Return no nodes unless all `op_types` match."""
        nodes = []
        for op_type in op_types:
            if not (node := self.get_producer(name, op_type)):
                return []
            nodes.append(node)
            name = node.input[0]
        return nodes

    def get_constant(self, name: str) -> np.ndarray | None:
        node = self.get_producer(name, "Constant")
        return numpy_helper.to_array(node.attribute[0].t) if node else None

    def build_model(self, nodes: Iterable[onnx.NodeProto]) -> onnx.ModelProto:
        """Build a model from `nodes`, pruning the nodes and tensors that no output depends on."""
        graph = self.model.graph
        live_names, live_nodes = {output.name for output in graph.output}, []
        for node in reversed(list(nodes)):
            if live_names.intersection(node.output):
                live_names.update(_iter_input_names(node))
                live_nodes.append(node)
        tensors = [tensor for name, tensor in self.tensors.items() if name in live_names]
        return helper.make_model(
            helper.make_graph(live_nodes[::-1], graph.name, graph.input, graph.output, tensors),
            opset_imports=self.model.opset_import,
            ir_version=self.model.ir_version,
        )


def _iter_input_names(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the node's inputs, including those that its subgraphs take from the outer scope."""
    yield from node.input
    for attribute in node.attribute:
        for subgraph_node in attribute.g.node:
            yield from _iter_input_names(subgraph_node)
