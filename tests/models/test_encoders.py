"""The papers' encoder baselines, each as a tiny random configuration of its architecture."""

import pytest
import torch
import transformers

import mrc_cli
from mrc_cli.runtimes.model_loaders import RunLoader
from mrc_cli.runtimes.onnx_runtime import OnnxRuntime
from mrc_cli.runtimes.torch_runtime import TorchRuntime
from tests.toys import (
    create_byte_tokenizer,
    create_unigram_tokenizer,
    create_wordpiece_tokenizer,
    load_sample_words,
)

SIZES = {
    "hidden_size": 16,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
ROBERTA = {"type_vocab_size": 1, "pad_token_id": 0}
# mBERT and MacBERT are `bert`.
ARCHITECTURES = {
    "bert": (create_wordpiece_tokenizer, {}),
    "albert": (create_unigram_tokenizer, {"embedding_size": 8}),
    "electra": (create_wordpiece_tokenizer, {"embedding_size": 8}),
    "ernie": (create_wordpiece_tokenizer, {"use_task_id": True}),
    "roberta": (create_byte_tokenizer, ROBERTA),
    "xlm-roberta": (create_unigram_tokenizer, ROBERTA),
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_train_export_and_predict(architecture, tmp_path):
    build_tokenizer, fields = ARCHITECTURES[architecture]
    tokenizer_arguments = {
        create_wordpiece_tokenizer: [" ".join(load_sample_words())],
        create_unigram_tokenizer: [load_sample_words()],
    }
    tokenizer = build_tokenizer(*tokenizer_arguments.get(build_tokenizer, [])).tokenizer
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=tokenizer.get_vocab_size(),
        max_position_embeddings=130,
        **SIZES,
        **fields,
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path / "encoder")
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(
        tmp_path / "encoder"
    )

    run = mrc_cli.train("bert", "sample-zh", encoder=tmp_path / "encoder", steps=2)
    reader, record = mrc_cli.Reader.load(run.path), next(mrc_cli.load("sample-zh"))
    assert isinstance(reader._planner.router.engine.runtime, OnnxRuntime)
    loaded = RunLoader(run).load()
    window = next(loaded.featuriser.iter_record_windows(record)).inputs
    exported, expected = (
        runtime.submit(window).result()
        for runtime in (reader._planner.router.engine.runtime, TorchRuntime(loaded.network))
    )
    assert exported.single_token_scores == pytest.approx(expected.single_token_scores, abs=0.02)
    answer = reader.answer(record["question"], record["context"], always_answer=True)
    assert answer["text"] == record["context"][answer["start"] : answer["end"]] != ""
