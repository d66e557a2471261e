import csv
import json
import zipfile
from operator import itemgetter
from pathlib import Path

import pytest

from mrc_cli import Collection, MrcError, datasets
from mrc_cli.commands.answer_view import write_answers
from mrc_cli.commands.options import Format
from mrc_cli.records import ErrorRecord
from tests.toys import create_stub_reader, create_wordpiece_tokenizer

TERMS = "Either side may leave. The notice period is ninety days."
WORD_NAMESPACE = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


@pytest.fixture
def reader():
    return create_stub_reader(create_wordpiece_tokenizer(TERMS), "ninety", "days")


@pytest.fixture
def directory():
    Path("docs/old").mkdir(parents=True)
    return Path("docs")


def write_docx(path, paragraph, cell):
    def format_paragraph(text):
        text = text.replace("\n", "</w:t><w:br/><w:t>")
        return f"<w:p><w:r><w:t>{text}</w:t></w:r></w:p>"

    table = f"<w:tbl><w:tr><w:tc>{format_paragraph(cell)}</w:tc></w:tr></w:tbl>"
    body = format_paragraph(paragraph) + table
    with zipfile.ZipFile(path, "w") as archive:
        xml = f'<w:document xmlns:w="{WORD_NAMESPACE}"><w:body>{body}</w:body></w:document>'
        archive.writestr("word/document.xml", xml)


