"""Contract tests for every registered reader."""

from functools import partial
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import mrc_cli
from mrc_cli.export.onnx_export import export_network
from mrc_cli.features.windows import QuestionFeaturiser
from mrc_cli.models import MODELS
from mrc_cli.models.network import collate_windows
from mrc_cli.records import encode_json_line
from mrc_cli.runtimes.model_loaders import RunLoader
from mrc_cli.runtimes.onnx_runtime import OnnxRuntime
from mrc_cli.runtimes.torch_runtime import TorchRuntime
from mrc_cli.settings import Needs
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.training.trainer import Trainer
from tests.toys import create_gap_record, load_sample_words

TRAINABLE_MODELS = [name for name, model in MODELS.items() if model.settings]
# These shift every score of a softmax alike, and so have a gradient of zero.
_SOFTMAX_BIAS_SUFFIXES = ("output.bias", "outputs.bias", "out.bias", "key.bias")
FAST_SETTINGS = {
    **{"steps": 80, "score_every": 80, "batch_size": 8, "dropout": 0, "precision": "float32"},
    **{"learning_rate": 1e-2, "head_learning_rate": 1e-2, "frozen_share": 0, "window": 256},
    **{"negative_share": 0, "near_miss_share": 0, "width": 32, "parts_of_speech": True},
    "max_correction": 100,
}


def create_question_record(length, question_length=3, seed=0):
    """Create a record of random words, two of which are the answer."""
    random = Random(seed)
    words = random.sample(
        [w for w in load_sample_words() if w.isascii() and w.isalpha()], length + question_length
    )
    index = random.randrange(length)
    start = len(" ".join([*words[:index], ""]))
    return {
        "question": " ".join(words[length:]),
        "context": " ".join(words[:length]),
        "answers": [{"text": " ".join(words[index:length][:2]), "start": start}],
        "lang": "en",
    }


@pytest.fixture(scope="module", params=TRAINABLE_MODELS)
def reader(request, encoder, tmp_path_factory):
    """A finished run on seven examples, with the in-memory network that was trained."""
    model, directory = MODELS[request.param], tmp_path_factory.mktemp(request.param)
    uses_word_vectors = Needs.VECTORS in model.settings().needs
    create_record = (
        partial(create_gap_record, by_position=not uses_word_vectors)
        if model.task == ZERO_PRONOUN
        else create_question_record
    )
    records = [create_record(8 + seed, seed=seed) for seed in range(7)]
    (data := directory / "data.jsonl").write_bytes(b"".join(map(encode_json_line, records)))
    settings = {
        name: FAST_SETTINGS[name]
        for name in FAST_SETTINGS
        if name in model.settings.__struct_fields__
    }
    if not model.settings().needs:  # only distance features distinguish adjacent candidates
        settings |= {"steps": 800, "score_every": 800}
    plans, train = [], Trainer.train
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "train", lambda self: (plans.append(self._plan), train(self)))
        run = mrc_cli.train(
            request.param, data, dev=data, out=directory / "run", encoder=encoder, **settings
        )
    (plan,) = plans

    def build_window(*sizes, **options):
        featuriser = plan.featuriser
        if isinstance(featuriser, QuestionFeaturiser):  # not limited to the configured window
            sample = create_record(*sizes, **options)
            question_ids = featuriser.encode_question_ids(sample["question"])
            tokens = featuriser.encode_context(sample["context"])
            return featuriser.build_window(question_ids, tokens).inputs
        return next(featuriser.iter_record_windows(create_record(*sizes, **options))).inputs

    network = plan.train_step.network.eval()
    return SimpleNamespace(run=run, plan=plan, network=network, build_window=build_window)


def compute_margins(scores):
    """Compute every span's margin over no answer; start and end scores alone can be offset."""
    table = scores.start_scores[:, None] + scores.end_scores
    return (
        np.concatenate([table[np.triu_indices(len(table), 1)], scores.single_token_scores])
        - scores.null_score
    )


