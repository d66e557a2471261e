"""Int8 quantisation of an ONNX graph.

Activations are quantised at run time with one scale per window, and a few channels of a
transformer are a hundred times larger than the rest. So each channel is first divided by the
square root of its maximum on sample text, and its weights are multiplied by the same factor
(SmoothQuant, Xiao et al. 2023). A layer whose error is still too large stays in float.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from mrc_cli.export.graph import Graph
from mrc_cli.features.windows import InputArrays
from mrc_cli.runtimes.onnx_runtime import build_input_feed, open_session

_MIN_LAYER_WIDTH = 256  # narrower layers, such as the heads, are cheap and sensitive to error
_MIN_EMBEDDING_ROWS = 2048  # excludes position and token-type embeddings
_MIN_CHANNEL_PEAK = 0.5  # a channel that is small on the samples may be larger on other text
_MAX_RELATIVE_ERROR = 0.1  # of a layer's output
_ERROR_SAMPLE_SIZE = 3  # windows


def quantise_graph(path: Path, windows: list[InputArrays], weight_limit: int) -> onnx.ModelProto:
    """Return the model at `path` with its wide layers and word embeddings in int8.

    Args:
        path: The float model.
        windows: Sample inputs, on which activation ranges and errors are measured.
        weight_limit: The maximum absolute value of a layer's integer weights.
    """
    model = onnx.load(path, load_external_data=False)
    get_shape = Graph(model).get_matrix_shape
    input_by_output = {
        node.output[0]: node.input[0]
        for node in model.graph.node
        if node.op_type == "MatMul" and min(get_shape(node.input[1])) >= _MIN_LAYER_WIDTH
    }
    activations = _record_activations(model, path, sorted(set(input_by_output.values())), windows)

    model = onnx.load(path)
    quantiser = _Quantiser(Graph(model), weight_limit)
    for node in model.graph.node:
        if node.output[0] in input_by_output:
            quantiser.quantise_matmul(node, activations[node.input[0]])
        elif node.op_type == "Gather" and get_shape(node.input[0])[0] >= _MIN_EMBEDDING_ROWS:
            quantiser.quantise_embedding(node)
        else:
            quantiser.nodes.append(node)
    return quantiser.graph.build_model(quantiser.nodes)


def _record_activations(
    model: onnx.ModelProto, path: Path, names: list[str], windows: list[InputArrays]
) -> dict[str, list[np.ndarray]]:
    """Return each named tensor's values on each window, with shape (tokens, channels)."""
    if not names:
        return {}
    model.graph.output.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names
    )
    instrumented_path = path.with_name("instrumented.onnx")
    instrumented_path.write_bytes(model.SerializeToString())
    session = open_session(instrumented_path)
    outputs = [session.run(names, build_input_feed(session, window)) for window in windows]
    return {
        name: [output[index].reshape(-1, output[index].shape[-1]) for output in outputs]
        for index, name in enumerate(names)
    }


def _quantise_weights(weights: np.ndarray, axis: int, limit: int) -> tuple[np.ndarray, np.ndarray]:
    scales = np.maximum(np.abs(weights).max(axis, keepdims=True), 1e-12) / limit
    return np.round(weights / scales).astype(np.int8), scales.astype(np.float32)


def _simulate_quantisation(values: np.ndarray) -> np.ndarray:
    """Round `values` as DynamicQuantizeLinear followed by dequantisation would."""
    step = max((max(values.max(), 0) - min(values.min(), 0)) / 255, 1e-12)
    return np.asarray(np.round(values / step) * step)


class _Quantiser:
    def __init__(self, graph: Graph, weight_limit: int) -> None:
        self.graph, self.weight_limit = graph, weight_limit
        self.nodes: list[onnx.NodeProto] = []
        self._quantised_inputs: dict[str, list[str]] = {}

    def quantise_matmul(self, node: onnx.NodeProto, activations: list[np.ndarray]) -> None:
        input_name = node.input[0]
        weights = self._read_weights(node.input[1])  # (in, out)
        peaks = np.max([np.abs(values).max(0) for values in activations], axis=0)
        smoothing = np.sqrt(np.maximum(peaks, _MIN_CHANNEL_PEAK))
        integers, scales = _quantise_weights(weights * smoothing[:, None], 0, self.weight_limit)

        samples = activations[:_ERROR_SAMPLE_SIZE]
        expected = np.concatenate(samples) @ weights
        inputs = np.concatenate([_simulate_quantisation(values / smoothing) for values in samples])
        error = np.linalg.norm(inputs @ (integers * scales) - expected)
        if error > _MAX_RELATIVE_ERROR * np.linalg.norm(expected):
            self.nodes.append(node)
            return

        # Query, key and value have one input. ONNX Runtime fuses these nodes when it loads them.
        if input_name not in self._quantised_inputs:
            smoothed = self._add_node("Mul", input_name, self._add_constant(1 / smoothing))
            names = [f"{smoothed}/{suffix}" for suffix in ("integers", "scale", "zero_point")]
            self.nodes.append(helper.make_node("DynamicQuantizeLinear", [smoothed], names))
            self._quantised_inputs[input_name] = names
        values, scale, zero_point = self._quantised_inputs[input_name]
        weight_zero_point = self._add_constant(np.zeros(integers.shape[1], np.int8))
        sums = self._add_node(
            "MatMulInteger", values, self._add_constant(integers), zero_point, weight_zero_point
        )
        floats = self._add_node("Cast", sums, to=TensorProto.FLOAT)
        output_scales = self._add_node("Mul", scale, self._add_constant(scales[0]))
        self.nodes.append(helper.make_node("Mul", [floats, output_scales], node.output))

    def quantise_embedding(self, node: onnx.NodeProto) -> None:
        """Quantise an embedding table with one scale per row."""
        integers, scales = _quantise_weights(self._read_weights(node.input[0]), 1, 127)
        rows = self._add_node("Gather", self._add_constant(integers), node.input[1])
        floats = self._add_node("Cast", rows, to=TensorProto.FLOAT)
        row_scales = self._add_node("Gather", self._add_constant(scales), node.input[1])
        self.nodes.append(helper.make_node("Mul", [floats, row_scales], node.output))

    def _read_weights(self, name: str) -> np.ndarray:
        weights = self.graph.get_weights(name)
        assert weights
        return numpy_helper.to_array(weights)

    def _add_constant(self, values: np.ndarray) -> str:
        name = f"int8/constant{len(self.graph.tensors)}"
        self.graph.tensors[name] = numpy_helper.from_array(values, name)
        return name

    def _add_node(self, op_type: str, *inputs: str, to: int | None = None) -> str:
        name = f"int8/{op_type}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], to=to))
        return name


def build_overflow_probe(size: int) -> bytes:
    """Build a graph that multiplies its uint8 `input` by a square matrix filled with 127."""
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["input", "weights"], ["sums"])],
        "probe",
        [helper.make_tensor_value_info("input", TensorProto.UINT8, [size, size])],
        [helper.make_tensor_value_info("sums", TensorProto.INT32, [size, size])],
        [numpy_helper.from_array(np.full((size, size), 127, np.int8), "weights")],
    )
    opsets = [helper.make_opsetid("", 17)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())
