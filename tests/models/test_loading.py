import json
import os
import shutil

import pytest
import torch
import transformers

from mrc_cli import MrcError, Reader
from mrc_cli.models.loading import load_checkpoint
from tests.toys import save_checkpoint


def edit_json(path, **fields):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields))


def test_pytorch_bin_checkpoint_loads_with_its_answer_head(tmp_path):
    model = save_checkpoint(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    edit_json(tmp_path / "config.json", architectures=["BertForMaskedLM"])
    encoder, _ = load_checkpoint(tmp_path, "old")
    assert encoder.config.has_answer_head
    assert torch.equal(encoder.model.qa_outputs.weight, model.qa_outputs.weight)


def test_a_pickle_in_the_weights_is_not_executed(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save_checkpoint(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save({"weights": Payload()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(MrcError, match="cannot be loaded"):
        load_checkpoint(tmp_path, "old")
    assert not (tmp_path / "ran").exists()


def test_predict_rejects_an_encoder_with_no_answer_head(encoder):
    with pytest.raises(MrcError, match="no trained answer head"):
        Reader.load(encoder)


def test_a_tokenizer_without_offsets_is_rejected(encoder, tmp_path):
    directory = shutil.copytree(encoder, tmp_path / "phobert")
    (directory / "vocab.txt").write_text("a 1\nb 1\n")
    (directory / "bpe.codes").write_text("a b 1\n")
    edit_json(directory / "tokenizer_config.json", tokenizer_class="PhobertTokenizer")
    with pytest.raises(MrcError, match="gives no character offsets"):
        load_checkpoint(directory, "phobert")


def test_a_checkpoint_with_code_or_with_no_tokenizer_is_rejected(encoder, tmp_path):
    directory = shutil.copytree(encoder, tmp_path / "copy")
    (directory / "vocab.txt").unlink()
    with pytest.raises(MrcError, match="tokenizer"):
        load_checkpoint(directory, "copy")
    edit_json(directory / "config.json", auto_map={"AutoModel": "custom.Model"})
    with pytest.raises(MrcError, match="requires custom code"):
        load_checkpoint(directory, "copy")


def test_roberta_has_two_positions_fewer_than_its_table(encoder, tmp_path):
    config = transformers.RobertaConfig(
        vocab_size=2000,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=66,
    )
    transformers.RobertaForQuestionAnswering(config).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(encoder).save_pretrained(tmp_path)
    assert load_checkpoint(tmp_path, "roberta")[0].max_positions == 64
    prediction = Reader.load(tmp_path).answer("mill " * 90, "tide " * 300, always_answer=True)
    assert prediction["text"].startswith("tide")


def test_capitals_are_folded_for_a_vocabulary_that_has_none(encoder, tmp_path):
    directory = shutil.copytree(encoder, tmp_path / "cased")
    edit_json(directory / "tokenizer_config.json", do_lower_case=False)
    _, tokenizer = load_checkpoint(directory, "cased")
    assert tokenizer.encode("Mill").ids.tolist() == [tokenizer.tokenizer.token_to_id("mill")]
