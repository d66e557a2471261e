import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mrc_cli.datasets import get_dataset, is_always_answerable, prepare_records
from mrc_cli.datasets.formats.squad import encode_squad
from mrc_cli.errors import MrcError
from mrc_cli.records import get_error

QUESTION, CONTEXT = "小船停在哪里？", "傍晚时分那条小船停在石桥下面等着涨潮"
ANSWERS = [{"text": "石桥下面", "start": 10}]
FLAT = {"id": "7", "question": QUESTION, "context": CONTEXT}
QA = {"id": "7", "question": QUESTION, "answers": [{"text": "石桥下面", "answer_start": 10}]}
HUGGING_FACE = {**FLAT, "answers": {"text": ["石桥下面"], "answer_start": [10]}}
SPAN = {"start": 10, "end": 14, "text": "石桥下面", "labels": ["Answer"]}
HEADER = ["id", "question", "context", "answer", "answer_start"]


def encode_jsonl(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def encode_indented_json(value):
    return json.dumps(value, ensure_ascii=False, indent=2)


def build_squad(*questions, context=CONTEXT, version="1.1", **paragraph):
    paragraphs = [{"context": context, "qas": list(questions), **paragraph}]
    return {"version": version, "data": [{"paragraphs": paragraphs}]}


def build_cmrc(answers, context=CONTEXT, id="7"):
    query = {"query_id": id, "query_text": QUESTION, "answers": answers}
    return [{"context_id": "c", "context_text": context, "qas": [query]}]


def build_task(*annotations):
    return {"id": 7, "data": {"question": QUESTION, "text": CONTEXT}, "annotations": annotations}


def build_workbook(*rows, edit=lambda sheet: None):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes on the next sheet"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    edit(sheet)
    book.save(stream)
    return stream.getvalue()


def build_parquet(*rows):
    stream = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(list(rows)), stream)
    return stream.getvalue()


TEXT_FILES = {
    "jsonl": encode_jsonl({**FLAT, "answers": ANSWERS}),
    "array": encode_indented_json([{**FLAT, "answers": ["石桥下面"]}]),
    "one-indented-record": encode_indented_json({**FLAT, "answer": "石桥下面"}),
    "records-under-data": encode_jsonl({"data": [HUGGING_FACE]}),
    "squad": encode_jsonl(build_squad(QA)),
    "squad-indented": encode_indented_json(build_squad(QA)),
    "cmrc": encode_jsonl(build_cmrc(["石桥下面"])),
    "hugging-face": encode_jsonl(HUGGING_FACE),
    "mrqa": encode_jsonl(
        {"header": {"dataset": "Boats", "split": "dev"}},
        {
            "context": CONTEXT,
            "context_tokens": [],
            "qas": [
                {
                    "qid": "7",
                    "question": QUESTION,
                    "answers": ["石桥下面"],
                    "detected_answers": [{"text": "石桥下面", "char_spans": [[10, 13]]}],
                }
            ],
        },
    ),
    "label-studio": encode_indented_json([build_task({"result": [{"value": SPAN}]})]),
    "label-studio-min": encode_jsonl(
        [{"id": 7, "question": QUESTION, "text": CONTEXT, "answer": [SPAN], "annotation_id": 1}]
    ),
    "csv": f"{','.join(HEADER)}\n7,{QUESTION},{CONTEXT},石桥下面,10\n",
    "csv-spaced": f'id, question, context, answer\n7, {QUESTION}, "{CONTEXT}", 石桥下面\n',
    "csv-mac": f"id,question,context,answer\r7,{QUESTION},{CONTEXT},石桥下面\r",
    "csv-titled": "Boats;;\n;;\n Context ;QUESTION;Answer Start;Answer;ID\n"
    f"{CONTEXT};{QUESTION};10,0;石桥下面 ;7\n;;;;\n",
    "tsv": f"id\tquestion\tcontext\tanswer\n7\t{QUESTION}\t{CONTEXT}\t石桥下面",
}
SERIALISERS = {
    "utf-8": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf-and-blank-lines": lambda text: f"\n{text}\n\n".replace("\n", "\r\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}
EXPECTED = [{**FLAT, "answers": ANSWERS, "lang": "zh"}]


@pytest.mark.parametrize("serialisation", SERIALISERS)
@pytest.mark.parametrize("format", TEXT_FILES)
def test_text_formats_and_serialisations_load_identical_records(
    load_content, format, serialisation
):
    assert load_content(SERIALISERS[serialisation](TEXT_FILES[format])) == EXPECTED


def test_binary_formats_load_identical_records(load_content):
    assert load_content(build_parquet(HUGGING_FACE)) == EXPECTED
    row = [7, QUESTION, CONTEXT, "石桥下面", 10]
    assert load_content(build_workbook(["Boats"], [], HEADER, [], row)) == EXPECTED


