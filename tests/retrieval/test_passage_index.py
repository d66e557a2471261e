from math import log

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.document import Block, Document
from mrc_cli.records import Span
from mrc_cli.retrieval.passage_index import PassageIndex
from mrc_cli.retrieval.postings import Postings, count_terms
from mrc_cli.retrieval.structure import get_heading_path, locate_span, split_sections

WORDS = st.sampled_from(["oak", "elm", "fir", "ash", "yew"])


def rank_texts(document, question):
    postings = Postings.build([count_terms(document, "")])
    index = PassageIndex([document.text], [postings], np.arange(1), lambda *_: ())
    ranking = index.rank_passages(index.score_passages(question), None)
    return [document.text[start:end] for _, start, end in ranking.spans[ranking.scores > 0]]


@given(st.lists(st.lists(WORDS, min_size=1), min_size=1), st.lists(WORDS))
def test_scores_follow_the_bm25_formula(passages, question):
    mean_length = sum(len(words) + 1 for words in passages) / len(passages)

    def score_word(word, words):
        frequency = sum(word in other for other in passages)
        idf = log(1 + (len(passages) - frequency + 0.5) / (frequency + 0.5))
        norm = 0.9 * (0.6 + 0.4 * (len(words) + 1) / mean_length)
        return idf * words.count(word) / (words.count(word) + norm)

    index = PassageIndex.build([" ".join(words) for words in passages], [""] * len(passages))
    expected = [sum(score_word(word, words) for word in set(question)) for words in passages]
    assert index.score_passages(" ".join(question)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "question"),
    [("圖書館關門", "图书馆"), ("图书馆关门", "圖書館"), ("圖 書 館 關 門", "图书馆")],
)
def test_chinese_scripts_and_spacing_give_equal_scores(text, question):
    others = ["书店开门", "河边有树"]
    expected = PassageIndex.build(["图书馆关门", *others], [""] * 3).score_passages("图书馆")
    scores = PassageIndex.build([text, *others], [""] * 3).score_passages(question)
    assert scores.tolist() == expected.tolist() and scores.argmax() == 0


def test_passages_stay_in_their_section_and_match_its_heading_path():
    builder = DocumentBuilder()
    for model, litres in (("Kestrel", 8), ("Osprey", 12)):
        builder.add_heading(model, 1)
        builder.add_heading("Weight", 2)
        builder.add_text("It is light.")
        builder.add_heading("Tank", 2)
        builder.add_text(f"It holds {litres} litres.")
    document = builder.build()
    assert rank_texts(document, "Osprey tank")[0] == "Tank\n\nIt holds 12 litres."
    assert get_heading_path(document, document.text.index("Osprey")) == ("Osprey", "Weight")
    assert get_heading_path(document, document.text.index("It holds 8")) == ("Kestrel", "Tank")


@pytest.mark.parametrize(("block_type", "rank"), [("paragraph", 0), ("contents", 1)])
def test_table_of_contents_is_demoted(block_type, rank):
    builder = DocumentBuilder()
    builder.add_text("Winter storage 4", block_type)
    builder.add_heading("Care", 1)
    builder.add_text("Drain the pump and the hoses before winter storage.")
    assert rank_texts(builder.build(), "winter storage").index("Winter storage 4") == rank


@pytest.mark.parametrize("has_blocks", [True, False])
def test_every_passage_of_a_long_table_matches_its_column_headers(has_blocks):
    builder = DocumentBuilder()
    builder.add_table([["Ship", "Draught"], *([f"Vessel {n}", f"{n} m"] for n in range(300))])
    document = builder.build()
    passages = rank_texts(document if has_blocks else Document("", document.text), "draught")
    assert len(passages) > 1 and any("Vessel 299" in passage for passage in passages)


@given(st.lists(st.sampled_from(["heading", "paragraph", "contents", "table_cell", None])))
def test_sections_cover_the_text_and_isolate_contents(block_types):
    blocks = [Block(name, 5 * n, 5 * n + 4) for n, name in enumerate(block_types) if name]
    document = Document("", "word\n" * len(block_types), blocks=blocks)
    flags = [
        section.is_contents
        for section in split_sections(document)
        for _ in range(section.start, section.end)
    ]
    assert len(flags) == len(document.text)
    for name, is_contents in zip(block_types, flags[::5], strict=True):
        assert name == "heading" or is_contents == (name == "contents")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_of_a_verbatim_file_counts_any_line_end(line_end):
    text = line_end.join(["one\u2028\f", "", "three"])
    span = Span(0, text.index("three"), len(text))
    assert locate_span(Document("", text, is_verbatim=True), span)["document_line"] == 3


def test_citation_has_the_page_line_section_and_ocr_flag_of_its_block():
    builder = DocumentBuilder()
    builder.start_page()
    builder.add_heading("Fees", 1)
    builder.start_page()
    builder.line, builder.is_ocr = 7, True
    builder.add_table([["Item", "Price"], ["Mooring", "9"]])
    document = builder.build()

    def cite_word(word):
        start = document.text.index(word)
        citation = locate_span(document, Span(0, start, start + len(word)))
        return {name: value for name, value in citation.items() if "excerpt" not in name}

    assert cite_word("Fees") == {"page": 1, "section": ["Fees"]}
    expected = {"page": 2, "document_line": 7, "section": ["Fees"], "ocr": True}
    assert cite_word("Mooring") == cite_word("Price") == expected
