import os
import subprocess
import sys
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.languages import fold_text, load_stop_words, segment_words, split_sentences, zh

EDGE_CASE_TEXT = st.text(
    "aeêĐưTP._ \n\t\u00a0\u0301\u0323\u200b\ufeff\u2028,5２水池。！é😀@/\x1c한\u212b"
)


def extract_segments(function, text, lang):
    return [text[start:end] for start, end in function(text, lang)]


def to_nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize(
    ("lang", "text", "expected"),
    [
        ("zh", "我们在 北京学习。", "我们|在|北京|学习|。"),
        ("zh", "Café的水温是２８℃", "Café|的|水温|是|２８|℃"),
        (
            "vi",
            "Sinh viên đọc sách ở thư viện tỉnh, gần",
            "Sinh viên|đọc|sách|ở|thư viện|tỉnh|,|gần",
        ),
        ("vi", "Sinh  viên mở tệp bai_tap", "Sinh  viên|mở|tệp|bai_tap"),
        ("en", "Ann's boat cost $1,200.50.", "Ann|'s|boat|cost|$|1,200.50|."),
        ("und", to_nfd("Où est l'été?"), to_nfd("Où|est|l|'|été|?")),
    ],
)
def test_word_offsets_index_original_text(lang, text, expected):
    assert extract_segments(segment_words, text, lang) == expected.split("|")


def test_nfd_vietnamese_segments_like_nfc():
    text = "Hội chợ sách năm nay mở ở Huế"
    assert extract_segments(segment_words, to_nfd(text), "vi") == [
        to_nfd(word) for word in extract_segments(segment_words, text, "vi")
    ]
    assert segment_words(to_nfd(text), "vi")[-1] == (36, 41)


@pytest.mark.parametrize("function", [segment_words, split_sentences])
@pytest.mark.parametrize("lang", ["zh", "vi", "en"])
@given(text=EDGE_CASE_TEXT | st.text())
def test_spans_are_ordered_and_omit_only_white_space(function, lang, text):
    spans = function(text, lang)
    assert all(start < end for start, end in spans)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    assert "".join("".join(extract_segments(function, text, lang)).split()) == "".join(text.split())


@pytest.mark.parametrize(("lang", "sentence"), [("zh", "今天没有消息。"), ("vi", "Trời nắng. ")])
def test_long_text_is_fully_segmented(lang, sentence):
    assert (
        extract_segments(segment_words, sentence * 900, lang)
        == extract_segments(segment_words, sentence, lang) * 900
    )


@pytest.mark.parametrize(
    ("lang", "expected"),
    [
        ("zh", ["他说：“走吧！”", "船开了。", "去哪?", "不知道"]),
        ("vi", ["Ông sống ở TP. Huế.", " Vé giá 1.500 đồng!", " Đi thôi."]),
        ("en", ["Dr. Lee met J. Cole at 3.30 p.m. today.", ' "Why?"', "\nnobody knows"]),
    ],
)
def test_sentence_splitting_handles_abbreviations_and_quotes(lang, expected):
    assert extract_segments(split_sentences, "".join(expected), lang) == [
        sentence.strip() for sentence in expected
    ]


def test_fold_text_preserves_tones():
    assert [fold_text(to_nfd(word)) for word in ("Dưa", "DỪA", " dứa")] == ["dưa", "dừa", "dứa"]


def test_stop_words_are_case_folded():
    assert {"tại sao", "của"} <= load_stop_words("vi")
    assert all(
        word == fold_text(word) for lang in ("zh", "vi", "en") for word in load_stop_words(lang)
    )
    assert not load_stop_words("fr")


@pytest.mark.parametrize("writable", [True, False])
def test_jieba_writes_nothing_to_stderr_or_temporary_directory(tmp_path, writable):
    cache_directory, temporary_directory = tmp_path / "cache", tmp_path / "shared"
    temporary_directory.mkdir()
    if not writable:
        cache_directory.touch()
    code = (
        "import sys, mrc_cli.languages as l; assert not {'jieba', 'pyvi'} & set(sys.modules);"
        r"print(l.segment_words('\u5317\u4eac', 'zh'))"
    )
    env = {**os.environ, "MRC_CACHE_DIR": str(cache_directory), "TMPDIR": str(temporary_directory)}
    process = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("[(0, 2)]\n", "")
    assert any(cache_directory.glob("mrc/jieba/dictionary-*")) == writable
    assert not list(temporary_directory.iterdir())


def test_corrupt_cached_dictionary_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path))
    zh._load_segmenter.__wrapped__()
    (dictionary_path,) = tmp_path.glob("mrc/jieba/dictionary-*[0-9]")
    dictionary_path.write_bytes(
        dictionary_path.read_bytes().replace("北京".encode(), "北亰".encode())
    )
    assert zh._load_segmenter.__wrapped__().lcut("我在北京", HMM=False) == ["我", "在", "北京"]
