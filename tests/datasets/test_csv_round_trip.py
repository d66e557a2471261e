"""`--format csv` contains no formula under any delimiter, and reads back unchanged."""

import csv
import io
import json
import re

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from mrc_cli.commands.table_formats import format_csv
from mrc_cli.datasets import prepare_records
from mrc_cli.datasets.formats.formula_escaping import escape_formulas, unescape_formulas

texts = st.text("''\"=-@＝;,|\t\r\n \0a桥\\", max_size=10)
non_blank_texts = st.builds("{}x{}".format, texts, texts)


@given(texts)
@settings(max_examples=1000)
def test_unescaping_inverts_escaping(text):
    assert unescape_formulas(escape_formulas(text)) == text


@given(texts, texts)
@example("a;=2*3", 'b;"=2*3')
@example("a\n=2*3", "b| @SUM(A1)")
@settings(max_examples=300)
def test_no_delimiter_yields_a_formula_cell(first, second):
    output = format_csv([{"a": first, f"b{second}": second, "list": [first, {"text": second}]}] * 2)
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(output, newline=""), delimiter=delimiter)
        assert not [cell for row in rows for cell in row if re.match(r"[\s\0]*[=+@＝-]", cell)]


@st.composite
def generate_record(draw):
    prefix, answer, suffix = draw(texts), draw(non_blank_texts), draw(texts)
    return {
        "id": draw(non_blank_texts),
        "question": draw(non_blank_texts),
        "context": prefix + answer + suffix,
        "answers": [{"text": answer, "start": len(prefix)}],
        "title": draw(non_blank_texts),
        "-note": draw(texts),
        "lang": "en",
    }


@given(st.lists(generate_record(), min_size=1, max_size=3))
@example([{"question": "question", "context": "context", "lang": "en"}])
@example([{"question": "Where?", "context": " \n", "lang": "en"}])
@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_records_round_trip(load_content, records):
    expected = list(prepare_records(records))
    assert load_content(format_csv(expected)) == expected


def test_json_cells_need_no_unescaping():
    [row] = csv.DictReader(io.StringIO(format_csv([{"answers": ["x;-3"], "score": -3}])))
    assert (json.loads(row["answers"]), row["score"]) == (["x;-3"], "-3")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("'=A1", "=A1"),
        ("'\n- oars", "\n- oars"),
        ("'\toars", "\toars"),
        ("oars;=A1", "oars;=A1"),
        ("'tis so;'tis", "'tis so;'tis"),
    ],
)
def test_minimally_quoted_export_is_read(load_content, cell, expected):
    [record] = load_content(f'question,context,lang\r\n What? ,"{cell}",en\r\n')
    assert (record["question"], record["context"]) == ("What?", expected)


def test_export_resaved_with_another_delimiter_is_unescaped(load_content):
    context = "Pack:\n- oars\n- rope"
    rows = csv.reader(
        io.StringIO(format_csv([{"question": "q", "context": context, "lang": "en"}]))
    )
    csv.writer(stream := io.StringIO(), delimiter=";").writerows(rows)
    assert load_content(stream.getvalue())[0]["context"] == context
