"""JSON numbers keep their source digits as ids and answers."""

import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.datasets import prepare_records, read_source, read_submission
from mrc_cli.datasets.json_text import parse_values
from mrc_cli.records import encode_json, encode_json_line
from tests.datasets.test_formats import build_cmrc, build_squad

CONTEXT = "A ticket costs 4.20 euros."
FLAT = {"id": "<id>", "question": "How much?", "context": CONTEXT}
QUESTION = {"id": "<id>", "question": "How much?", "answers": [{"text": "<answer>"}]}
LAYOUTS = {
    "record": FLAT | {"answer": "<answer>"},
    "with-nan": FLAT | {"answers": ["<answer>"], "weight": float("nan")},
    "hugging-face": FLAT | {"answers": {"text": ["<answer>"], "answer_start": [15]}},
    "columns": {name: [value] for name, value in (FLAT | {"answer": "<answer>"}).items()},
    "squad": build_squad(QUESTION, context=CONTEXT),
    "cmrc": build_cmrc(["<answer>"], CONTEXT, id="<id>"),
    "mrqa": {
        "context": CONTEXT,
        "qas": [{"qid": "<id>", "question": "q", "answers": ["<answer>"]}],
    },
}


def serialise_with_literals(value):
    return json.dumps(value).replace('"<id>"', "3.10").replace('"<answer>"', "4.20")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_ids_and_answers_keep_trailing_zeros(load_content, layout):
    [record] = load_content(serialise_with_literals(LAYOUTS[layout]))
    assert (record["id"], record["answers"]) == ("3.10", [{"text": "4.20", "start": 15}])


def test_json_list_in_a_cell_keeps_trailing_zeros(load_content):
    [record] = load_content(f"question,context,answers\nq,{CONTEXT},[4.20]\n")
    assert record["answers"] == [{"text": "4.20", "start": 15}]


def test_verbatim_output_preserves_digits(write_file):
    [entry] = read_source(write_file(serialise_with_literals(LAYOUTS["record"])))
    [reloaded] = prepare_records(parse_values(encode_json_line(entry.record).decode()))
    assert (reloaded["id"], reloaded["answers"][0]["text"]) == ("3.10", "4.20")


def test_equal_numbers_have_one_grouping_key():
    assert encode_json(parse_values("0.50")) == encode_json(parse_values("0.5")) == b"[0.5]"


def test_submission_keeps_trailing_zeros(write_file):
    assert read_submission(write_file('{"q1": 4.20}')) == {"q1": "4.20"}


@given(st.from_regex(r"-?(0|[1-9][0-9]{0,20})\.[0-9]{1,20}([eE][+-]?[0-9])?", fullmatch=True))
def test_number_keeps_its_value_and_literal(literal):
    [[number]] = copy.deepcopy(parse_values(f"[{literal}]"))
    assert (number, str(number)) == (float(literal), literal)
    assert json.loads(encode_json_line([number, 2**70])) == [float(literal), 2**70]
