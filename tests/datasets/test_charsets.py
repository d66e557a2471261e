import gzip
import io
import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.datasets import load, read_source
from mrc_cli.datasets.documents import parse_file
from mrc_cli.documents import charsets
from mrc_cli.documents.charsets import decode_chunks

ENCODINGS = ["gb18030", "big5", "windows-1252", "shift_jis"]


@settings(derandomize=True, deadline=None)
@given(
    text=st.text(st.characters(codec="utf-8", exclude_characters="\ufeff") | st.just("\n")),
    encoding=st.sampled_from(ENCODINGS),
    chunk_size=st.integers(1, 9),
    use_lookahead=st.booleans(),
)
def test_valid_utf8_always_decodes_as_utf8(text, encoding, chunk_size, use_lookahead):
    data = text.encode()
    chunks = (data[start : start + chunk_size] for start in range(0, len(data), chunk_size))
    assert "".join(decode_chunks(chunks, encoding, use_lookahead)) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("é", "windows-1252"),
        ("€5 – “ok”", "windows-1252"),
        ("°±°±", "gb18030"),
        ("桥", "gb18030"),
        ("茶廠", "big5"),
        ("Noël", "utf-16le"),
        ("Leeds", "utf-16be"),
        ("東京", "iso-2022-jp"),
    ],
)
@pytest.mark.parametrize("is_utf8", [False, True])
def test_short_files_in_either_encoding_are_read(write_file, text, encoding, is_utf8):
    file_encoding = "utf-8" if is_utf8 else encoding
    document = write_file(text.encode(file_encoding), "a.txt")
    assert [parsed.text for parsed in parse_file(document, encoding).documents] == [text]
    table = write_file(f"question,context\nWhere?,{text}\n".encode(file_encoding))
    assert [record["context"] for record in load(table, encoding=encoding)] == [text]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_lookahead_resolves_ambiguous_encoding(write_file, compress):
    contexts = ["学校", *["x" * 1000] * 200, "图书馆在桥边"]  # the first is also valid UTF-8
    table = "question,context\n" + "".join(f"Where?,{context}\n" for context in contexts)
    path = write_file(compress(table.encode("gb18030")))
    assert [record["context"] for record in load(path, encoding="gb18030")] == contexts


@pytest.mark.parametrize("file_encoding", ["utf-8", "gb18030"])
def test_text_longer_than_the_lookahead_is_read(monkeypatch, file_encoding):
    monkeypatch.setattr(charsets, "_LOOKAHEAD_BYTES", 16)
    text = "a" * 40 + "图书馆在桥边" * 9
    chunks = (bytes([byte]) for byte in text.encode(file_encoding))
    assert "".join(decode_chunks(chunks, "gb18030", use_lookahead=True)) == text


@pytest.mark.parametrize("file_encoding", ["utf-8", "gb18030"])
def test_pipe_is_decoded_line_by_line(monkeypatch, file_encoding):
    contexts = ["Leeds", "图书馆在桥边", "桥"]
    pending = [{"question": "Where?", "context": context} for context in contexts]

    class Pipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            line = f"{json.dumps(pending.pop(0), ensure_ascii=False)}\n".encode(file_encoding)
            buffer[: len(line)] = line
            return len(line)

    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BufferedReader(Pipe())))
    records = read_source("-", encoding="gb18030")
    for count, context in enumerate(contexts, 1):
        assert next(records).record["context"] == context
        assert len(pending) == len(contexts) - count
