import json
import logging
import signal
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import MrcError, Reader, runs
from mrc_cli.models import MODELS
from mrc_cli.models.layers.pointer import Pointers
from mrc_cli.runtimes.model_loaders import RunLoader
from mrc_cli.runtimes.torch_runtime import TorchRuntime
from mrc_cli.settings import EncoderSettings
from mrc_cli.training import job, time_budget, trainer
from mrc_cli.training.train_step import TrainStep
from tests.toys import save_checkpoint


def load_tensors(run, name=runs.CHECKPOINT_FILE):
    return load_file(run.path / name)


def are_tensors_equal(actual, expected):
    return actual.keys() == expected.keys() and all(
        torch.equal(actual[name], expected[name]) for name in actual
    )


def add_step_hook(monkeypatch, hook):
    original_step = TrainStep.step

    def step_with_hook(self, batch, step, rate):
        hook(self, step)
        return original_step(self, batch, step, rate)

    monkeypatch.setattr(TrainStep, "step", step_with_hook)


def write_colours(path, count):
    """The answer is the number after 红, and a third of the passages have no 红."""
    with path.open("w", encoding="utf-8") as file:
        for index in range(count):
            filler = "山水田桥"[index % 4] * (index // 4 % 9) + "河" * (index // 36)
            colour, number = "红红白"[index % 3], "一二三四五"[index % 5] + "米"
            answers = [{"text": number, "start": len(filler) + 3}] if colour == "红" else []
            context = f"{filler} {colour} {number} 的书"
            print(
                json.dumps({"question": "多高", "context": context, "answers": answers}), file=file
            )
    return path


@pytest.mark.parametrize("model", ["bert", "at-crf", "at", "bert-hybrid", "drqa", "fusion"])
def test_every_output_type_learns_to_answer_and_abstain(model, encoder, tmp_path):
    data = write_colours(tmp_path / "colours.jsonl", 180)
    settings = {"steps": 120, "learning_rate": 3e-3, "precision": "float32"}
    if issubclass(MODELS[model].settings, EncoderSettings):
        settings |= {"steps": 240, "head_learning_rate": 3e-3, "frozen_share": 0}
    run = mrc_cli.train(model, data, encoder=encoder, score_every=120, **settings)
    assert run.path == Path("runs", f"{model}-colours")
    assert run.manifest.scores[0]["f1"] > 90
    reader = Reader.load()
    assert reader.answer("多高", "桥桥 红 三米 的书")["text"] == "三米"
    assert reader.answer("多高", "桥桥 白 三米 的书")["text"] is None


def test_run_directory_contains_only_json_and_safetensors(run):
    assert sorted(path.name for path in run.path.iterdir()) == [
        *("checkpoint.safetensors", "config.json", "dev-predictions.jsonl", "log.jsonl"),
        *("passages.json", "run.json", "tokenizer.json", "weights.safetensors"),
    ]
    assert len({path.stat().st_mode for path in run.path.iterdir()}) == 1
    assert runs.Run.open(run.path) == run
    assert run.manifest.threshold == pytest.approx(run.read_log()[-1]["threshold"], abs=1e-4)


def test_reported_scores_equal_predict_exact_and_eval(run, mrc):
    predicted = mrc("predict", "--exact", "--model", run.path, run.dev_predictions_path)
    assert predicted.stdout == run.dev_predictions_path.read_text(encoding="utf-8")
    assert mrc("eval", stdin=predicted.stdout).lines == run.manifest.scores


def test_run_as_recipe_reproduces_weights(run):
    repeated_run = mrc_cli.train("at-crf", "sample-zh", recipe=run.path)
    assert repeated_run.manifest.settings == run.manifest.settings
    assert are_tensors_equal(load_tensors(repeated_run), load_tensors(run))


def test_sigint_saves_and_resume_restores_identical_weights(encoder, monkeypatch):
    options = {"encoder": encoder, "steps": 9, "dropout": 0.1}
    uninterrupted_run = mrc_cli.train("bert", "sample-en", **options)
    add_step_hook(monkeypatch, lambda _, step: step == 2 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        mrc_cli.train("bert", "sample-en", **options)
    path = job.find_unfinished_run("bert", "sample-en")
    assert (
        path == Path("runs", "bert-sample-en-2")
        and runs.find_newest_run().path == uninterrupted_run.path
    )
    with pytest.raises(MrcError, match="not the data"):
        job.resume_run(path, data="sample-zh")
    with pytest.raises(MrcError, match="with seed=1: it was started with seed=0"):
        job.resume_run(path, settings={"seed": 1})
    with pytest.raises(MrcError, match="is for the whole run"):
        job.resume_run(path, max_minutes=1e-5)
    resumed = job.resume_run(path, settings=options | {"encoder": str(encoder)})
    assert are_tensors_equal(load_tensors(resumed), load_tensors(uninterrupted_run))
    assert [entry["loss"] for entry in resumed.read_log()] == [
        entry["loss"] for entry in uninterrupted_run.read_log()
    ]


def test_changed_digest_is_accepted_only_for_format_1_with_same_training_split(monkeypatch):
    options = {"vectors": "random", "width": 8, "steps": 3}
    expected_run = mrc_cli.train("bidaf", "sample-en", **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        add_step_hook(patch, lambda *_: signal.raise_signal(signal.SIGINT))
        mrc_cli.train("bidaf", "sample-en", out="run", **options)
    manifest_path = Path("run", runs.MANIFEST_FILE)
    manifest = json.loads(manifest_path.read_bytes()) | {"data_digest": "outdated"}

    def resume_with_manifest(**fields):
        manifest_path.write_text(json.dumps(manifest | fields))
        return job.resume_run("run")

    other_count = manifest["train_questions"] + 1
    with pytest.raises(MrcError, match="not the data"):
        resume_with_manifest(format=2)
    with pytest.raises(MrcError, match="not the data"):
        resume_with_manifest(format=1, train_questions=other_count)
    hashes_path = Path("run", runs.PASSAGE_HASHES_FILE)
    hashes = hashes_path.read_text()
    hashes_path.write_text(json.dumps(["other", *json.loads(hashes)[1:]]))
    with pytest.raises(MrcError, match="not the data"):
        resume_with_manifest(format=1)
    hashes_path.write_text(hashes)
    run = resume_with_manifest(format=1)
    assert are_tensors_equal(load_tensors(run), load_tensors(expected_run))
    assert runs.Run.open(run.path).manifest.data_digest == expected_run.manifest.data_digest


@pytest.fixture
def slow_steps(monkeypatch):
    """Mock `monotonic` so that a step takes 20 seconds and everything else takes none."""
    now = [0.0]
    for module in (time_budget, trainer):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])
    monkeypatch.setattr(TrainStep, "measure_token_seconds", lambda *_: 1e-9)
    add_step_hook(monkeypatch, lambda *_: now.append(now.pop() + 20))


def test_time_budget_limits_steps_and_reports_dev_sample(encoder, slow_steps, caplog):
    data = write_colours(Path("colours.jsonl"), 180)
    with caplog.at_level(logging.INFO, "mrc_cli"):
        run = mrc_cli.train("bert", data, encoder=encoder, max_minutes=1, out="run")
    assert run.read_log()[-1]["step"] <= 4
    assert (run.manifest.scores[0]["count"], run.manifest.scores[0]["sample_of"]) == (10, 18)
    assert "seeded sample of 10 of 18" in caplog.text
    assert f"--data {Path('run/dev.jsonl')}" in caplog.text
    assert len(list(mrc_cli.load("run/dev.jsonl"))) == 18


def test_threshold_is_refitted_when_validation_sample_is_smaller(encoder):
    sampled_run, full_run = (
        mrc_cli.train("bert", "sample-en", encoder=encoder, steps=1, held_out_share=0.4, **sample)
        for sample in ({"held_out_sample": 1}, {})
    )
    assert sampled_run.read_log()[0]["threshold"] != full_run.read_log()[0]["threshold"]
    assert sampled_run.manifest.threshold == full_run.manifest.threshold


def test_unsupported_dev_language_is_rejected_before_training(encoder):
    with pytest.raises(MrcError, match="dev has questions in zh"):
        mrc_cli.train("bert", "sample-en", dev="sample-zh", encoder=encoder)
    assert not Path("runs").exists()


def test_run_no_better_than_abstention_logs_warning(encoder, tmp_path, caplog):
    data = tmp_path / "unlearnable.jsonl"
    with data.open("w") as file:
        for index in range(200):
            answers = [] if index % 8 else [{"text": "tide", "start": 0}]
            record = {"question": "what", "context": f"tide mill xq{index}", "answers": answers}
            print(json.dumps(record), file=file)
    mrc_cli.train("bert", data, encoder=encoder, steps=2)
    assert "no better than always abstaining" in caplog.text


def test_non_finite_loss_stops_training_and_keeps_best_checkpoint(encoder, monkeypatch):
    def corrupt_weights(train_step, step):
        if step == 3:
            next(train_step.network.parameters()).data.fill_(float("nan"))

    add_step_hook(monkeypatch, corrupt_weights)
    with pytest.raises(MrcError, match=r"not finite at step 4; .* keeps its best"):
        mrc_cli.train("bert", "sample-en", encoder=encoder, steps=9, score_every=2, out="nan")
    assert all(tensor.isfinite().all() for tensor in load_file("nan/weights.safetensors").values())


def test_fine_tuning_starts_from_checkpoint_answer_head(checkpoint, caplog):
    caplog.set_level("INFO", "mrc_cli")
    run = mrc_cli.train("bert", "sample-en", encoder=checkpoint, steps=2, train_size=8)
    published, adapted = load_file(checkpoint / "model.safetensors"), load_tensors(run)
    head = adapted["network/encoder.model.qa_outputs.weight"]
    assert 0 < (head - published["qa_outputs.weight"]).abs().max() < 1e-4
    frozen = "bert.encoder.layer.0.output.dense.weight"
    assert torch.equal(adapted[f"network/encoder.model.{frozen}"], published[frozen])
    assert "the embeddings and 1 of 2 layers frozen" in caplog.text
    assert run.read_log()[0]["step"] == 0
    assert run.manifest.train_questions == 8 and run.manifest.vocabulary_size > 50


def test_time_budget_does_not_alter_paper_recipe(tmp_path, slow_steps, caplog):
    save_checkpoint(tmp_path / "encoder", "BertForMaskedLM", max_position_embeddings=512)
    run = mrc_cli.train("at-crf", "sample-zh", encoder="encoder", recipe="paper", max_minutes=0.2)
    published = {
        "epochs": 3,
        "steps": 6,
        "batch_size": 32,
        "learning_rate": 3e-5,
        "dropout": 0.01,
        "max_answer": 50,
        "window": 512,
        "crop": 512,
        "frozen_share": 0,
        "precision": "float32",
        "pointer_loss": False,
    }
    assert {name: run.manifest.settings[name] for name in published} == published
    assert "--max-minutes reached after 2 of 6 steps" in caplog.text


def test_out_of_memory_error_names_setting_to_lower(run, encoder, monkeypatch):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError

    loaded_model = RunLoader(run).load()
    window = next(
        loaded_model.featuriser.iter_record_windows({"question": "谁", "context": "他"})
    ).inputs
    monkeypatch.setattr(loaded_model.network, "score", raise_out_of_memory)
    monkeypatch.setattr(Pointers, "compute_loss", raise_out_of_memory)
    with pytest.raises(MrcError, match="out of memory with MRC_BATCH_TOKENS=512"):
        TorchRuntime(loaded_model.network, batch_tokens=512).submit(window).result()
    with pytest.raises(MrcError, match="out of memory with --set tokens_per_pass=4096"):
        mrc_cli.train("bert", "sample-en", encoder=encoder)
