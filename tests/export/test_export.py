import shutil

import numpy as np
import onnx
import pytest
import transformers
from onnx import TensorProto, helper, numpy_helper
from tokenizers.processors import RobertaProcessing

import mrc_cli
from mrc_cli import Reader
from mrc_cli.cache import get_cache_directory
from mrc_cli.export import cache
from mrc_cli.export.quantisation import quantise_graph
from mrc_cli.inference.model_selection import open_named_engine
from mrc_cli.models.bert import Bert
from mrc_cli.models.network import collate_windows
from mrc_cli.runtimes.model_loaders import resolve_model
from mrc_cli.runtimes.onnx_runtime import OnnxRuntime, open_session
from tests.toys import create_random_window, save_checkpoint

QUESTION_AND_CONTEXT = (
    "What drives the wheel?",
    "The trapped water drives the wheel for about five hours.",
)


@pytest.fixture
def list_exports(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))
    return lambda: sorted(
        path.parent for path in get_cache_directory("exports").glob("*/*/export.json")
    )


def quantise_matmul(path, weights, samples, limit=127):
    shape = [1, None, 256]
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, shape)],
        [numpy_helper.from_array(weights, "w")],
    )
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path
    )
    return quantise_graph(path, [{"x": sample} for sample in samples], limit)


def test_smoothing_preserves_accuracy_with_an_outlier_channel(tmp_path):
    random = np.random.default_rng(0)
    weights = random.normal(size=(256, 256)).astype("f")
    *samples, held_out = values = random.normal(size=(4, 40, 256)).astype("f")
    values[..., 7] *= 100
    weights[7] /= 100
    model = quantise_matmul(tmp_path / "m.onnx", weights, samples, limit=63)
    (integers,) = [numpy_helper.to_array(t) for t in model.graph.initializer if len(t.dims) == 2]
    assert (integers.dtype, np.abs(integers).max()) == (np.int8, 63)
    (actual,) = open_session(model.SerializeToString()).run(None, {"x": held_out[None]})
    # Without smoothing, the input's quantisation step is about 2, and the error is over 50%.
    assert np.linalg.norm(actual[0] - held_out @ weights) < 0.1 * np.linalg.norm(held_out @ weights)


def test_layer_with_large_quantisation_error_stays_float(tmp_path):
    random = np.random.default_rng(0)
    weights = random.normal(size=(256, 256)).astype("f")
    samples = random.normal(size=(3, 40, 256)).astype("f")
    samples[..., 7] *= 1e5
    weights[7] = 0
    model = quantise_matmul(tmp_path / "m.onnx", weights, samples)
    assert [node.op_type for node in model.graph.node] == ["MatMul"]


def test_int8_scores_approximate_float_scores(checkpoint):
    window = create_random_window(9, 150)
    quantised, exact = (
        cache.open_exported_engine(resolve_model(checkpoint), exact).runtime.submit(window).result()
        for exact in (False, True)
    )
    max_error = np.abs(quantised.single_token_scores - exact.single_token_scores).max()
    assert 0 < max_error < 0.1 * exact.single_token_scores.std()


def test_predictions_are_independent_of_other_records(checkpoint):
    reader, records = Reader.load(checkpoint), list(mrc_cli.load("sample-en"))
    expected = list(reader.predict(records, top_k=3))
    assert list(reader.predict(records[::-1], top_k=3)) == expected[::-1]
    assert [next(reader.predict([record], top_k=3)) for record in records] == expected


def test_exports_are_keyed_by_int8_weight_limit(checkpoint, list_exports, monkeypatch):
    for limit in (127, 63):
        monkeypatch.setattr(cache, "detect_int8_weight_limit", lambda limit=limit: limit)
        Reader.load(checkpoint)
    max_weights = {}
    for directory in list_exports():
        tensors = map(
            numpy_helper.to_array, onnx.load(directory / "network.onnx").graph.initializer
        )
        matrices = [t for t in tensors if t.dtype == np.int8 and t.shape == (256, 256)]
        max_weights[directory.name[-4:]] = np.abs(matrices).max()
    assert max_weights == {"int7": 63, "int8": 127}


