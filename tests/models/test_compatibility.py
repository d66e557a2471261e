"""A checkpoint gives the logits of transformers, or is rejected."""

import pytest
import torch
import transformers

from mrc_cli import MrcError
from mrc_cli.models.network import collate_windows
from mrc_cli.runtimes.model_loaders import resolve_model

QUESTION, CONTEXT = "who rang the bell?", "the cook rang the bell. ann left."
WORDS = ["who", "rang", "the", "bell", "cook", "ann", "left", "a", "?", ".", ","]
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "[QUESTION]"]
VOCABULARY = {token: index for index, token in enumerate([*SPECIAL_TOKENS, *WORDS])}
SIZES = {
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "intermediate_size": 8,
}


def save_checkpoint(architecture, tokenizer, **fields):
    config = transformers.AutoConfig.for_model(
        architecture, vocab_size=len(tokenizer), initializer_range=0.5, **fields
    )
    transformers.set_seed(0)
    model = transformers.AutoModelForQuestionAnswering.from_config(config).eval()
    model.save_pretrained("checkpoint")
    tokenizer.save_pretrained("checkpoint")
    return model


def assert_logits_match_transformers(model):
    inputs = transformers.AutoTokenizer.from_pretrained("checkpoint")(
        QUESTION, CONTEXT, return_tensors="pt", return_token_type_ids=True
    )
    output = model(**inputs)
    expected = (output.start_logits + output.end_logits)[0]
    loaded = resolve_model("checkpoint").load()
    window = next(
        loaded.featuriser.iter_record_windows({"question": QUESTION, "context": CONTEXT})
    ).inputs
    scores = loaded.network.score(collate_windows([window]))
    torch.testing.assert_close(scores.single_token_scores[0], expected[window["context_positions"]])
    torch.testing.assert_close(scores.null_score[0], expected[0])


@pytest.mark.parametrize(
    ("architecture", "tokenizer_class", "fields"),
    [
        ("bert", "BertTokenizer", {}),
        ("electra", "BertTokenizer", {"embedding_size": 4}),
        ("albert", "BertTokenizer", {"embedding_size": 4}),
        ("deberta-v2", "BertTokenizer", {}),
        ("distilbert", "DistilBertTokenizer", {"hidden_dim": 8}),
        # As for ALBERT's own tokenizer, segment ids are returned only on request.
        ("albert", "DistilBertTokenizer", {"embedding_size": 4}),
    ],
)
def test_logits_equal_those_of_transformers(architecture, tokenizer_class, fields):
    tokenizer = getattr(transformers, tokenizer_class)(vocab=VOCABULARY)
    assert_logits_match_transformers(save_checkpoint(architecture, tokenizer, **SIZES, **fields))


def test_a_template_that_contains_ordinary_text_matches_or_is_rejected():
    tokenizer = transformers.SplinterTokenizer(vocab=VOCABULARY)
    model = save_checkpoint("splinter", tokenizer, question_token_id=5, **SIZES)
    try:
        assert_logits_match_transformers(model)
    except MrcError as error:
        assert "its tokenizer produces" in str(error)


def test_a_classification_token_at_the_end_is_rejected():
    subwords = ["<unk>", "<s>", "</s>", "<cls>", "<sep>", "<pad>", "<mask>", "▁", *WORDS]
    tokenizer = transformers.XLNetTokenizer(vocab=[(subword, -1.0) for subword in subwords])
    save_checkpoint("xlnet", tokenizer, d_model=8, n_layer=1, n_head=1, d_inner=8)
    with pytest.raises(MrcError, match=r"'xlnet'.*classification token is at index"):
        resolve_model("checkpoint").load()


def test_a_third_segment_id_is_rejected():
    tokenizer = transformers.FunnelTokenizer(
        vocab=VOCABULARY, cls_token="[CLS]", sep_token="[SEP]", unk_token="[UNK]"
    )
    save_checkpoint("funnel", tokenizer, block_sizes=[1, 1], d_model=8, n_head=1, d_inner=8)
    with pytest.raises(MrcError, match=r"logits differ.*'token_type_ids': \[2, 0"):
        resolve_model("checkpoint").load()
