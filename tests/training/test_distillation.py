import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import runs
from mrc_cli.datasets.labelled import LabelledData
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Network, SpanScores, collate_windows
from mrc_cli.records import encode_json_line
from mrc_cli.runtimes.model_loaders import LoadedModel, RunLoader
from mrc_cli.settings import EncoderSettings, QuestionSettings
from mrc_cli.training import job, trainer
from mrc_cli.training.distillation import Teacher, compute_boundary_logits
from mrc_cli.training.examples import Example
from mrc_cli.training.recipes import resolve_settings
from mrc_cli.training.samplers import UNLABELLED_INDEX, Crop, TrainingWindow
from mrc_cli.training.splits import split_data
from mrc_cli.training.student_initialisation import initialise_student
from tests.toys import (
    create_byte_tokenizer,
    create_random_window,
    create_wordpiece_tokenizer,
    load_sample_words,
)

SHORT_RUN = {"steps": 3, "precision": "float32"}


def write_records(name, records):
    Path(name).write_bytes(b"".join(map(encode_json_line, records)))


def test_boundary_logits_marginalise_over_spans():
    torch.manual_seed(0)
    scores = SpanScores(*torch.randn(3, 1, 6), torch.randn(1))
    mask = torch.arange(6)[None] < 5
    start_scores, end_scores, single_scores = (tensor[0].tolist() for tensor in scores[:3])
    expected = np.zeros((2, 6))
    for first, last in itertools.combinations_with_replacement(range(5), 2):
        if last - first < 3:
            score = (
                single_scores[first] if first == last else start_scores[first] + end_scores[last]
            )
            expected[(0, 1), (first, last)] += math.exp((score - scores.null_score.item()) / 2)
    actual = compute_boundary_logits(scores, mask, max_answer=3, temperature=2)[0].exp()
    assert actual.numpy() == pytest.approx(expected, abs=1e-5)


class FixedSpanNetwork(Network):
    """Gives a high score to the span from `start_id` to `end_id`."""

    def __init__(self, start_id, end_id):
        super().__init__()
        self.start_id, self.end_id = start_id, end_id

    def score(self, batch):
        ids = batch["ids"].gather(1, batch["context_positions"])
        start_scores, end_scores = 40.0 * (ids == self.start_id), 40.0 * (ids == self.end_id)
        return SpanScores(
            start_scores, end_scores, start_scores + end_scores, torch.full([len(ids)], 50.0)
        )


def compute_student_loss(answer, first, last, teacher_weight=1.0, removed_indexes=()):
    """Return a word-level student's loss. Its byte-level teacher answers from "b" to "r"."""
    text = "a key: by a tower. It is in a blue drawer now"
    word_tokenizer, byte_tokenizer = create_wordpiece_tokenizer(text), create_byte_tokenizer()
    teacher = FixedSpanNetwork(*map(byte_tokenizer.tokenizer.token_to_id, "br"))
    model = LoadedModel(
        teacher, QuestionFeaturiser(byte_tokenizer, WindowConfig(32, 16, 4, 11)), ()
    )
    student = FixedSpanNetwork(*map(word_tokenizer.tokenizer.token_to_id, answer.split()))
    tokens = word_tokenizer.encode(text)
    tokens = type(tokens)(
        *(np.delete(array, removed_indexes) for array in (tokens.ids, tokens.starts, tokens.ends))
    )
    example = Example(word_tokenizer.encode("key").ids, text, tokens, None, (), "en", "key")
    inputs = word_tokenizer.build_inputs(example.question, tokens.ids)
    window = TrainingWindow(inputs, first, last, Crop(example, example, 0, len(tokens)))
    settings = QuestionSettings(max_answer=5, teacher_share=teacher_weight)
    return (
        Teacher(model, word_tokenizer, "cpu")
        .compute_loss(student, [window], collate_windows([inputs]), settings)
        .item()
    )