def test_changed_weights_replace_the_export(tmp_path, list_exports):
    model = save_checkpoint(tmp_path / "model")
    before = Reader.load(tmp_path / "model").answer(*QUESTION_AND_CONTEXT, always_answer=True)
    model.qa_outputs.weight.data *= -1
    model.save_pretrained(tmp_path / "model")
    assert (
        Reader.load(tmp_path / "model").answer(*QUESTION_AND_CONTEXT, always_answer=True) != before
    )
    assert len(list_exports()) == 1


def test_corrupt_export_is_rebuilt(checkpoint, list_exports):
    before = Reader.load(checkpoint).answer(*QUESTION_AND_CONTEXT, top_k=3)
    (directory,) = list_exports()
    (directory / "weights.data").write_bytes(b"truncated")
    assert Reader.load(checkpoint).answer(*QUESTION_AND_CONTEXT, top_k=3) == before


def test_moved_run_predicts_identically_without_its_encoder(run, tmp_path):
    moved = shutil.copytree(run.path, tmp_path / "moved")
    manifest = moved / "run.json"
    manifest.write_text(manifest.read_text().replace(run.manifest.settings["encoder"], "gone"))
    question_and_context = ("灯塔有多高？", "灯塔高二十八米。")
    original, relocated = (
        Reader.load(path, exact=True).answer(*question_and_context, top_k=3)
        for path in (run.path, moved)
    )
    assert relocated == original | {"model": str(moved)}


def test_export_of_deleted_directory_is_pruned(tmp_path, list_exports):
    for name in ("first", "second"):
        save_checkpoint(tmp_path / name)
        Reader.load(tmp_path / name)
        shutil.rmtree(tmp_path / name)
    assert len(list_exports()) == 1


@pytest.mark.parametrize(
    ("model_type", "sizes"),
    [
        ("distilbert", {"hidden_dim": 8}),
        ("electra", {"embedding_size": 4}),
        ("xlm-roberta", {}),
        ("longformer", {"attention_window": 16, "sep_token_id": 3}),
    ],
)
def test_other_architectures_export_or_fall_back_to_torch(encoder, model_type, sizes):
    config = transformers.AutoConfig.for_model(
        model_type,
        vocab_size=2000,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        initializer_range=0.5,
        **sizes,
    )
    transformers.set_seed(0)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(model_type)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder)
    if model_type == "longformer":  # it requires RoBERTa's three separators
        tokenizer.backend_tokenizer.post_processor = RobertaProcessing(("[SEP]", 3), ("[CLS]", 2))
    transformers.TokenizersBackend(tokenizer_object=tokenizer.backend_tokenizer).save_pretrained(
        model_type
    )
    engine = open_named_engine(model_type, exact=True)
    assert model_type == "longformer" or isinstance(engine.runtime, OnnxRuntime)
    assert_scores_match_torch(engine, model_type)


def test_length_dependent_network_falls_back_to_torch(monkeypatch, tmp_path):
    score = Bert.score

    def score_by_length(self, batch):
        scores = score(self, batch)
        if batch["ids"].size(1) > 20:
            return scores
        return scores._replace(single_token_scores=scores.single_token_scores + 1)

    monkeypatch.setattr(Bert, "score", score_by_length)
    save_checkpoint(tmp_path / "branching-model")
    assert_scores_match_torch(open_named_engine("branching-model", exact=True), "branching-model")


def assert_scores_match_torch(engine, model):
    network, featuriser = resolve_model(model).load().network, engine.featuriser
    question = featuriser.encode_question_ids("What drives it?")
    text = featuriser.encode_context("the mill " * 200)
    for length in (*range(1, 20), 100, 240):
        window = featuriser.build_window(question, text[:length]).inputs
        expected = network.score(collate_windows([window])).single_token_scores[0].detach().numpy()
        actual = engine.runtime.submit(window).result().single_token_scores
        assert actual == pytest.approx(expected, abs=1e-3)