def compute_torch_margins(network, window):
    return compute_margins(TorchRuntime(network).submit(window).result())


@pytest.mark.parametrize("exact", [True, False])
def test_reader_overfits_six_examples(reader, exact):
    loaded = mrc_cli.Reader.load(reader.run.path, exact=exact)
    predictions = list(loaded.predict(reader.plan.splits.train, always_answer=True))
    assert len(predictions) == 6
    for record in predictions:
        assert {"text": record["prediction"]["text"], "start": record["prediction"]["start"]} in (
            record["answers"]
        )


def test_every_trainable_parameter_gets_a_gradient(reader):
    network, batch = (
        reader.network,
        collate_windows([reader.build_window(20, 4), reader.build_window(9, 7)]),
    )
    network.train()(batch, torch.tensor([3, -1]), torch.tensor([5, -1])).backward()
    network.eval()
    trainable = {name: w.grad for name, w in network.named_parameters() if w.requires_grad}
    assert [name for name, grad in trainable.items() if grad is None] == []
    zero_gradient_names = [name for name, grad in trainable.items() if not grad.any()]
    assert [n for n in zero_gradient_names if not n.endswith(_SOFTMAX_BIAS_SUFFIXES)] == []


def test_padding_does_not_change_scores_or_loss(reader):
    network, short, long = reader.network, reader.build_window(6, 3), reader.build_window(150, 11)
    with torch.no_grad():
        unpadded, padded = (
            network.score(collate_windows([short])),
            network.score(collate_windows([long, short])),
        )
        for expected, actual in zip(unpadded[:3], padded[:3], strict=True):
            torch.testing.assert_close(actual[1, :6], expected[0], atol=1e-4, rtol=1e-5)
        torch.testing.assert_close(
            padded.null_score[1], unpadded.null_score[0], atol=1e-4, rtol=1e-5
        )

        spans = torch.tensor([[7, 2], [9, 4]])
        separate_losses = [
            network(collate_windows([w]), *spans[:, [index]])
            for index, w in enumerate([long, short])
        ]
        batch_loss = network(collate_windows([long, short]), *spans)
    assert float(batch_loss) == pytest.approx(float(sum(separate_losses)) / 2, abs=1e-4, rel=1e-5)


@pytest.mark.parametrize("order", [1, -1])
def test_scores_do_not_depend_on_batch_order(reader, order):
    windows = [
        reader.build_window(5 + 7 * (seed % 4), 2 + seed % 3, seed=seed) for seed in range(12)
    ]
    runtime = TorchRuntime(reader.network, batch_tokens=150)
    for window, future in [(window, runtime.submit(window)) for window in windows[::order]]:
        expected = compute_torch_margins(reader.network, window)
        np.testing.assert_allclose(compute_margins(future.result()), expected, atol=2e-4)


def test_saved_run_scores_equal_those_of_the_trained_network(reader):
    loaded = RunLoader(reader.run).load()
    record = reader.plan.splits.held_out[0]
    saved, trained = (
        next(source.featuriser.iter_record_windows(record)) for source in (loaded, reader.plan)
    )
    np.testing.assert_allclose(
        compute_torch_margins(loaded.network, saved.inputs),
        compute_torch_margins(reader.network, trained.inputs),
        atol=1e-4,
    )


def test_the_export_agrees_with_torch_at_other_lengths(reader, tmp_path):
    assert export_network(
        RunLoader(reader.run).load(), tmp_path / "network.onnx", weight_limit=None
    )
    runtime = OnnxRuntime(tmp_path / "network.onnx")
    for window in (
        reader.build_window(1, 1),
        reader.build_window(3, 2),
        reader.build_window(190, 30),
    ):
        actual = compute_margins(runtime.submit(window).result())
        np.testing.assert_allclose(actual, compute_torch_margins(reader.network, window), atol=2e-3)
