import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.features.words import FOLDED, ROWS, SubwordAndWordTokenizer, Vocabulary, WordTokenizer
from tests.toys import create_byte_tokenizer, create_wordpiece_tokenizer


def test_match_flags_and_term_frequency():
    tokenizer = WordTokenizer(None, ["en"])
    question, context = (
        tokenizer.encode(text).ids for text in ("Mills turn", "mills turn mill turn")
    )
    inputs = tokenizer.build_inputs(question, context)
    assert inputs["matches"][inputs["context_positions"]].tolist() == [
        [0, 1, 1, 0.25],
        [1, 1, 1, 0.5],
        [0, 0, 1, 0.25],
        [1, 1, 1, 0.5],
    ]


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_vietnamese_words_keep_their_tones_and_offsets(form):
    tokenizer = WordTokenizer(Vocabulary.from_words(["dưa", "dừa", "dứa", "thư_viện"]), ["vi"])
    text = unicodedata.normalize(form, "dưa, dừa, dứa ở Thư viện")
    tokens = tokenizer.encode(text)
    assert tokens.ids[:, ROWS][:, 0].tolist() == [1, 0, 2, 0, 3, 0, 4]
    assert text[tokens.starts[-1] : tokens.ends[-1]] == unicodedata.normalize(form, "Thư viện")


def test_unseen_word_has_the_rows_of_its_subwords():
    tokenizer = create_wordpiece_tokenizer("苹 果").tokenizer
    assert Vocabulary(tokenizer).get_embedding_rows("果苹") == [
        1 + tokenizer.token_to_id(character) for character in "果苹"
    ]


@given(st.text("ab .,\u200b\n中", max_size=20))
def test_visible_subwords_have_the_columns_of_their_word(text):
    word_tokenizer = WordTokenizer(None, ["en"])
    subwords, words = (
        SubwordAndWordTokenizer(create_byte_tokenizer(), word_tokenizer).encode(text),
        word_tokenizer.encode(text),
    )
    for index in np.flatnonzero(subwords.visible_mask):
        (word_index,) = np.flatnonzero(
            (words.starts <= subwords.starts[index]) & (subwords.starts[index] < words.ends)
        )
        assert subwords.ids[index, 1 + FOLDED] == words.ids[word_index, FOLDED]


@pytest.mark.parametrize(
    ("text", "expected_words"),
    [("研究 生活 规律", ["研究", "生活", "规律"]), ("北 京 天 气", ["北 京", "天 气"])],
)
def test_spaces_separate_chinese_words_unless_text_is_letter_spaced(text, expected_words):
    tokens = WordTokenizer(None, ["zh"]).encode(text)
    spans = zip(tokens.starts, tokens.ends, strict=True)
    assert [text[start:end] for start, end in spans] == expected_words
