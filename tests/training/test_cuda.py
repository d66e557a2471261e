"""Training, checkpointing, resuming and predicting on a CUDA device."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import MrcError, Reader, runs
from mrc_cli.models import MODELS
from mrc_cli.models.layers.pointer import Pointers
from mrc_cli.records import encode_json_line
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.training import job
from mrc_cli.training.train_step import TrainStep
from tests.toys import create_gap_record

pytestmark = pytest.mark.cuda

DEVICE = "cuda"
TRAINED_MODELS = [name for name, model in MODELS.items() if model.settings]
# `tokens_per_pass` splits each batch into several passes; `threshold_sample` reloads the weights.
SETTINGS = {
    **{"steps": 4, "score_every": 2, "batch_size": 8, "tokens_per_pass": 512, "dropout": 0.1},
    **{"held_out_sample": 2, "dev_sample": 2, "threshold_sample": 3, "recipe": "full"},
}


@pytest.fixture(autouse=True)
def select_device(monkeypatch):
    monkeypatch.setenv("MRC_DEVICE", DEVICE)


def write_data(model):
    if MODELS[model].task == ZERO_PRONOUN:
        records = [create_gap_record(8 + seed, seed=seed) for seed in range(30)]
    else:
        records = mrc_cli.load("sample-en:train")
    path = Path("data.jsonl")
    path.write_bytes(b"".join(map(encode_json_line, records)))
    return path


def assert_resumes_and_predicts(model, **settings):
    data, settings = write_data(model), SETTINGS | settings
    uninterrupted_run = mrc_cli.train(model, data, out="uninterrupted", **settings)
    original_step = TrainStep.step

    def interrupt_last_step(train_step, batch, step, rate):
        assert {parameter.device.type for parameter in train_step.network.parameters()} == {DEVICE}
        if step == 3:
            raise KeyboardInterrupt
        return original_step(train_step, batch, step, rate)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainStep, "step", interrupt_last_step)
        mrc_cli.train(model, data, out="interrupted", **settings)
    assert Path("interrupted", runs.CHECKPOINT_FILE).is_file()
    resumed_run = job.resume_run("interrupted")
    for name in (runs.CHECKPOINT_FILE, runs.WEIGHTS_FILE):
        actual, expected = (load_file(run.path / name) for run in (resumed_run, uninterrupted_run))
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert not torch.are_deterministic_algorithms_enabled()

    records = list(mrc_cli.load(data))[:6]
    results = list(Reader.load(resumed_run.path).predict(records, always_answer=True))
    assert len(results) == len(records)
    for result in results:
        answer = result["prediction"]
        assert answer["text"] == result["context"][answer["start"] : answer["end"]] != ""


@pytest.mark.parametrize("model", TRAINED_MODELS)
def test_reader_resumes_to_equal_weights_and_predicts(model, encoder):
    assert_resumes_and_predicts(model, encoder=encoder)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("at-crf", {"precision": "float32"}),
        ("match-lstm", {"precision": "bf16", "vectors": "random"}),
        ("drqa", {"precision": "bf16", "parts_of_speech": True}),
        ("zp-memnet", {"candidates": "mean", "vectors": "random"}),
    ],
)
def test_non_default_settings_resume_to_equal_weights(model, settings, encoder):
    assert_resumes_and_predicts(model, encoder=encoder, **settings)


@pytest.mark.parametrize(("model", "settings"), [("at-crf", {}), ("bidaf", {"vectors": "random"})])
def test_student_resumes_to_equal_weights(model, settings, encoder):
    teacher = mrc_cli.train("at-crf", write_data("at-crf"), encoder=encoder, **SETTINGS)
    assert_resumes_and_predicts(model, teacher=teacher.path, dev="sample-en:dev", **settings)


@pytest.mark.parametrize(
    ("owner", "method", "message"),
    [
        (Pointers, "compute_loss", "with --set tokens_per_pass=512"),
        (torch.optim.AdamW, "step", "for the gradients and the optimiser's state"),
    ],
)
def test_out_of_memory_error_names_the_cause(owner, method, message, encoder, monkeypatch):
    def allocate_one_petabyte(*_):
        torch.empty(2**50, dtype=torch.uint8, device=DEVICE)

    monkeypatch.setattr(owner, method, allocate_one_petabyte)
    with pytest.raises(MrcError, match=f"out of memory {message}"):
        mrc_cli.train("bert", "sample-en", encoder=encoder, **SETTINGS)
