import gzip
import json
import tracemalloc

import pytest

from mrc_cli import limits
from mrc_cli.datasets import load
from mrc_cli.datasets.documents import parse_file
from mrc_cli.errors import MrcError
from mrc_cli.records import get_error

MIB = 2**20
LINE = b'{"question": "Where?", "context": "In Hue."}\n'


@pytest.fixture(autouse=True)
def lower_limits(monkeypatch):
    monkeypatch.setattr("mrc_cli.datasets.text._CHUNK_BYTES", 2**11)
    monkeypatch.setattr("mrc_cli.documents.charsets._SLICE_CHARACTERS", 2**11)
    monkeypatch.setattr(limits, "MAX_BLANK_LINES", 10_000)
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", MIB // 4)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 16 * MIB)
    for name in ("MAX_BLANK_CHARACTERS", "MAX_TOKEN_BYTES", "MAX_BUFFER_BYTES"):
        monkeypatch.setattr(limits, name, MIB)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("prefix", "unit"),
    [
        (b"", b"\n"),
        (b"", b"\x00"),
        (b"", b"x"),
        (LINE, b" \r\n"),
        (LINE, b"\x00\n"),
        (LINE, b"x"),
        (b"[\n", b"\n"),
        (b"question,context\n", b"\n"),
        (b'{"question": "', b"x"),
        (b"[", LINE.strip() + b","),
    ],
)
def test_huge_input_is_rejected_in_bounded_memory(write_file, compress, prefix, unit):
    path = write_file(compress(prefix + unit * (20 * MIB // len(unit))))
    list(load(write_file(LINE, "imports.jsonl")))
    tracemalloc.start()
    try:
        with pytest.raises(MrcError, match="over the limit"):
            for _ in load(path):
                pass
        assert tracemalloc.get_traced_memory()[1] < 8 * MIB
    finally:
        tracemalloc.stop()


def test_compressed_archive_over_the_limit_is_rejected(write_file):
    with pytest.raises(MrcError, match="read whole"):
        list(load(write_file(gzip.compress(b"PK\x03\x04" + bytes(20 * MIB)))))


def test_blank_document_over_the_limit_is_rejected(write_file):
    assert parse_file(write_file(b"\n" * 20_000, "a.txt"), "utf-8").errors == [
        limits.TOO_MANY_BLANKS
    ]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_single_line_json_larger_than_the_buffer_is_read(write_file, compress):
    records = [
        {"question": "Where?", "context": f"{index} " + "Huế " * 2000} for index in range(200)
    ]
    path = write_file(compress(json.dumps(records, ensure_ascii=False).encode()))
    assert [r["context"] for r in load(path, lang="vi")] == [r["context"] for r in records]


def test_blank_runs_under_the_limit_keep_line_numbers(write_file):
    blanks = (b" " * 999 + b"\n") * 700
    first, second, third = load(write_file(LINE + blanks + LINE + blanks + b"oops\n"))
    assert (get_error(first), get_error(second), third["prediction"]["line"]) == (None, None, 1403)


@pytest.mark.parametrize("prefix", [b"", b'{"question": "'])
def test_records_after_an_oversized_first_line_are_read(write_file, prefix):
    records = load(write_file(prefix + b"x" * 4 * MIB + b"\n" + LINE))
    assert list(map(get_error, records)) == [limits.LINE_TOO_LONG, None]
