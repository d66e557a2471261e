import io
import json
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from mrc_cli import limits
from mrc_cli.datasets import load, read_source, read_submission
from mrc_cli.datasets.documents import parse_file
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.records import ErrorRecord, encode_json_line, get_error

RECORD = {"question": "Where?", "context": "In Hue.", "answers": [{"text": "Hue", "start": 0}]}
LINE = json.dumps(RECORD) + "\n"


def read_source_records(source):
    return map(convert_entry, read_source(source))


def convert_entry(entry):
    return entry.to_record() if isinstance(entry, ErrorRecord) else entry.record


class LinePipe(io.RawIOBase):
    """A pipe that returns one line per read, and counts the reads."""

    def __init__(self, lines):
        self.lines, self.reads = iter(lines), 0

    def readable(self):
        return True

    def readinto(self, buffer):
        self.reads += 1
        line = next(self.lines, "").encode()
        buffer[: len(line)] = line
        return len(line)


@pytest.fixture
def pipe(monkeypatch):
    def attach_stdin(lines):
        raw = LinePipe(lines)
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BufferedReader(raw)))
        return raw

    return attach_stdin


@pytest.mark.parametrize("first", [LINE, '{"question": "cut\n', "{}\n", "[1]\n", "{oops}\n"])
def test_read_source_yields_each_line_without_lookahead(pipe, first):
    raw = pipe([first, LINE, "oops\n", LINE])
    assert [raw.reads for _ in read_source_records("-")] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "start",
    [
        ['{"question": "a",\n'],
        ['{"question":\n'],
        ['{"answers": [\n'],
        ["{\n"],
        ["oops\n"],
        ["42\n"],
        ['{"question": "a",\n', "oops\n"],
    ],
)
def test_invalid_first_lines_do_not_stop_the_stream(pipe, start):
    pipe([*start, "\n", "\n", LINE, LINE, LINE])
    *errors, a, b, c = read_source_records("-")
    assert [record["prediction"]["line"] for record in errors] == [1, 2][: len(start)]
    assert a == b == c == RECORD


@pytest.fixture
def writer(monkeypatch):
    """The write end of a pipe on stdin."""
    monkeypatch.setattr("mrc_cli.datasets.text._PAUSE_TIMEOUT_SECONDS", 0.02)
    descriptors = os.pipe()
    with (
        os.fdopen(descriptors[0], "rb") as stdin,
        os.fdopen(descriptors[1], "wb", buffering=0) as writer,
    ):
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=stdin))
        yield writer


@pytest.mark.parametrize(
    "first", ["x", "[]", "oops", "42", "[1,", '{"question": "a",', '{"answers": [']
)
def test_interactive_writer_receives_an_error_for_an_invalid_first_line(writer, first):
    records = read_source_records("-")
    with ThreadPoolExecutor() as pool, writer:

        def send_line(line):
            writer.write(line.encode())
            return pool.submit(next, records).result(timeout=20)

        assert send_line(f"{first}\n")["prediction"]["line"] == 1
        assert send_line(LINE) == RECORD


@pytest.mark.parametrize(
    "text", [json.dumps(RECORD, indent=2), "Title\n\nquestion,context\nWhere?,In Hue."]
)
def test_multi_line_formats_are_detected_on_a_pipe(writer, text):
    with writer:
        writer.write(f"{text}\n".encode())
    assert [record["question"] for record in read_source_records("-")] == ["Where?"]


def test_read_source_prepares_only_non_native_layouts(write_file):
    assert list(read_source_records(write_file([RECORD]))) == [RECORD]
    [row] = read_source_records(write_file("question,context,answer\nWhere?,In Hue.,Hue"))
    assert row["answers"] == [{"text": "Hue", "start": 3}]


def test_invalid_line_keeps_its_position_and_fields(write_file):
    entries = list(
        read_source(write_file(f'{LINE}\n{{"context": "c", "tag": 1}}\n'.encode() + b'"\xff"\n'))
    )
    assert isinstance(entries[1], ErrorRecord)
    records = list(map(convert_entry, entries))
    error = {"error": "no 'question' field", "line": 3}
    assert records[1] == {"context": "c", "tag": 1, "prediction": error}
    assert "--encoding" in get_error(records[2])


def test_truncated_line_error_reports_the_last_column(load_content):
    assert get_error(load_content(f'{LINE}{{"id": 1,\n')[1]).endswith("at column 10")