def test_teacher_with_different_tokenizer_batches_windows_with_equal_loss(run):
    model, tokenizer = RunLoader(run).load(), create_byte_tokenizer()
    windows = []
    for record in list(mrc_cli.load("sample-zh"))[:4]:
        text, question = record["context"][: 9 + 7 * len(windows)], record["question"]
        tokens, question_ids = tokenizer.encode(text), tokenizer.encode(question).ids
        example = Example(question_ids, text, tokens, None, (), "zh", question)
        crop = Crop(example, example, 0, len(tokens))
        windows.append(TrainingWindow(tokenizer.build_inputs(question_ids, tokens.ids), 0, 1, crop))
    teacher, batch = (
        Teacher(model, tokenizer, "cpu"),
        collate_windows([window.inputs for window in windows]),
    )
    student = FixedSpanNetwork(*windows[0].crop.tokens.ids[[0, 2]])
    batch_sizes = []
    model.network.encoder.register_forward_hook(
        lambda _module, _inputs, output: batch_sizes.append(len(output.states))
    )
    separate_loss, batched_loss = (
        teacher.compute_loss(
            student, windows, batch, QuestionSettings(max_answer=9, tokens_per_pass=limit)
        )
        for limit in (1, 8192)
    )
    assert len(windows) > 2 and batch_sizes == [1] * len(windows) + [len(windows)]
    torch.testing.assert_close(batched_loss, separate_loss)


TOWER_TOKEN_INDEXES = [3, 4, 5, 6]


def test_teacher_with_different_tokenizer_aligns_by_character_offsets():
    matching_loss, mismatching_loss = (
        compute_student_loss(
            answer, UNLABELLED_INDEX, UNLABELLED_INDEX, removed_indexes=TOWER_TOKEN_INDEXES
        )
        for answer in ("blue drawer", "is in")
    )
    assert matching_loss < 0.01 and mismatching_loss > 10


def test_gold_loss_is_weighted_and_ignored_for_unlabelled_windows():
    def compute_loss(first, last, teacher_weight):
        return compute_student_loss(
            "blue drawer", first, last, teacher_weight, removed_indexes=TOWER_TOKEN_INDEXES
        )

    # The student's span scores 80, and the best that starts or ends at token 0 scores 0.
    assert compute_loss(0, 0, teacher_weight=0.0) == pytest.approx(80, abs=2)
    assert compute_loss(0, 0, teacher_weight=0.75) == pytest.approx(20, abs=0.5)
    assert compute_loss(UNLABELLED_INDEX, UNLABELLED_INDEX, teacher_weight=0.0) < 0.01


def test_student_is_initialised_from_teacher_given_equivalent_path(run):
    student = mrc_cli.train(
        "at-crf",
        "sample-zh",
        teacher=run.path,
        encoder=f"{run.path}/",
        width=16,
        learning_rate=1e-9,
        **SHORT_RUN,
    )
    student_weights, teacher_weights = (
        load_file(path / runs.WEIGHTS_FILE) for path in (student.path, run.path)
    )
    name = "encoder.model.bert.encoder.layer.{}.output.dense.weight"
    assert name.format(1) in teacher_weights and name.format(1) not in student_weights
    torch.testing.assert_close(student_weights[name.format(0)], teacher_weights[name.format(0)])
    settings = resolve_settings("at-crf", "sample-zh", str(student.path), {"teacher": "another"})
    assert (settings.teacher, settings.encoder) == ("another", None)


def test_student_dev_split_excludes_passages_of_all_ancestor_teachers():
    records = list(mrc_cli.load("sample-en:train"))
    write_records("old.jsonl", records)
    write_records(
        "more.jsonl",
        records + [record | {"answers": None} for record in mrc_cli.load("sample-en:dev")],
    )
    options = {"vectors": "random", "width": 8, **SHORT_RUN}
    first = mrc_cli.train("bidaf", "old.jsonl", dev="sample-en:dev", seed=7, **options)
    training_records = split_data(LabelledData(records, records), QuestionSettings(seed=7)).train
    calibrated = mrc_cli.calibrate(first.path, "sample-en:dev")
    second = mrc_cli.train("bidaf", "more.jsonl", teacher=calibrated.path, seed=5, **options)
    third = mrc_cli.train("bidaf", "more.jsonl", teacher=second.path, seed=1, **options)
    for student in (second, third):
        dev_contexts = {record["context"] for record in mrc_cli.load(student.dev_predictions_path)}
        assert dev_contexts and dev_contexts.isdisjoint(
            record["context"] for record in training_records
        )
    write_records("trained.jsonl", training_records)
    with pytest.raises(UsageError, match="cannot create a dev split"):
        mrc_cli.train("bidaf", "trained.jsonl", teacher=third.path, **options)