def write_pdf(path, pages):
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    page_references = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{page_references}]>>",
    ]
    for text in pages:
        content = f"BT /F 12 Tf 14 TL 20 700 Td ({text}) Tj ET".replace("\n", ") Tj T* (")
        objects += [
            f"<</Type/Page/Parent 2 0 R/Resources{font}/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(content)}>>stream\n{content}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{item}\nendobj\n" for number, item in enumerate(objects, 1))
    path.write_text(f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF")


def predict_by_document(reader, docs, question="What is the notice period?"):
    records = reader.predict([{"question": question}], docs=docs, each=True)
    predictions = [record["prediction"] for record in records]
    return {Path(prediction["document"]).name: prediction for prediction in predictions}


def test_every_file_type_is_answered_with_a_citation(reader, directory):
    text = f"Café\r\n\r\n{TERMS}\r\n"
    (directory / "a.txt").write_bytes(text.encode("utf-16"))
    (directory / "old/b.MD").write_bytes(text.encode("utf-8-sig"))
    write_docx(directory / "c.docx", "Terms", TERMS)
    write_pdf(directory / "d.pdf", ["Cover", "", TERMS])
    (directory / "e.txt").write_text("Either side may leave.")
    (directory / "f.txt").touch()
    predictions = predict_by_document(reader, directory)
    assert [prediction["text"] for prediction in predictions.values()] == [
        *["ninety days"] * 3,
        None,
        None,
        "ninety days",
    ]
    assert predictions["a.txt"]["start"] == predictions["b.MD"]["start"] == text.index("ninety")
    assert predictions["b.MD"]["document"] == str(directory / "old/b.MD")
    assert predictions["d.pdf"]["page"] == 3 and "page" not in predictions["c.docx"]
    for answer in filter(itemgetter("text"), predictions.values()):
        assert answer["excerpt"].startswith("ninety", answer["start"] - answer["excerpt_start"])


def test_line_breaks_neither_join_nor_split_words(directory):
    write_docx(directory / "a.docx", "Days: 90\n30 Mill Lane", "Leeds")
    write_pdf(directory / "b.pdf", ["Notice of termi-\nnation is\nneeded"])
    word, pdf = (text.split() for text in Collection.open(directory).index.texts)
    assert word == ["Days:", "90", "30", "Mill", "Lane", "Leeds"]
    assert pdf == ["Notice", "of", "termination", "is", "needed"]


def test_document_in_another_language_does_not_fail_the_question(directory):
    (directory / "en.txt").write_text(TERMS)
    (directory / "fr.txt").write_text("Le notice period est dans la loi et le contrat. " * 9)
    reader = create_stub_reader(
        create_wordpiece_tokenizer(TERMS), "ninety", "days", languages=("en",)
    )
    assert reader.answer("What is the notice period?", docs=directory)["text"] == "ninety days"
    assert "reads en" in predict_by_document(reader, directory)["fr.txt"]["error"]


@pytest.mark.parametrize(
    "table",
    [
        "id,question,type\n1,Who?,question\n2,When?,fact\n",
        "Question\nid,question\n1,Who?\n2,When?\n",
        "question,context\nWho?,\nWhen?,Later\n",
        "question\nWho?\nQuestion\nWhen?\n",
    ],
)
def test_question_table_needs_no_context_column(table):
    Path("questions.csv").write_text(table)
    sources = list(datasets.read_source("questions.csv", needs_text=False))
    assert not any(isinstance(source, ErrorRecord) for source in sources)
    assert [source.record["question"] for source in sources] == ["Who?", "When?"]


def test_skipped_files_are_counted_and_listed(reader, directory, caplog):
    (directory / "big5.txt").write_bytes("茶廠".encode("big5"))
    (directory / "cut.docx").write_bytes(b"PK\x03\x04")
    (directory / "photo.png").touch()
    (directory / "~$cut.docx").touch()
    write_pdf(directory / "scan.pdf", [""])
    with pytest.raises(MrcError, match=r"no readable document.*4 skipped"):
        Collection.open(directory)
    (directory / "good.txt").write_text(TERMS)
    assert list(predict_by_document(reader, directory)) == ["good.txt"]
    for fragment in ("4 skipped", "big5.txt", "--docs-encoding", "cut.docx", "photo.png", "OCR"):
        assert fragment in caplog.text
    assert "茶廠" in Collection.open(directory, "big5").index.texts


@pytest.mark.parametrize(
    ("name", "data", "exit_status"),
    [
        ("b.txt", b"Andr\xe9 has it.", 1),
        ("b.pdf", b"%PDF-1.4", 1),
        ("b.png", b"\x89PNG\r\n\x1a\n\0\0", 0),
    ],
)
def test_unreadable_document_fails_after_answering(
    mrc, checkpoint, directory, name, data, exit_status
):
    (directory / "a.txt").write_text(TERMS)
    (directory / name).write_bytes(data)
    arguments = ["--model", checkpoint, "--docs", directory, "--always-answer", "--format", "jsonl"]
    for _ in ("cold cache", "warm cache"):
        result = mrc("predict", *arguments, "--question", "Who may leave?")
        assert result.status == exit_status and name in result.stderr
        assert json.loads(result.stdout)["prediction"]["document"] == str(directory / "a.txt")


def test_cached_collection_lists_unreadable_lines():
    Path("docs.jsonl").write_text('{"text": "Either side"}\n{"title": "No body"}\n')
    for _ in ("cold cache", "warm cache"):
        assert Collection.open("docs.jsonl").unreadable == ("docs.jsonl (line 2: no 'text' field)",)


def test_open_accepts_many_paths_and_reads_each_file_once(directory):
    paths = [directory / "old/a.txt", directory / "b.txt", directory / "c.txt"]
    for path in paths:
        path.write_text(f"Note {path.stem}")
    opened = Collection.open([str(paths[2]), directory / "old", paths[0].resolve()])
    assert opened.names == [str(paths[2]), str(paths[0])]
    assert opened.index.texts == ["Note c", "Note a"]
    assert Collection.open(iter(paths[:2])).index.texts == ["Note a", "Note b"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [([], "empty"), (7, "type int"), ([None], "type NoneType"), (["gone.txt"], "gone.txt")],
)
def test_open_rejects_invalid_paths(paths, message):
    with pytest.raises(MrcError, match=message):
        Collection.open(paths)


def test_titles_affect_ranking_and_passage_limit_applies(reader, caplog):
    lines = [json.dumps({"title": f"Lease {index}", "text": "Either side"}) for index in range(99)]
    lines += ["{broken", json.dumps({"title": "Boathouse", "text": TERMS})]
    Path("docs.jsonl").write_text("\n".join(lines))
    docs = Collection.open("docs.jsonl")
    assert "line 100" in caplog.text
    prediction = reader.answer("How long for the boathouse?", docs=docs, max_passages=1)
    assert (prediction["text"], prediction["document"]) == ("ninety days", "Boathouse")
    assert prediction["document_line"] == 101

    limited = reader.answer("How long?", docs=docs)
    assert (limited["text"], limited["document"]) == (None, None)
    assert limited["read"] == pytest.approx(30 * 11 / (99 * 11 + len(TERMS)), abs=1e-3)
    assert reader.answer("How long?", docs=docs, read_all=True)["text"] == "ninety days"


def test_each_writes_one_escaped_csv_row_per_question_and_document(mrc, checkpoint, directory):
    for name in ("a.txt", "b.txt"):
        (directory / name).write_text("=1+1")
    Path("questions.csv").write_text('Question\nWhat, in short?\n"Who?"\n')
    arguments = ["predict", "--model", checkpoint, "--docs", directory, "--always-answer"]
    result = mrc(*arguments, "questions.csv", "--each", "--format", "csv")
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [(row["question"], Path(row["prediction_document"]).name) for row in rows] == [
        (question, name) for question in ("What, in short?", "Who?") for name in ("a.txt", "b.txt")
    ]
    assert {row["prediction_excerpt"] for row in rows} == {"'=1+1"}
    assert ".txt, line 1  [" in mrc(*arguments, "--question", "Who?", "--format", "table").stdout


def test_terminal_shows_every_citation_field(capfd):
    citation = {"document": "a.pdf", "page": 2, "document_line": 7, "section": ["Fees", "Late"]}
    answer = {"text": "9", "start": 0, "end": 1, "confidence": 0.5, "excerpt": "9", "ocr": True}
    record = {"question": "Fee?", "prediction": citation | answer}
    write_answers([record], Format.TABLE, None, False)
    assert "9  a.pdf, page 2, line 7 (OCR)  § Fees > Late  [0, 1)" in capfd.readouterr().out
