import numpy as np
import onnx
import pytest

from mrc_cli.export.cache import (
    detect_int8_weight_limit,
    get_export_directory,
    open_exported_engine,
)
from mrc_cli.runtimes import onnx_runtime
from mrc_cli.runtimes.model_loaders import resolve_model
from tests.toys import create_random_window


@pytest.fixture
def graph(checkpoint):
    loader = resolve_model(checkpoint)
    open_exported_engine(loader, exact=False).runtime.close()
    return get_export_directory(loader, detect_int8_weight_limit()) / "network.onnx"


def test_attention_is_fused_into_one_operator_per_layer(graph):
    operators = [node.op_type for node in onnx.load(graph, load_external_data=False).graph.node]
    assert (operators.count("Attention"), operators.count("Softmax")) == (2, 0)


def test_serial_windows_use_threads_with_identical_scores(graph, monkeypatch):
    monkeypatch.setattr(onnx_runtime, "count_usable_cores", lambda: 3)
    monkeypatch.setattr(onnx_runtime, "_SLOW_WINDOW_SECONDS", 0)
    runtime = onnx_runtime.OnnxRuntime(graph, allows_threads=True)
    windows = [create_random_window(9, length) for length in (1, 2, 37, 150, 240) * 4]
    concurrent_scores = [future.result() for future in list(map(runtime.submit, windows))]
    for window in windows:
        runtime.submit(window).result()
    runtime._executor.shutdown()
    session = runtime._threaded_session
    assert session.get_session_options().intra_op_num_threads == 3
    for window, scores in zip(windows, concurrent_scores, strict=True):
        outputs = session.run(None, onnx_runtime.build_input_feed(session, window))
        np.testing.assert_array_equal(outputs[2][0], scores.single_token_scores)
