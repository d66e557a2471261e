"""ChineseBERT, on a tiny random checkpoint with the published file layout and tensor names."""

import json
import shutil
import string
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from pypinyin import Style, pinyin
from safetensors.torch import load_file

import mrc_cli
from mrc_cli import runs
from mrc_cli.errors import MrcError
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig
from mrc_cli.models import hub
from mrc_cli.models.loading import load_checkpoint
from mrc_cli.models.network import collate_windows
from mrc_cli.runtimes.model_loaders import RunLoader
from mrc_cli.runtimes.onnx_runtime import OnnxRuntime
from mrc_cli.runtimes.torch_runtime import TorchRuntime
from mrc_cli.training import job
from mrc_cli.training.train_step import TrainStep
from tests.toys import SPECIAL_TOKENS, load_sample_words

LETTERS = "012345" + string.ascii_lowercase
WIDTH = 16
VOCABULARY_SIZE = 2100  # large enough for the word and glyph tables to be quantised
SHORT_RUN = {"steps": 2, "score_every": 1, "batch_size": 2, "train_size": 8}


def encode_letters(syllable):
    return [LETTERS.index(letter) for letter in syllable.ljust(8, "0")]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("chinese-bert")
    vocabulary = [*SPECIAL_TOKENS, *sorted({*load_sample_words(), *"银行走的绿a", "atm"})]
    (directory / "vocab.txt").write_text("\n".join(vocabulary) + "\n", encoding="utf-8")
    fields = {
        "architectures": ["GlyceBertForMaskedLM"],
        "vocab_size": VOCABULARY_SIZE,
        "hidden_size": WIDTH,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 32,
        "max_position_embeddings": 128,
    }
    (directory / "config.json").write_text(json.dumps(fields | {"model_type": "bert"}))
    torch.manual_seed(0)
    tensors = transformers.BertForMaskedLM(transformers.BertConfig(**fields)).state_dict()
    embedding_tensors = {
        "position_ids": torch.arange(128)[None],
        "word_embeddings.weight": torch.randn(VOCABULARY_SIZE, WIDTH),
        "pinyin_embeddings.embedding.weight": torch.randn(32, 128),
        "pinyin_embeddings.conv.weight": torch.randn(WIDTH, 128, 2) / 16,
        "pinyin_embeddings.conv.bias": torch.randn(WIDTH),
        "glyph_embeddings.embedding.weight": torch.rand(VOCABULARY_SIZE, 1728),
        "glyph_map.weight": torch.randn(WIDTH, 1728) / 24,
        "glyph_map.bias": torch.randn(WIDTH),
        "map_fc.weight": torch.randn(WIDTH, 3 * WIDTH) / 100,
        "map_fc.bias": torch.randn(WIDTH) / 100,
    }
    tensors |= {f"bert.embeddings.{name}": tensor for name, tensor in embedding_tensors.items()}
    torch.save(tensors, directory / "pytorch_model.bin")
    (directory / "config").mkdir()
    tables = {
        "pinyin_map": {
            "idx2char": list(LETTERS),
            "char2idx": {letter: index for index, letter in enumerate(LETTERS)},
        },
        "pinyin2tensor": {"de": encode_letters("de5"), "yin2": encode_letters("yin2")},
    }
    for name, table in tables.items():
        (directory / "config" / f"{name}.json").write_text(json.dumps(table))
    (directory / "config" / "STFANGSO.TTF24.npy").write_text("fails if it is loaded")
    return directory


@pytest.fixture(scope="module")
def components(directory):
    return load_checkpoint(directory, "tiny")


@pytest.fixture(scope="module")
def featuriser(components):
    return QuestionFeaturiser(components[1], WindowConfig(128, 16, 32, None))


@pytest.fixture(scope="module")
def trained_run(directory, tmp_path_factory):
    """A run of `bert` whose encoder directory has been deleted."""
    root = tmp_path_factory.mktemp("standalone")
    encoder = shutil.copytree(directory, root / "encoder")
    run = mrc_cli.train("bert", "sample-zh", encoder=encoder, out=root / "run", **SHORT_RUN)
    shutil.rmtree(encoder)
    return run


def test_pinyin_follows_the_phrase_and_the_syllable_table(featuriser):
    window = featuriser.build_sample_window("行走", "银行的ATM，绿").inputs
    syllables = ["", "xing2", "zou3", "", "yin2", "hang2", "de5", "", "", "lv4", ""]
    assert window["pinyin"].tolist() == list(map(encode_letters, syllables))
    tokens = map(featuriser.tokenizer.tokenizer.id_to_token, window["ids"])
    assert " ".join(tokens) == "[CLS] 行 走 [SEP] 银 行 的 atm ， 绿 [SEP]"


@given(st.text("银行走长大重庆绿嗯〇兙㐂𠀀한\ue815😀 a1，", max_size=20))
def test_each_token_has_the_first_reading_at_its_offset(components, text):
    tokenizer = components[1]
    readings = pinyin(text, Style.TONE3, heteronym=True, errors=lambda run: [["?"] for _ in run])
    tokens = tokenizer.tokenize(text)
    window = tokenizer.build_inputs(tokens.ids[:0], tokens.ids)
    syllables = [
        readings[start][0] if end - start == 1 else ""
        for start, end in zip(tokens.starts, tokens.ends, strict=True)
    ]
    expected = [encode_letters(name if set(name) <= set(LETTERS) else "") for name in syllables]
    assert window["pinyin"][window["context_positions"]].tolist() == expected
    assert tokenizer.tokenize_ids([text])[0].tolist() == tokens.ids.tolist()
    assert tokenizer.encode_batch([text])[0].ids.tolist() == tokenizer.encode(text).ids.tolist()


