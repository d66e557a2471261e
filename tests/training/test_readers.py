"""Reader-specific training behaviour."""

from pathlib import Path

import pytest
import torch
from msgspec.structs import asdict
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import MrcError, runs
from mrc_cli.features.words import Vocabulary
from mrc_cli.models import MODELS
from mrc_cli.models.layers.words import WordVectors
from mrc_cli.models.loading import load_checkpoint, load_network
from mrc_cli.models.weights import read_metadata
from mrc_cli.records import encode_json_line
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.training import job
from mrc_cli.training.recipes import resolve_settings
from mrc_cli.training.trainer import Trainer
from tests.toys import SPECIAL_TOKENS, create_gap_record, load_sample_words, save_checkpoint


@pytest.fixture
def train(monkeypatch):
    """Two steps, without the export and the dev scores."""
    monkeypatch.setattr(job, "_finish_run", lambda run, *_: run)
    return lambda model, data="sample-en", **settings: job.train(
        model, data, **{"steps": 2} | settings
    )


def load_weights(run):
    return load_file(run.path / runs.WEIGHTS_FILE)


def test_vector_file_initialises_embedding_table(train):
    Path("glove.txt").write_text("zzzz -3 3\nthe 3 -3\n")
    run = train("drqa", vectors=Path("glove.txt"))
    assert load_weights(run)["input.vectors.table"].tolist() == [[0, 0], [-1, 1], [1, -1]]
    assert Vocabulary.load(run.path).get_embedding_rows("The") == [2]
    assert (run.manifest.settings["vector_width"], run.manifest.settings["encoder"]) == (2, None)


def test_word_vector_is_mean_of_its_rows():
    vectors = WordVectors(torch.tensor([[0.0], [2], [6]]), False)
    assert vectors(torch.tensor([[[1, 2, 0], [0, 0, 0]]])).tolist() == [[[4], [0]]]


def test_random_vectors_need_no_download_and_resume_to_identical_weights(train, monkeypatch):
    uninterrupted_run = train("bidaf", vectors="random", steps=6, score_every=3)
    original_save = Trainer._save_checkpoint

    def save_and_interrupt(trainer):
        original_save(trainer)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "_save_checkpoint", save_and_interrupt)
        train("bidaf", vectors="random", steps=6, score_every=3, out="interrupted")
    job.resume_run("interrupted")
    checkpoints = (
        load_file(directory / runs.CHECKPOINT_FILE)
        for directory in (uninterrupted_run.path, Path("interrupted"))
    )
    torch.testing.assert_close(*checkpoints, atol=0, rtol=0)


@pytest.mark.parametrize("model", ["bert-hybrid", "qanet"])
def test_run_of_same_reader_initialises_every_layer(train, encoder, model):
    first = train(model, encoder=encoder)
    frozen_rates = {"learning_rate": 1e-12} | (
        {"head_learning_rate": 1e-12} if "bert" in model else {}
    )
    second = train(model, encoder=first.path, seed=1, **frozen_rates)
    torch.testing.assert_close(load_weights(second), load_weights(first))


def test_bert_hybrid_window_is_limited_to_training_length(train, encoder):
    _, tokenizer = load_checkpoint(encoder, "tiny")
    records = mrc_cli.load("sample-en:train")
    max_length = max(
        len(tokenizer.tokenizer.encode(record["question"], record["context"])) for record in records
    )
    assert (
        64 < train("bert-hybrid", encoder=encoder).manifest.settings["window"] <= max_length < 256
    )
    cropped = train("bert-hybrid", encoder=encoder, whole_window_share=0, crop=64)
    assert cropped.manifest.settings["window"] == 64


def test_ablated_bert_hybrid_trains_identically_to_bert(train, encoder):
    ablated_run = train("bert-hybrid", encoder=encoder, hybrid_attention=False, fusion=False)
    torch.testing.assert_close(
        load_weights(ablated_run), load_weights(train("bert", encoder=encoder)), atol=0, rtol=0
    )


@pytest.mark.parametrize(
    ("model", "switch", "layer_name"),
    [
        ("bert-hybrid", "hybrid_attention", "synthesizers"),
        ("bert-hybrid", "fusion", "lstm"),
        ("fusion", "bert_features", "encoder"),
        ("fusion", "word_attention", "alignment"),
        ("fusion", "aggregation", "level_gate"),
        ("fusion", "self_attention", "self_attention"),
    ],
)
def test_disabled_component_has_no_weights(train, encoder, model, switch, layer_name):
    def list_layers(is_enabled):
        run = train(model, encoder=encoder, steps=1, **{switch: is_enabled})
        return {name.partition(".")[0] for name in load_weights(run)}

    assert layer_name in list_layers(True) - list_layers(False)


