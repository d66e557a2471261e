"""`zp-mlm`, and its scores as an input of `zp-memnet`."""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertForMaskedLM

import mrc_cli
from mrc_cli import runs
from mrc_cli.errors import MrcError
from mrc_cli.features.cloze_windows import ClozeFeaturiser
from mrc_cli.features.words import WordTokenizer
from mrc_cli.inference.gap_scoring import ScoredGapFeaturiser
from mrc_cli.inference.model_selection import open_engine
from mrc_cli.models.featurisers import load_settings
from mrc_cli.models.layers.words import WordVectors
from mrc_cli.models.network import collate_windows
from mrc_cli.models.settings import MemnetSettings
from mrc_cli.models.zero_pronoun import Memnet
from mrc_cli.records import encode_json_line
from mrc_cli.runtimes.model_loaders import LanguageModelLoader
from tests.toys import create_gap_record, create_wordpiece_tokenizer, save_checkpoint


@pytest.fixture(scope="module")
def language_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("language-model")
    # Large weights make every score depend on its context.
    save_checkpoint(directory, "BertForMaskedLM", initializer_range=0.3)
    return str(directory)


@pytest.fixture(scope="module")
def loaded(language_model):
    return LanguageModelLoader(language_model).load()


def build_inputs(featuriser, record):
    return next(featuriser.iter_record_windows(record)).inputs


def compute_scores(network, *windows):
    with torch.no_grad():
        return network.score(collate_windows(windows)).single_token_scores.numpy()


def test_score_equals_a_separate_pass_for_each_substitution(language_model, loaded):
    record = create_gap_record(3, suffix_length=3)
    text, gap = record["context"], record["gap"]
    model = BertForMaskedLM.from_pretrained(language_model, attn_implementation="eager").eval()
    get_id = loaded.featuriser.tokenizer.tokenizer.token_to_id

    def compute_log_probabilities(tokens, masked_indexes):
        # [CLS] prefix [SEP] attend to each other; the continuation attends to all but that [SEP].
        size = gap + 2
        targets = torch.tensor([*map(get_id, ["[CLS]", *text[:gap], "[SEP]", *tokens, "[SEP]"])])
        ids, indexes = targets.clone(), [size + index for index in masked_indexes]
        ids[indexes] = get_id("[MASK]")
        mask = torch.zeros(len(ids), len(ids))
        mask[:size, size:] = mask[size:, size - 1] = -torch.inf
        positions = torch.tensor([[*range(size), *range(size - 1, len(ids) - 1)]])
        logits = model(ids[None], attention_mask=mask[None, None], position_ids=positions).logits
        return logits[0].log_softmax(-1)[indexes, targets[indexes]].detach()

    window, expected = build_inputs(loaded.featuriser, record), []
    for candidate in text[:gap:2]:
        tokens = [candidate, *text[gap:]]
        expected.append(
            compute_log_probabilities(tokens, [0]).mean()
            + 0.5 * compute_log_probabilities(tokens, [1, 2, 3, 4]).sum()
        )
    actual = compute_scores(loaded.network, window)[0] - window["priors"]
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_padding_and_export_do_not_change_scores(language_model, loaded):
    short, long = (build_inputs(loaded.featuriser, create_gap_record(n)) for n in (2, 40))
    expected = compute_scores(loaded.network, short)[0]
    padded = compute_scores(loaded.network, long, short)[1, :2]
    engine = open_engine(LanguageModelLoader(language_model), exact=False)
    assert type(engine.runtime).__name__ == "OnnxRuntime"
    exported = engine.runtime.submit(short).result().single_token_scores
    np.testing.assert_allclose([padded, exported], [expected, expected], atol=1e-3)


@given(st.text("甲乙丙丁， \u200b", min_size=1, max_size=400), st.data())
def test_window_length_is_bounded_for_any_candidates(text, data):
    offsets = st.integers(0, len(text))
    pairs = data.draw(st.lists(st.tuples(offsets, offsets), max_size=40))
    spans = sorted({(0, 1), *((start, end) for start, end in pairs if start < end)})
    featuriser = ClozeFeaturiser(create_wordpiece_tokenizer("甲乙丙丁，"))
    inputs = featuriser.build_inputs(text, data.draw(offsets), spans)
    assert len(inputs["ids"]) <= 512
    assert inputs["positions"].max() < 128
    assert set(inputs["ids"][inputs["masked_positions"]]) == {4}
    assert len(inputs["priors"]) == len(spans)


def test_repeated_phrase_resolves_to_its_nearest_mention(loaded):
    record = {"context": "人，人，来", "gap": 4}
    candidates = [{"start": 0, "end": 1}, {"start": 2, "end": 3}]
    window = build_inputs(loaded.featuriser, record | {"candidates": candidates})
    assert compute_scores(loaded.network, window).argmax() == 1


def test_checkpoint_without_the_head_is_rejected(tmp_path):
    save_checkpoint(tmp_path / "reader")
    with pytest.raises(MrcError, match="has no masked-language head"):
        LanguageModelLoader(str(tmp_path / "reader")).load()


def test_default_without_a_run_is_zp_mlm_and_a_warm_start_needs_no_torch(language_model):
    open_engine(LanguageModelLoader(language_model), exact=False)
    script = f"""
import sys, mrc_cli
from mrc_cli.models import MODELS
object.__setattr__(MODELS["zp-mlm"], "checkpoint", {language_model!r})
(record,) = mrc_cli.Reader.load().predict([{{"context": "老师来了，<ZP>很高兴。"}}])
print(record["prediction"]["model"], record["prediction"]["start"], "torch" in sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout.split() == ["zp-mlm", "0", "False"], process.stderr


def test_failed_download_names_a_reader_that_needs_none(mrc):
    result = mrc("predict", "--model", "zp-mlm", "--context", "老师来了，<ZP>很高兴。")
    assert (result.status, "--model zp-first" in result.stderr) == (1, True)


def test_memnet_starts_from_the_language_scores_and_its_correction_is_bounded(language_model):
    featuriser = ScoredGapFeaturiser(WordTokenizer(None, ["zh"]), language_model)
    window = build_inputs(featuriser, create_gap_record(5))
    assert np.exp(window["language_scores"]).sum() == pytest.approx(1, abs=1e-3)
    settings = MemnetSettings(language_model=language_model, max_correction=0.5)
    network = Memnet(WordVectors(torch.randn(2, 8), False), settings).eval()

    def measure_correction_range():
        return np.ptp(compute_scores(network, window)[0] - window["language_scores"])

    assert measure_correction_range() == pytest.approx(0, abs=1e-5)
    torch.nn.init.normal_(network.output.output.weight, std=100)
    assert 0.5 < measure_correction_range() <= 1 + 1e-4


def test_training_stores_the_language_model_and_a_run_without_the_setting_opens(language_model):
    records = [create_gap_record(4, seed=seed) for seed in range(8)]
    Path("gaps.jsonl").write_bytes(b"".join(map(encode_json_line, records)))
    run = mrc_cli.train("zp-memnet", "gaps.jsonl", encoder=language_model, steps=2, width=8)
    assert load_settings(run.manifest).language_model == language_model

    def predict_confidences():
        predictions = mrc_cli.Reader.load(run.path).predict(records)
        return [record["prediction"]["confidence"] for record in predictions]

    with_language_model, path = predict_confidences(), run.path / runs.MANIFEST_FILE
    fields = msgspec.to_builtins(run.manifest)
    del fields["settings"]["language_model"], fields["settings"]["max_correction"]
    path.write_text(json.dumps(fields))
    assert predict_confidences() != with_language_model