@torch.no_grad()
def test_states_equal_a_plain_bert_on_numpy_fused_embeddings(directory, components, featuriser):
    window = featuriser.build_sample_window("行走", "银行的ATM").inputs
    tensors = torch.load(directory / "pytorch_model.bin", weights_only=True)
    weights = {name.removeprefix("bert.embeddings."): t.numpy() for name, t in tensors.items()}
    kernel, fused = weights["pinyin_embeddings.conv.weight"], []
    syllables = ["", "xing2", "zou3", "", "yin2", "hang2", "de5", "", ""]
    for token_id, syllable in zip(window["ids"], syllables, strict=True):
        letters = weights["pinyin_embeddings.embedding.weight"][encode_letters(syllable)]
        bigrams = letters[:-1] @ kernel[:, :, 0].T + letters[1:] @ kernel[:, :, 1].T
        bitmap = weights["glyph_embeddings.embedding.weight"][token_id]
        parts = [
            weights["word_embeddings.weight"][token_id],
            bigrams.max(0) + weights["pinyin_embeddings.conv.bias"],
            weights["glyph_map.weight"] @ bitmap + weights["glyph_map.bias"],
        ]
        fused.append(weights["map_fc.weight"] @ np.concatenate(parts) + weights["map_fc.bias"])
    expected = transformers.BertModel.from_pretrained(directory)(
        inputs_embeds=torch.from_numpy(np.stack(fused))[None],
        token_type_ids=torch.tensor([[0] * 4 + [1] * 5]),
    ).last_hidden_state[0]

    longer_window = featuriser.build_sample_window("绿", "银行" * 9).inputs
    states = components[0](collate_windows([window, longer_window])).states
    torch.testing.assert_close(states[0, :9], expected, rtol=0, atol=1e-4)


def test_standalone_run_exports_and_predicts_without_torch(trained_run):
    assert {path.suffix for path in trained_run.path.glob("[!.]*")} == {
        *(".json", ".jsonl", ".safetensors")
    }
    assert runs.PINYIN_FILE in trained_run.manifest.checksums
    engine = mrc_cli.Reader.load(trained_run.path)._planner.router.engine
    assert isinstance(engine.runtime, OnnxRuntime)
    window = engine.featuriser.build_sample_window("行走", "银行的绿").inputs
    torch_runtime = TorchRuntime(RunLoader(trained_run).load().network)
    exported, expected, without_pinyin = (
        runtime.submit(inputs).result().single_token_scores
        for runtime, inputs in [
            (engine.runtime, window),
            (torch_runtime, window),
            (engine.runtime, window | {"pinyin": 0 * window["pinyin"]}),
        ]
    )
    assert exported == pytest.approx(expected, abs=0.005)
    assert without_pinyin != pytest.approx(expected, abs=0.02)

    program = (
        "import sys, mrc_cli; reader = mrc_cli.Reader.load(sys.argv[1]);"
        "assert reader.answer('去哪里？', '去银行', always_answer=True)['text'];"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, trained_run.path], check=True)


def test_at_crf_resumes_to_identical_weights(directory, monkeypatch):
    options = {"encoder": directory, "width": 16, "frozen_share": 0, **SHORT_RUN}
    uninterrupted_run = mrc_cli.train("at-crf", "sample-zh", out="uninterrupted", **options)
    original_step = TrainStep.step

    def interrupt_last_step(train_step, batch, step, *arguments):
        if step == 1:
            raise KeyboardInterrupt
        return original_step(train_step, batch, step, *arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(TrainStep, "step", interrupt_last_step)
        mrc_cli.train("at-crf", "sample-zh", out="interrupted", **options)
    assert Path("interrupted", runs.CHECKPOINT_FILE).is_file()
    actual, expected = (
        load_file(run.path / runs.CHECKPOINT_FILE)
        for run in (job.resume_run("interrupted"), uninterrupted_run)
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_run_is_a_teacher_and_the_source_of_its_student(trained_run):
    student = mrc_cli.train("bert", "sample-zh", teacher=trained_run.path, **SHORT_RUN)
    encoder = RunLoader(student).load().network.encoder
    assert (encoder.has_pinyin, encoder.layer_count) == (True, 1)


def test_run_without_its_pinyin_table_is_rejected(trained_run):
    path = shutil.copytree(trained_run.path, Path("copy"))
    (path / runs.PINYIN_FILE).unlink()
    with pytest.raises(MrcError, match=r"has no pinyin\.json"):
        mrc_cli.Reader.load(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("pinyin_map.json", None, "ChineseBERT's weights but no config/pinyin_map.json"),
        ("pinyin2tensor.json", None, "pinyin2tensor.json is missing"),
        ("pinyin_map.json", '{"char2idx": {"a": 32}}', "pinyin_map.json is damaged"),
        ("pinyin2tensor.json", '{"de": [9, 10]}', "pinyin2tensor.json is damaged"),
    ],
)
def test_missing_or_damaged_table_is_rejected(directory, name, content, message):
    path = shutil.copytree(directory, Path("copy")) / "config" / name
    path.unlink()
    if content:
        path.write_text(content)
    with pytest.raises(MrcError, match=message):
        load_checkpoint(Path("copy"), "copy")


def test_download_selects_the_pinyin_tables_and_no_fonts_or_code():
    required = ["config.json", "vocab.txt", "config/pinyin_map.json", "config/pinyin2tensor.json"]
    required.append("pytorch_model.bin")
    unused = ["config/STFANGSO.TTF24.npy", "config/id2pinyin.json", "modeling.py"]
    assert hub._select_required_files(unused + required) == required