@pytest.mark.parametrize("format", ["jsonl", "squad-indented", "csv"])
@pytest.mark.parametrize("encoding", ["gb18030", "utf-16le"])
def test_non_utf8_file_requires_the_encoding_option(load_content, format, encoding):
    data = TEXT_FILES[format].encode(encoding)
    assert load_content(data, encoding=encoding) == EXPECTED
    try:
        message = get_error(load_content(data)[0])
    except MrcError as error:
        message = str(error)
    assert "--encoding" in message


def test_big5_file_is_decoded(load_content):
    [record] = load_content(
        "question,context,answer\n何處？,船在橋下,橋下".encode("big5"), encoding="big5"
    )
    assert record["answers"] == [{"text": "橋下", "start": 2}]


def test_bom_and_unicode_line_separators_are_preserved(load_content):
    context = "\ufeffone\u2028two\x85three"
    [record] = load_content(
        encode_jsonl({"question": "q", "context": context, "answers": ["three"]})
    )
    assert (record["context"], record["answers"][0]["start"]) == (context, 9)


def test_numeric_answers_are_converted_to_text(load_content):
    [record] = load_content(build_cmrc([36.0, "36本"], "架上有36本书"))
    assert record["answers"] == [{"text": "36.0", "start": None}, {"text": "36本", "start": 3}]

    def set_percent_format(sheet):
        sheet["D3"].number_format = "0%"

    rows = [1.0, "q", "架上有36本书", 36.0], [2, "q", "up 15% today", 0.15]
    integer, percent = load_content(build_workbook(HEADER, *rows, edit=set_percent_format))
    assert (integer["id"], integer["answers"]) == ("1", [{"text": "36", "start": 3}])
    assert percent["answers"] == [{"text": "15%", "start": 3}]


def test_merged_context_cell_applies_to_all_its_rows(load_content):
    rows = HEADER, [1, "a?", CONTEXT], [2, "b?"]
    records = load_content(build_workbook(*rows, edit=lambda sheet: sheet.merge_cells("C2:C3")))
    assert [record["context"] for record in records] == [CONTEXT, CONTEXT]


@pytest.mark.parametrize(
    "content",
    [
        "question,context,answer\nq,c,\n",
        "question,context,answer,is_impossible\nq,c, ,FALSE\n",
        '{"question": "q", "context": "c", "answer": NaN}',
        build_squad({**QA, "answers": []}),
        build_squad({**QA, "answers": []}, version="v2.0"),
        [build_task()],
        [build_task({"was_cancelled": True, "result": [{"value": SPAN}]})],
        [{**build_task({"result": []}), "predictions": [{"result": [{"value": SPAN}]}]}],
        {"question_id": 1, "question": "q", "documents": [{"paragraphs": ["c"]}], "answers": []},
    ],
)
def test_empty_answer_is_counted_as_unlabelled(load_content, messages, content):
    [record] = load_content(content)
    assert "answers" not in record and not get_error(record)
    assert "unlabelled questions: 1" in messages.text


@pytest.mark.parametrize(
    "content",
    [
        {**FLAT, "answers": []},
        "question,context,answer,is_impossible\nq,c,,TRUE\n",
        "question,context,answer,is_impossible\nq,c,N/A,1\n",
        build_squad({**QA, "answers": [], "is_impossible": True}),
        build_squad({**QA, "answers": [{"text": "", "answer_start": -1}]}),
    ],
)
def test_impossible_flag_or_format_convention_marks_unanswerable(load_content, content):
    assert load_content(content)[0]["answers"] == []


def test_label_studio_keeps_one_vote_per_annotator(load_content):
    span_annotation = {"completed_by": {"id": 4}, "result": [{"value": SPAN}]}
    no_answer_annotation = {"completed_by": 5, "result": [{"value": {"choices": ["Unanswerable"]}}]}
    assert load_content([build_task(span_annotation, no_answer_annotation)])[0]["answers"] == [
        {**ANSWERS[0], "annotator": "4"},
        {"text": None, "start": None, "annotator": "5"},
    ]


def test_dureader2_ignores_gold_derived_fields(load_content):
    documents = [
        {"title": "甲", "paragraphs": ["无关"]},
        {"title": "乙", "paragraphs": ["一", CONTEXT]},
    ]
    raw = {"question_id": 7, "question_type": "ENTITY", "question": QUESTION}
    raw |= {"documents": documents, "answers": ["石桥下面", "在桥底下"]}
    derived = {"is_selected": True, "most_related_para": 1, "segmented_paragraphs": [["一"]]}
    preprocessed = raw | {"documents": [documents[0], documents[1] | derived]}
    preprocessed |= {"fake_answers": ["石桥"], "answer_docs": [1], "answer_spans": [[0, 0]]}
    [record] = load_content(raw)
    assert load_content(preprocessed) == [record]
    assert record["documents"][1] == {"title": "乙", "text": f"一\n{CONTEXT}"}
    assert record["answers"] == [
        {"text": "石桥下面", "start": 12, "document": 1},
        {"text": "在桥底下", "start": None},
    ]
    assert get_dataset(record).metric == "dureader2"


