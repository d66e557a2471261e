"""Export of a torch network as an ONNX graph that scores one window."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from mrc_cli.errors import ExportError
from mrc_cli.export.fused_attention import fuse_attention
from mrc_cli.export.quantisation import quantise_graph
from mrc_cli.features.sample_windows import build_extreme_windows, build_typical_windows
from mrc_cli.features.windows import InputArrays
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Network, SpanScores, collate_windows
from mrc_cli.runtimes.model_loaders import LoadedModel
from mrc_cli.runtimes.onnx_runtime import build_input_feed, open_session


class _PositionalInputAdapter(torch.nn.Module):
    def __init__(self, network: Network, input_names: list[str]) -> None:
        super().__init__()
        self.network, self.input_names = network, input_names

    def forward(self, *arrays: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return _select_outputs(self.network.score(dict(zip(self.input_names, arrays, strict=True))))


def _select_outputs(scores: SpanScores) -> tuple[torch.Tensor, ...]:
    return tuple(tensor for tensor in scores if tensor is not None)


def export_network(model: LoadedModel, path: Path, weight_limit: int | None) -> Path:
    """Write the graph to `path`, and its weights to a file in the same directory.

    Args:
        model: The network and its featuriser.
        path: The graph's file. Other files in its directory are deleted.
        weight_limit: The maximum absolute integer weight, or None for float weights.

    Returns:
        `path`.

    Raises:
        ExportError: The graph disagrees with torch at other window lengths, since a trace fixes
            any branch that depends on the length.
    """
    windows = build_typical_windows(model.featuriser, model.languages)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")
        _trace_network(model.network, windows[0], path)
        _save_graph(onnx.load(path), path)
        graph = onnx.load(path, load_external_data=False)  # opset conversion would copy weights
        path.write_bytes(fuse_attention(graph).SerializeToString())
        _verify_scores(model, path)
    if weight_limit is not None:
        _save_graph(quantise_graph(path, windows, weight_limit), path)
    return path


def _trace_network(network: Network, window: InputArrays, path: Path) -> None:
    for module in network.modules():
        if isinstance(module, PretrainedEncoder):
            module.use_eager_attention()
    output_count = len(_select_outputs(network.score(collate_windows([window]))))
    # The default exporter does not support an LSTM with a dynamic sequence length.
    torch.onnx.export(
        _PositionalInputAdapter(network, list(window)).eval(),
        tuple(collate_windows([window]).values()),
        str(path),
        dynamo=False,
        opset_version=17,
        input_names=list(window),
        output_names=list(SpanScores._fields[:output_count]),
        dynamic_axes={name: {1: f"{name}_length"} for name in window},
    )


def _verify_scores(model: LoadedModel, path: Path) -> None:
    session = open_session(path)
    for window in build_extreme_windows(model.featuriser):
        outputs = session.run(None, build_input_feed(session, window))
        expected_outputs = _select_outputs(model.network.score(collate_windows([window])))
        if not all(
            actual.shape == expected.shape
            and np.allclose(actual, expected.numpy(), rtol=1e-3, atol=1e-2)
            for actual, expected in zip(outputs, expected_outputs, strict=True)
        ):
            raise ExportError(
                f"the graph's scores differ from torch's on a window of {len(window['ids'])} tokens"
            )


def _save_graph(graph: onnx.ModelProto, path: Path) -> None:
    """Save with external weights, which are memory-mapped on loading and may exceed 2 GB."""
    for file in path.parent.iterdir():
        file.unlink()
    onnx.save(graph, path, save_as_external_data=True, location="weights.data")
