"""The fallback from ONNX to torch, and the precision and memory errors of a GPU."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from mrc_cli import MrcError, Reader, runs
from mrc_cli.export import onnx_export
from mrc_cli.inference import model_selection
from mrc_cli.models.network import Network
from mrc_cli.runtimes import torch_runtime
from tests.toys import FIXTURE_RUN

QUESTION_AND_CONTEXT = ("多高", "桥桥 红 三米 的书")


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("step", "error", "expected_call_count"),
    [
        ("_trace_network", TypeError("unknown operator"), 1),
        ("fuse_attention", KeyError("missing node"), 1),
        ("quantise_graph", ValueError("empty tensor"), 1),
        ("_trace_network", MemoryError("allocation failed"), 2),
    ],
)
def test_failed_export_falls_back_to_torch_and_logs_the_cause(
    step, error, expected_call_count, monkeypatch, caplog
):
    monkeypatch.setattr(onnx_export, step, failing_step := Mock(side_effect=error))
    for _ in range(2):
        caplog.clear()
        assert Reader.load(FIXTURE_RUN).answer(*QUESTION_AND_CONTEXT)["text"] == "三米"
        assert f"export failed: {type(error).__name__}: {error}" in caplog.text
    assert failing_step.call_count == expected_call_count
    assert not list(Path("cache").rglob("weights.data"))


@pytest.fixture
def simulated_gpu(monkeypatch):
    """Simulate a device with bf16. The network stays on the CPU."""
    monkeypatch.setattr(model_selection, "choose_device", lambda: "cuda")
    monkeypatch.setattr(torch_runtime, "has_bf16", lambda device: True)
    monkeypatch.setattr(Network, "to", lambda self, device: self)


@pytest.mark.usefixtures("simulated_gpu")
@pytest.mark.parametrize(
    ("precision", "exact", "expects_bf16"),
    [("float32", False, False), ("bf16", False, True), ("bf16", True, False), (None, False, True)],
)
def test_gpu_predicts_in_training_precision(precision, exact, expects_bf16, monkeypatch):
    run = runs.Run.open(Path(shutil.copytree(FIXTURE_RUN, "run")))
    run.manifest.settings["precision"] = precision
    run.save_manifest()
    monkeypatch.setattr(torch_runtime, "TorchRuntime", runtime_class := Mock())
    model_selection.open_named_engine(run.path, exact)
    assert runtime_class.call_args.args[1] is expects_bf16


@pytest.mark.usefixtures("simulated_gpu")
def test_out_of_memory_on_load_suggests_the_cpu(monkeypatch):
    monkeypatch.setattr(Network, "to", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(MrcError, match=r"out of memory.*MRC_DEVICE=cpu"):
        Reader.load(FIXTURE_RUN)