@pytest.mark.parametrize(
    "malformed", [None, "text", {"id": "x"}, {**QA, "answers": [{"txt": "a"}]}, {**QA, "id": [1]}]
)
def test_malformed_question_does_not_affect_other_questions(load_content, malformed):
    first, middle, last = load_content(build_squad(QA, malformed, QA))
    assert first["answers"] == last["answers"] == ANSWERS
    assert middle["prediction"]["line"] == 2


def test_malformed_paragraph_does_not_affect_other_paragraphs(load_content):
    document = build_squad(QA)
    document["data"][0]["paragraphs"].insert(0, {"context": "no questions"})
    malformed, valid = load_content(document)
    assert (get_error(malformed), valid["answers"]) == ("no 'qas' field", ANSWERS)


def test_malformed_row_does_not_affect_other_rows(load_content):
    records = load_content('question,context\na,"open\nb,fine\nc,one, two\nd,"x\ny"\n')
    assert [r.get("prediction", {}).get("line") for r in records] == [2, None, 4, None]
    assert records[3]["context"] == "x\ny"


def test_quotes_in_an_unquoted_tsv_are_text(load_content):
    [record] = load_content('question\tcontext\nWho?\t"Stop," said Mai.\n')
    assert record["context"] == '"Stop," said Mai.'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prompt,passage\na,b\n", "'question' and 'context' columns"),
        ("question,context,Answer,answer\n", "two columns are named 'answer'"),
        ('\n{\n "data": [\n  {"a": 1}\n  {"b": 2}]}', "line 5"),
        (gzip.compress(b"{}" * 99, mtime=0)[:-9], "gzip data is damaged"),
        (b"PK\x03\x04 and no more", "workbook is damaged"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (b"\xd0\xcf\x11\xe0", ".xlsx"),
    ],
)
def test_invalid_file_raises_with_the_cause(load_content, content, message):
    with pytest.raises(MrcError, match=f"^data: .*{message}"):
        load_content(content)


def test_checklist_layout_selects_the_metric_but_not_the_dataset(load_content):
    [record] = load_content(
        build_squad({**QA, "type": "in-domain", "is_impossible": False}, title="船")
    )
    assert get_dataset(record).metric == "dureader-checklist"
    assert (record["dataset"], record["official_data"]) == ("checklist-layout", False)
    assert not is_always_answerable(record)


def test_partial_signature_match_is_not_attributed_to_a_benchmark(load_content):
    english = "The boat is under the bridge."
    question = {"id": "0123456789abcdef01234567", "question": "Where?", "answers": ["bridge"]}
    impossible = {**question, "answers": [], "is_impossible": True}
    [squad_record] = load_content(build_squad(question, context=english))
    assert is_always_answerable(squad_record) and squad_record["official_data"] is False
    for non_matching in (
        build_squad({**question, "id": "q1"}, context=english),
        build_squad(question, context="Con thuyền đậu dưới cầu đá."),
        build_squad(question, impossible, context=english),
    ):
        assert "dataset" not in load_content(non_matching)[0]


@st.composite
def generate_record(draw):
    context = draw(st.text("ab 桥😀\n\r\ufeff\u0301", max_size=12))
    record = {"question": draw(st.text("qé?", min_size=1)), "context": context}
    starts = st.integers(0, 12)
    spans = st.builds(lambda a, n: {"text": context[a : a + n], "start": a}, starts, starts)
    unlocated_answers = st.sampled_from(
        [{"text": "zz"}, {"text": "a"}, {"text": None, "annotator": "x"}]
    )
    if draw(st.booleans()):
        record["answers"] = draw(st.lists(spans | unlocated_answers, max_size=3))
    return record | draw(st.fixed_dictionaries({}, optional={"title": st.sampled_from("xy")}))


@given(st.lists(generate_record(), min_size=1, max_size=6))
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_squad_encoding_round_trips(load_content, records):
    expected = list(prepare_records(records))
    assert load_content(b"".join(encode_squad(expected))) == expected


FIELDS = [
    *("question", "context", "documents", "answers", "answer", "text", "start", "data"),
    *("paragraphs", "qas", "qid", "id", "context_text", "annotations", "result", "value"),
    *("prediction", "error", "is_impossible"),
]
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 9) | st.sampled_from(["", "a", "a a"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=5)
    ),
    max_leaves=20,
)


@given(json_values)
@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_arbitrary_json_line_does_not_affect_adjacent_records(load_content, value):
    records = load_content(encode_jsonl(HUGGING_FACE, value, HUGGING_FACE))
    assert [records[0]] == [records[-1]] == EXPECTED
