"""Regression tests for inputs on which the fuzzer found a crash."""

import io
import json
import zipfile
from pathlib import Path

import pytest
from openpyxl.styles import Font

from mrc_cli import MrcError, evaluate, load
from mrc_cli.analysis.corpus import statistics
from mrc_cli.analysis.corpus.reading import read_corpora
from mrc_cli.analysis.facet_analysis import analyse_predictions
from mrc_cli.datasets.documents import parse_file
from mrc_cli.datasets.formats.squad import encode_squad
from mrc_cli.datasets.preparation import Preparation
from mrc_cli.records import encode_json_line, get_error
from tests.datasets.test_formats import build_parquet, build_workbook, encode_jsonl
from tests.fuzz.mutations import DEEPLY_NESTED, build_zip

QUERY = {"question": "Where?", "context": "In Hue."}
SHEET = "xl/worksheets/sheet2.xml"


def write_case(content, name="case"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def build_edited_workbook(member, old, new):
    with zipfile.ZipFile(io.BytesIO(build_workbook(list(QUERY), list(QUERY.values())))) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members[member]
    return build_zip(members | {member: members[member].replace(old, new)})


@pytest.mark.parametrize("id", [{"a": 1}, [1]])
def test_non_scalar_id_invalidates_only_its_record(id):
    invalid, valid = load(write_case(encode_jsonl(QUERY | {"id": id}, QUERY)))
    assert (invalid["id"], get_error(invalid), get_error(valid)) == (
        id,
        "'id' must be text or a number",
        None,
    )


def test_offset_is_cleared_when_documents_is_empty():
    record = {"question": "Where?", "documents": [], "answers": [{"text": "Hue", "start": 3}]}
    assert next(load(write_case(encode_jsonl(record))))["answers"] == [
        {"text": "Hue", "start": None}
    ]


def test_merge_reports_an_error_for_a_prediction_only_record():
    files = [
        write_case(encode_jsonl(QUERY, {"prediction": "Hue"}), "a"),
        write_case(encode_jsonl(QUERY), "b"),
    ]
    assert list(map(get_error, Preparation(files, merge=True))) == ["no 'question' field", None]


def test_label_studio_control_name_may_be_a_number():
    result = {"from_name": 7, "value": {"choices": ["easy"]}}
    (record,) = load(
        write_case(encode_jsonl({"data": QUERY, "annotations": [{"result": [result]}]}))
    )
    assert json.loads(encode_json_line(record))["7"] == "easy"


@pytest.mark.parametrize("start", ["3", 3.0, [3], -4])
def test_invalid_predicted_offset_is_ignored(start):
    record = {
        "question": "Hue?",
        "context": "In Hue.",
        "prediction": {"text": "Hue", "start": start},
    }
    (outcome,) = analyse_predictions({"a": [record]}, ["reasoning-type"]).outcomes["a"]
    assert outcome.groups["reasoning-type"].label == "word-matching"


@pytest.mark.parametrize("error", ["", False, 0])
def test_falsy_error_field_is_not_an_error(error):
    record = QUERY | {"answers": ["Hue"], "prediction": {"text": "Hue", "error": error}}
    assert evaluate([record])[0]["em"] == 100


def test_squad_encoding_rejects_excessive_nesting():
    with pytest.raises(MrcError, match="254 levels"):
        list(encode_squad(load(write_case(encode_jsonl(QUERY | {"custom": DEEPLY_NESTED})))))


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        (SHEET, b'<c r="A2"', b'<c r="A2" s="99"', "damaged"),
        ("xl/workbook.xml", b'sheetId="1"', b'sheetId="x"', "damaged"),
        ("[Content_Types].xml", b"sheet.main", b"other", "damaged"),
        (
            SHEET,
            b"</sheetData>",
            b'</sheetData><mergeCells><mergeCell ref="C1:XFD999999"/></mergeCells>',
            "500,000 merged",
        ),
    ],
)
def test_invalid_workbook_is_rejected(member, old, new, message):
    with pytest.raises(MrcError, match=message):
        list(load(write_case(build_edited_workbook(member, old, new))))


def test_styled_last_cell_does_not_affect_loading():
    def style_last_cell(sheet):
        sheet["XFD1048576"].font = Font(bold=True)

    (record,) = load(
        write_case(build_workbook(list(QUERY), list(QUERY.values()), edit=style_last_cell))
    )
    assert record["context"] == "In Hue."


def test_annotation_context_may_be_a_numeric_cell():
    path = write_case(build_workbook(["question", "text", "annotation_id"], ["When?", 2024, 1]))
    (line,) = statistics(read_corpora([path]), ["overview"])
    assert (line["passages"], line["mean_context_length"]) == (1, 1)


def test_lone_surrogate_invalidates_only_its_document():
    parsed = parse_file(Path(write_case('{"text": "\\ud800"}\n{"text": "Hue"}\n')), "utf-8")
    assert [document.text for document in parsed.documents] == ["Hue"]
    assert [error[:22] for error in parsed.errors] == ["line 1: not valid JSON"]


def test_parquet_with_invalid_utf8_is_rejected():
    with pytest.raises(MrcError, match="Parquet file is damaged"):
        list(load(write_case(build_parquet(QUERY).replace(b"Hue", b"\xffue"))))


def test_excessive_nesting_after_normalisation_invalidates_only_its_record():
    def build_nested_list(levels):
        return json.loads("[" * levels + "]" * levels)

    single_answer = [QUERY | {"answers": {"text": "Hue", "custom": build_nested_list(252)}}]
    task = {"id": 1, "question": "Where?", "text": "In Hue.", "annotation_id": 1, "answer": "Hue"}
    annotations = [task, task | {"annotation_id": 2, "custom": build_nested_list(253)}]
    for rows in (single_answer, annotations):
        path = write_case(encode_jsonl(*rows, QUERY))
        invalid, valid = (json.loads(encode_json_line(record)) for record in load(path))
        assert "254 levels" in get_error(invalid) and invalid["question"] == "Where?"
        assert get_error(valid) is None
