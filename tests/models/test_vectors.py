import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mrc_cli
from mrc_cli import MrcError
from mrc_cli.features.words import Vocabulary, make_vector_key
from mrc_cli.models import vectors
from mrc_cli.models.vectors import read_vectors

GLOVE = "The 1 2\nthe 9 9\n. . . 7 7\nunused 3 3\nthư 0 2\nviện 4 0\nsinh_viên 5 6\n"


def parse_vectors(tmp_path, data, name="vectors.txt"):
    (path := tmp_path / name).write_bytes(data)
    word_vectors = read_vectors(path, ["the", ".", "thư_viện", "sinh_viên", "absent"])
    return {word: vector.tolist() for word, vector in word_vectors.items()}


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("glove.txt", GLOVE.encode()),
        ("fasttext.vec", ("7 2\n" + GLOVE.replace("\n", " \n")).encode()),
        ("windows.txt", ("\ufeff" + GLOVE.replace("\n", "\r\n") + "\r\n").encode()),
        ("mac.txt", GLOVE.replace("\n", "\r").encode()),
        ("tabs.txt", GLOVE.replace(" ", "\t").encode()),
        ("fasttext.vec.gz", gzip.compress(GLOVE.encode(), mtime=0)),
    ],
)
def test_requested_words_and_their_syllables_are_loaded(tmp_path, name, data, monkeypatch):
    monkeypatch.setattr(vectors, "_FREQUENT_WORD_COUNT", 1)
    expected = {"the": [1, 2], "thư": [0, 2], "viện": [4, 0], "sinh_viên": [5, 6]}
    assert parse_vectors(tmp_path, data, name) == expected


@given(
    separator=st.sampled_from([" ", "\t", "\r", "\r\r", "\v", "\x1c", "\x85", "\xa0", "\u2028"]),
    suffix=st.sampled_from(["xe", "66"]),
    index=st.integers(0, 2),
    header=st.sampled_from(["", "3 2\n"]),
    newline=st.sampled_from(["\n", " \n", "\r\n"]),
)
def test_a_word_can_contain_a_separator(
    tmp_path_factory, separator, suffix, index, header, newline
):
    word, lines = f"bến{separator}{suffix}", ["the 1 2", "bến 3 4"]
    lines.insert(index, f"{word} 5 -6e-1")
    path = tmp_path_factory.getbasetemp() / "separators.vec"
    path.write_bytes((header + newline.join(lines) + newline).encode())
    assert {key: vector.tolist() for key, vector in read_vectors(path, ["the"]).items()} == {
        "the": [1, 2],
        "bến": [3, 4],
        make_vector_key(word): pytest.approx([5, -0.6]),
    }


@pytest.mark.parametrize("word", [" ", "\r", "\xa0", "\u3000"])
def test_a_first_word_that_is_only_whitespace_is_skipped(tmp_path, word):
    assert parse_vectors(tmp_path, f"{word} 7 8\nthe 1 2\n".encode()) == {"the": [1, 2]}


def test_vocabulary_has_frequent_words_but_no_dev_only_words(tmp_path, monkeypatch):
    monkeypatch.setattr(vectors, "_FREQUENT_WORD_COUNT", 2)
    (path := tmp_path / "v.txt").write_text("the 1 2\nzebra 3 4\nokapi 5 6\nis 7 8\n")
    (dev := tmp_path / "dev.csv").write_text("question,context,answer\nWhat?,An okapi.,okapi\n")
    run = mrc_cli.train("bidaf", "sample-en:train", dev=dev, vectors=path, width=8, steps=1)
    rows = map(Vocabulary.load(run.path).get_embedding_rows, ["the", "Zebra", "is", "okapi"])
    assert list(rows) == [[1], [2], [3], [0]]


def test_word_without_a_vector_uses_its_syllables():
    vocabulary = Vocabulary.from_words(["thư", "viện", "sinh_viên", "sinh"])
    rows = map(vocabulary.get_embedding_rows, ["Thư viện", "sinh viên", "học sinh", "bến xe"])
    assert list(rows) == [[1, 2], [3], [4], [0]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a 1 2\nthe 1", "line 2: 1 values, expected 2"),
        (b"a 1 2\nthe 1 nan\n", "line 2 is not a vector"),
        (b"2 3\nthe \x80\x01\x00\xfe", "line 2 is not a vector"),
        (b"a 1 2\nthe 1 1e99\n", "line 2 is not a vector"),
        (b"other 1 2\n", "none of the data's words"),
        (b"", "none of the data's words"),
    ],
)
def test_invalid_file_error_has_the_line_number(tmp_path, data, message):
    with pytest.raises(MrcError, match=message):
        parse_vectors(tmp_path, data)


def test_truncated_gzip_error_has_the_file_name(tmp_path):
    with pytest.raises(MrcError, match=r"v\.gz: the gzip data is damaged"):
        parse_vectors(tmp_path, gzip.compress(GLOVE.encode())[:-12], "v.gz")
