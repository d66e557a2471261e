"""The conversion of BERT and RoBERTa for a GPU, its cache, and prediction in fp16."""

from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
import transformers

import mrc_cli
from mrc_cli import Reader, runs
from mrc_cli.export.torch_cache import load_converted_model
from mrc_cli.models.bert import Bert
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.layers.transformer import TransformerReader, convert_model
from mrc_cli.models.network import collate_windows
from mrc_cli.runtimes.model_loaders import resolve_model
from mrc_cli.runtimes.torch_runtime import TorchRuntime, copy_with_fp16_encoder
from mrc_cli.settings import EncoderSettings
from tests.toys import create_random_window, save_checkpoint


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture
def loader(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))
    save_checkpoint(tmp_path / "model", initializer_range=0.2)
    return resolve_model(tmp_path / "model")


def create_fp16_runtime(network, device):
    if device != "cpu":
        return TorchRuntime(network.to(device), True)
    runtime = TorchRuntime(network, batch_tokens=2000)
    runtime._fp16_network = copy_with_fp16_encoder(network)
    return runtime


def build_windows(model):
    records = list(mrc_cli.load("sample-en"))[:12]
    return [window for item in records for window in model.featuriser.iter_record_windows(item)]


@pytest.mark.parametrize(
    ("model_type", "type_count"), [("bert", 2), ("roberta", 1), ("xlm-roberta", 1)]
)
@pytest.mark.parametrize("lengths", [[30], [30, 7, 19]])
def test_conversion_reproduces_the_logits_of_transformers(model_type, type_count, lengths, device):
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 200}
    sizes |= {"num_hidden_layers": 2, "num_attention_heads": 2, "type_vocab_size": type_count}
    torch.manual_seed(0)
    model = transformers.AutoModelForQuestionAnswering.from_config(
        transformers.AutoConfig.for_model(model_type, **sizes)
    )
    for parameter in model.parameters():  # biases and norms are otherwise 0 or 1
        parameter.data += 0.2 * torch.randn_like(parameter)
    windows = [create_random_window(4, length) for length in lengths]
    expected = (
        Bert(PretrainedEncoder(model), EncoderSettings()).eval().point(collate_windows(windows))
    )
    actual = (
        TransformerReader(*convert_model(model)).to(device).point(collate_windows(windows, device))
    )
    torch.testing.assert_close(torch.cat(actual).cpu(), torch.cat(expected), atol=1e-4, rtol=0)


def test_cached_model_loads_without_the_original_and_a_damaged_one_is_rebuilt(loader):
    expected = load_converted_model(loader).network.state_dict()
    loader.load = Mock(wraps=loader.load)
    torch.testing.assert_close(load_converted_model(loader).network.state_dict(), expected)
    assert loader.load.call_count == 0
    (weights_path,) = Path("cache").rglob(runs.WEIGHTS_FILE)
    weights_path.write_bytes(b"damaged")
    torch.testing.assert_close(load_converted_model(loader).network.state_dict(), expected)
    assert loader.load.call_count == 1


@pytest.mark.parametrize("fields", [{"hidden_act": "relu"}, {"is_decoder": True}])
def test_changed_architecture_is_not_converted(loader, fields):
    assert isinstance(load_converted_model(loader).network, TransformerReader)
    save_checkpoint(Path("model"), initializer_range=0.2, **fields)
    assert isinstance(load_converted_model(resolve_model("model")).network, Bert)


def test_unwritable_cache_still_loads_the_model(loader):
    Path("cache").write_text("a file where the directory should be")
    assert isinstance(load_converted_model(loader).network, TransformerReader)


@pytest.mark.parametrize("is_converted", [True, False])
def test_fp16_margins_are_close_to_float32(loader, is_converted, device, caplog):
    model = load_converted_model(loader) if is_converted else loader.load()
    windows = build_windows(model)
    expected = TorchRuntime(model.network).submit_batch(windows, 30, 8)()
    actual = create_fp16_runtime(model.network, device).submit_batch(windows, 30, 8)()
    for field in ("margins", "log_mass"):
        arrays = ([getattr(spans, field) for spans in result] for result in (actual, expected))
        np.testing.assert_allclose(*arrays, atol=0.05)
    assert actual != expected and "overflow" not in caplog.text
    assert {parameter.dtype for parameter in model.network.parameters()} == {torch.float32}


@pytest.mark.parametrize("options", [{}, {"max_passages": 1}], ids=["batch", "search"])
def test_fp16_overflow_falls_back_to_float32(loader, options, device, caplog):
    model = load_converted_model(loader)
    model.network.encoder.words.data *= 1e6  # layer normalisation undoes this in float32
    engine = loader.build_engine(model.featuriser, TorchRuntime(model.network), ())
    query = ("Who came?", "Only the miller came to the town.")
    expected = Reader(engine).answer(*query, always_answer=True, **options)
    engine = replace(engine, runtime=create_fp16_runtime(model.network, device))
    actual = Reader(engine).answer(*query, always_answer=True, **options)
    assert actual == expected | {"confidence": pytest.approx(expected["confidence"], abs=1e-3)}
    assert caplog.text.count("overflow in fp16") == 1


@pytest.mark.cuda
def test_launching_a_batch_does_not_wait_for_the_device(loader):
    model = load_converted_model(loader)
    runtime, windows = create_fp16_runtime(model.network, "cuda"), build_windows(model)
    expected = runtime.submit_batch(windows, 30, 8)()
    torch.cuda.set_sync_debug_mode("error")
    try:
        wait_for_spans = runtime.submit_batch(windows, 30, 8)
        runtime.close()  # waits for the launch
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert wait_for_spans() == expected
