import unicodedata

from mrc_cli.languages.terms import extract_terms


def test_english_terms_are_stemmed():
    assert (
        extract_terms("Who PAINTED the bridges?")
        == extract_terms("painting a bridge")
        == ["paint", "bridg"]
    )


def test_chinese_terms_are_character_unigrams_and_bigrams():
    assert sorted(extract_terms("石桥，ＧＰＳ高")) == sorted(["石", "桥", "石桥", "gps", "高"])


def test_vietnamese_terms_preserve_tones_and_include_bigrams():
    assert extract_terms(unicodedata.normalize("NFD", "Quả dừa")) == ["quả", "dừa", "quả dừa"]
    assert not set(extract_terms("dưa")) & set(extract_terms("dừa dứa"))