def test_concatenated_indented_records_are_parsed(write_file):
    assert list(read_source_records(write_file((json.dumps(RECORD, indent=2) + "\n") * 2))) == [
        RECORD,
        RECORD,
    ]


def test_load_passes_predictions_and_other_fields_through(load_content):
    extra = {"prediction": {"text": "Hue"}, "topic": ["x"], "lang": "vi"}
    [record] = load_content(RECORD | extra, lang="en")
    assert record.items() >= extra.items()
    assert load_content({"id": 3, "prediction": "Hue"}) == [{"id": "3", "prediction": "Hue"}]


def test_generated_id_is_independent_of_position(load_content):
    other = {**RECORD, "question": "When?"}
    ids = [record["id"] for record in load_content([RECORD, other])]
    assert ids[0] != ids[1] and [r["id"] for r in load_content([other, RECORD])] == ids[::-1]


@pytest.mark.parametrize("text", ["小船停在石桥下面", "学校在哪里", "Café", "Ở Huế"])
@pytest.mark.parametrize("file_encoding", ["gb18030", "utf-8-sig", "utf-16"])
def test_byte_order_mark_overrides_the_encoding_option(write_file, text, file_encoding):
    table = write_file(f"question,context\nWhere?,{text}\n".encode(file_encoding))
    assert [record["context"] for record in load(table, encoding="gb18030")] == [text]
    document = write_file(text.encode(file_encoding), "a.txt")
    assert [parsed.text for parsed in parse_file(document, "gb18030").documents] == [text]


@pytest.mark.parametrize("number", [2**64 + 1, -(2**63) - 1, 10**400])
def test_large_integers_keep_every_digit(load_content, number):
    [record] = load_content(RECORD | {"id": number, "custom": {"serial": [number]}})
    written = json.loads(encode_json_line(record))
    assert (written["id"], written["custom"]) == (str(number), {"serial": [number]})


def test_unknown_encoding_raises_eagerly(write_file):
    with pytest.raises(UsageError, match="encoding 'gb9'"):
        load(write_file(LINE), encoding="gb9")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps({**RECORD, "padding": "x" * 2**24}), "16 MiB"),
        (json.dumps({**RECORD, "context": "x" * 2_000_001}), "2,000,000"),
        (LINE[:-2] + ', "deep": ' + "[" * 254 + "]" * 254 + "}", "254 levels"),
        ('{"deep": ' + "[" * 100_000, "254 levels"),
        ('{"question": "\\ud800", "context": "c"}', "surrogates"),
    ],
    ids=["line", "context", "nesting", "endless-nesting", "surrogate"],
)
def test_line_over_a_limit_is_a_record_error_that_names_the_limit(load_content, line, message):
    records = load_content(f"{line}\n{LINE}{line}\n{LINE}")
    assert [message in (get_error(record) or "") for record in records] == [
        True,
        False,
        True,
        False,
    ]


def test_single_line_json_document_may_exceed_the_record_limit(load_content, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_BYTES", 200)
    assert [get_error(record) for record in load_content([RECORD] * 2000)] == [None] * 2000


@pytest.mark.parametrize("start", [b"[\n{\n" + b'"a": 1,\n', b'{"data": ['])
def test_json_document_over_the_limit_is_rejected_by_file_size(write_file, start):
    path = write_file(start)
    with path.open("ab") as stream:
        stream.truncate(2**30 + 1)  # sparse
    with pytest.raises(MrcError, match="1 GiB"):
        list(load(path))


def test_lines_stream_in_constant_memory(pipe, monkeypatch):
    monkeypatch.setattr("mrc_cli.datasets.report._MAX_IDS_IN_MEMORY", 200)

    def measure_peak_bytes(count):
        pipe(f'{{"id": {n}, "lang": "en", {LINE[1:]}' for n in range(count))
        tracemalloc.start()
        assert sum(1 for _ in load("-")) == count
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert 1.5 * measure_peak_bytes(500) > measure_peak_bytes(5000)


def test_read_submission_parses_only_official_formats(write_file):
    answers = '{\n"a": "桥",\n"b": null,\n"c": 3\n}'.encode("utf-16")
    assert read_submission(write_file(answers)) == {"a": "桥", "b": None, "c": "3"}
    assert read_submission(write_file({"question_id": 4, "answers": ["桥"]})) == {"4": "桥"}
    assert read_submission(write_file(LINE)) is None
    assert read_submission(write_file({"id": "a", "prediction": "桥"})) is None
