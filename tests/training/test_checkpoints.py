from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, load_model, save_file, save_model
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

import mrc_cli
from mrc_cli import MrcError, runs
from mrc_cli.models.weights import load_weights, save_weights
from mrc_cli.training import job, train_step

SETTINGS = {"vectors": "random", "width": 8, "steps": 3, "score_every": 1}


def flatten_rnn_weights(network):
    """Make each RNN's weights views of one buffer, as cuDNN does."""
    for module in network.modules():
        if isinstance(module, nn.RNNBase):
            buffer = parameters_to_vector(module.parameters()).detach()
            vector_to_parameters(buffer, module.parameters())
    return network


def create_tied_network():
    layers = {"output": nn.Linear(3, 3), "rnn": nn.LSTM(3, 3), "input": nn.Linear(3, 3)}
    layers["output"].weight = layers["input"].weight
    return nn.ModuleDict(layers)


def test_flattened_and_tied_weights_round_trip():
    network, path = flatten_rnn_weights(create_tied_network()), Path("weights.safetensors")
    with pytest.raises(RuntimeError, match="no suitable name"):
        save_model(network, path)
    save_weights(network, path, {})
    loaded, restored = create_tied_network(), flatten_rnn_weights(create_tied_network())
    load_model(loaded, path)
    load_weights(restored, path)
    for copy in (loaded, restored):
        torch.testing.assert_close(copy.state_dict(), network.state_dict(), rtol=0, atol=0)


def test_tied_weights_from_save_model_are_restored():
    network, restored = create_tied_network(), create_tied_network()
    save_model(network, "weights.safetensors")
    load_weights(restored, Path("weights.safetensors"))
    torch.testing.assert_close(restored.state_dict(), network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"weight": torch.ones(2, 2)}, "no tensor bias"),
        ({"weight": torch.ones(2, 2), "bias": torch.ones(1)}, "size mismatch for bias"),
        (
            {"weight": torch.ones(2, 2), "bias": torch.ones(2), "scale": torch.ones(2)},
            "unexpected tensor scale",
        ),
    ],
)
def test_mismatched_weights_are_rejected(tensors, message):
    save_file(tensors, "weights.safetensors")
    with pytest.raises(MrcError, match=f"is damaged: .*{message}"):
        load_weights(nn.Linear(2, 2), Path("weights.safetensors"))


def test_training_with_flattened_weights_saves_and_refits(monkeypatch):
    original_init = train_step.TrainStep.__init__

    def init_and_flatten(self, *arguments):
        original_init(self, *arguments)
        flatten_rnn_weights(self.network)

    monkeypatch.setattr(train_step.TrainStep, "__init__", init_and_flatten)
    run = mrc_cli.train("bidaf", "sample-en", held_out_sample=1, threshold_sample=4, **SETTINGS)
    assert run.manifest.finished


@pytest.fixture
def unfinished_run_directory():
    original_step = train_step.TrainStep.step

    def interrupt_last_step(self, batch, step, rate):
        if step == 2:
            raise KeyboardInterrupt
        return original_step(self, batch, step, rate)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(train_step.TrainStep, "step", interrupt_last_step)
        mrc_cli.train("bidaf", "sample-en", out="run", **SETTINGS)
    return Path("run")


@pytest.mark.parametrize("name", [runs.CHECKPOINT_FILE, runs.WEIGHTS_FILE])
def test_resume_rejects_corrupted_tensors_and_metadata(unfinished_run_directory, name):
    path = unfinished_run_directory / name
    original = path.read_bytes()
    flipped_bit = original[:-9] + bytes([original[-9] ^ 1]) + original[-8:]
    for corrupted in (flipped_bit, original.replace(rb"\"step\":2", rb"\"step\":0")):
        path.write_bytes(corrupted)
        with pytest.raises(MrcError, match=f"{name} is damaged: .* checksum"):
            job.resume_run(unfinished_run_directory)


def test_files_without_a_checksum_resume(unfinished_run_directory):
    for path in list(unfinished_run_directory.glob("*.safetensors")):
        with safe_open(path, "pt") as file:
            metadata = {key: value for key, value in file.metadata().items() if key != "crc32"}
        save_file({name: t.clone() for name, t in load_file(path).items()}, path, metadata)
    assert job.resume_run(unfinished_run_directory).read_log()[-1]["step"] == 3