@pytest.mark.parametrize("model", [name for name, model in MODELS.items() if model.paper])
def test_paper_recipe_trains(train, encoder, model):
    settings = {"encoder": encoder, "window": 128}
    if MODELS[model].task == ZERO_PRONOUN:
        records = (create_gap_record(8 + seed, seed=seed) for seed in range(30))
        Path("gaps.jsonl").write_bytes(b"".join(map(encode_json_line, records)))
        settings = {"data": "gaps.jsonl", "vectors": "random"}
    run = train(model, recipe="paper", steps=1, batch_size=2, **settings)
    stored = run.manifest.settings
    assert all(stored.get(name) is not True for name in ("pointer_loss", "match_features"))
    assert run.read_log()[-1]["loss"] > 0


def test_tensorboard_events_match_log(train):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = train("bidaf", vectors="random", tensorboard=True, score_every=2)
    events = EventAccumulator(str(run.path / runs.TENSORBOARD_DIRECTORY)).Reload()
    losses, (line,) = events.Scalars("loss"), run.read_log()
    assert [event.step for event in losses] == [1, 2]
    assert sum(event.value for event in losses) / 2 == pytest.approx(line["loss"], abs=1e-3)
    assert events.Scalars("dev/f1")[0].value == pytest.approx(line["dev"]["f1"])


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("bidaf", {"decod": "joint"}, "Did you mean 'decode'"),
        ("bidaf", {"decode": "apart"}, "'decode' cannot be 'apart'"),
        ("zp-memnet", {"hops": "7"}, "'hops' cannot be '7'"),
        ("qanet", {"heads": 3}, "multiple of heads"),
        ("bert", {"vectors": "random"}, "a setting of match-lstm, bidaf"),
        ("bidaf", {"vectors": "absent.txt"}, "no such file"),
    ],
)
def test_invalid_setting_is_rejected_before_data_is_read(model, settings, message):
    with pytest.raises(MrcError, match=message):
        mrc_cli.train(model, "no-such-data.jsonl", **settings)


def test_list_shows_every_setting_with_its_default(mrc):
    rows = [row for row in mrc("list").lines if row["kind"] == "setting"]
    for model in (name for name, model in MODELS.items() if model.settings):
        listed = {row["name"]: row["default"] for row in rows if {model, "all"} & {*row["models"]}}
        assert listed == asdict(resolve_settings(model, "", "fast", {}))
    blocks = {"kind": "setting", "name": "blocks", "fast": 2, "full": 2, "paper": 7}
    assert blocks in mrc("list", "qanet").lines


def test_padded_embedding_table_is_truncated(train, tmp_path):
    save_checkpoint(tmp_path / "padded", "BertForMaskedLM", vocab_size=3000)
    run = train("bidaf", encoder=tmp_path / "padded")
    assert len(load_network(run).input.vectors.table) == 1 + len(SPECIAL_TOKENS) + len(
        load_sample_words()
    )


def test_layers_are_reused_only_with_same_word_vectors(train):
    def compare_weights(run):
        initial, current = load_weights(first), load_weights(run)
        names = "hidden.weight", "input.vectors.table"
        return [
            initial[name].shape == current[name].shape and initial[name].allclose(current[name])
            for name in names
        ]

    first = train("bidaf", vectors="random")
    Path("glove.txt").write_text("the" + " 1" * 128)
    options = {"encoder": first.path, "seed": 1, "learning_rate": 1e-12}
    assert compare_weights(train("bidaf", vectors="random", **options)) == [True, True]
    assert compare_weights(train("bidaf", vectors="glove.txt", **options)) == [False, False]


@pytest.mark.parametrize(("keep", "step"), [("best", 0), ("last", 2)])
def test_keep_setting_selects_initial_or_last_weights_without_improvement(
    train, checkpoint, monkeypatch, keep, step
):
    monkeypatch.setattr("mrc_cli.training.checkpoint_selection._MIN_RELIABLE_QUESTION_COUNT", 1)
    run = train("bert", encoder=checkpoint, learning_rate=1e-12, keep=keep)
    assert read_metadata(run.path / runs.WEIGHTS_FILE)["step"] == step