def test_per_layer_config_is_pruned_with_layers(tmp_path):
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.ModernBertConfig(num_hidden_layers=4, **sizes)
    encoder = PretrainedEncoder(transformers.AutoModelForQuestionAnswering.from_config(config))
    encoder.keep_layers([0, 2])
    encoder.config.save_pretrained(tmp_path)
    layer_types = transformers.AutoConfig.from_pretrained(tmp_path).layer_types
    assert layer_types == ["full_attention", "sliding_attention"]


@pytest.mark.parametrize(
    ("model_type", "size_field"), [("bert", "intermediate_size"), ("distilbert", "hidden_dim")]
)
def test_pruning_constant_units_preserves_output(model_type, size_field):
    tokenizer = create_wordpiece_tokenizer(" ".join(load_sample_words()))
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, size_field: 24}
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(load_sample_words()) + 9, initializer_range=0.5, **sizes
    )
    model = transformers.AutoModelForQuestionAnswering.from_config(config).eval()
    for layer in model.modules():
        if getattr(layer, "out_features", None) == 24:
            layer.weight.data[::2], layer.bias.data[::2] = 0, 1
    encoder, batch = PretrainedEncoder(model), collate_windows([create_random_window(5, 30)])
    before = encoder(batch).start
    initialise_student(encoder, tokenizer, EncoderSettings(encoder="e", student_width=0.5), ["en"])
    rebuilt = transformers.AutoModelForQuestionAnswering.from_config(encoder.config).eval()
    rebuilt.load_state_dict(model.state_dict())
    assert getattr(rebuilt.config, size_field) == 12
    torch.testing.assert_close(PretrainedEncoder(rebuilt)(batch).start, before, atol=1e-4, rtol=0)


def test_distillation_on_unlabelled_questions_reduces_loss(checkpoint):
    records = [record | {"answers": None} for record in mrc_cli.load("sample-en", splits=None)]
    write_records(
        "unlabelled.jsonl",
        records + [record | {"question": "\u200b", "id": None} for record in records],
    )
    student = mrc_cli.train(
        "bert", "unlabelled.jsonl", teacher=checkpoint, epochs=4, score_every=4, precision="float32"
    )
    losses = [line["loss"] for line in student.read_log()]
    assert losses[-1] < losses[0]
    assert student.manifest.scores[0]["answers_by"] == str(checkpoint)
    with pytest.raises(MrcError, match="no usable question with gold 'answers'"):
        mrc_cli.train("bert", "unlabelled.jsonl", encoder=checkpoint)


def test_word_level_student_resumes_to_identical_weights(run, monkeypatch):
    options = {"teacher": run.path, "vectors": "random", "width": 8, "score_every": 1, **SHORT_RUN}
    uninterrupted_run = mrc_cli.train("bidaf", "sample-zh", out="uninterrupted", **options)
    original_step = trainer.Trainer._run_step

    def interrupt_last_step(self):
        if self._state.step == 2:
            raise KeyboardInterrupt
        original_step(self)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer.Trainer, "_run_step", interrupt_last_step)
        mrc_cli.train("bidaf", "sample-zh", out="interrupted", **options)
    resumed = job.resume_run("interrupted")
    expected, actual = (
        load_file(path / runs.CHECKPOINT_FILE) for path in (uninterrupted_run.path, resumed.path)
    )
    torch.testing.assert_close(expected, actual, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ("sample-zh", {"teacher": "sliding-window"}, "is a rule"),
        ("sample-zh", {"student_layers": 3}, "more than the encoder's 2"),
        ("sample-en", {}, "supports zh, but --data is in en"),
    ],
)
def test_invalid_teacher_is_rejected(run, data, settings, message):
    with pytest.raises(UsageError, match=message):
        mrc_cli.train("bert", data, **{"teacher": run.path, **settings})
    assert not runs.open_all_runs()
