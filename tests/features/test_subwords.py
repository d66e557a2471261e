import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.errors import RecordError
from tests.toys import create_byte_tokenizer, create_unigram_tokenizer, create_wordpiece_tokenizer

TOKENIZERS = [
    create_wordpiece_tokenizer("池的水温是 huế a"),
    create_unigram_tokenizer(["28", "°C", "▁Huế", "是"]),
    create_byte_tokenizer(),
]


def align_span_to_tokens(tokenizer, text, start, end):
    tokens = tokenizer.encode(text)
    first, last = tokens.find_token_range(start, end)
    return tokens.starts[first], tokens.ends[last]


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_span_offsets_are_preserved_when_normalisation_changes_lengths(tokenizer):
    assert align_span_to_tokens(tokenizer, "Ⅲ号池（代号ξψ）的水温是２８℃。", 13, 16) == (13, 16)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_decomposed_text_has_the_same_tokens_and_spans_include_marks(tokenizer):
    composed = "Hội chợ sách năm nay mở ở Huế"
    decomposed = unicodedata.normalize("NFD", composed)
    assert tokenizer.encode(decomposed).ids.tolist() == tokenizer.encode(composed).ids.tolist()
    assert align_span_to_tokens(tokenizer, decomposed, 36, 39) == (36, 41)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_special_token_strings_are_tokenized_as_text(tokenizer):
    assert tokenizer.suffix_ids[0] not in tokenizer.encode("a [SEP] a").ids


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_byte_order_mark_counts_in_offsets_but_is_in_no_span(tokenizer):
    assert align_span_to_tokens(tokenizer, "\ufeff水 a", 0, 2) == (1, 2)


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
def test_chunked_tokenization_equals_single_pass_tokenization(tokenizer):
    text = "a Huế, a. " * 4500
    tokens = tokenizer.encode(text)
    assert tokens.ids.tolist() == tokenizer.tokenizer.encode(text, add_special_tokens=False).ids
    assert tokens.ends.max() == len(text) - 1


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@given(text=st.text(st.sampled_from("ae 池℃Ⅲế\u0301\u0302\n\u200b\u2028😀ﬁ"), max_size=20))
def test_visible_tokens_are_ordered_and_exclude_surrounding_space(tokenizer, text):
    tokens = tokenizer.encode(text)
    starts, ends = (
        tokens.starts[tokens.visible_mask].tolist(),
        tokens.ends[tokens.visible_mask].tolist(),
    )
    assert (starts, ends) == (sorted(starts), sorted(ends))
    for start, end in zip(starts, ends, strict=True):
        assert 0 <= start < end <= len(text)
        assert text[start:end] == text[start:end].strip()


def test_lone_surrogate_raises_record_error():
    with pytest.raises(RecordError, match="offset 1"):
        create_byte_tokenizer().encode("a\ud800")
