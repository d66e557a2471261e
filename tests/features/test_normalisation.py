import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.features.normalisation import build_context_view, normalise_text
from mrc_cli.features.text_view import Edit, TextView
from mrc_cli.features.words import SubwordAndWordTokenizer, WordTokenizer
from mrc_cli.retrieval.passage_index import PassageIndex
from mrc_cli.training.examples import build_examples
from tests.toys import create_byte_tokenizer

TOKENIZERS = [
    create_byte_tokenizer(),
    WordTokenizer(None, ["en"]),
    SubwordAndWordTokenizer(create_byte_tokenizer(), WordTokenizer(None, ["en"])),
]
FRAGMENTS = [*"a池ﬁ \t\n\r\xa0\xad\u200b\u0301：|", ": ", "Tax No", "© 2020 ", "Acme", "编号"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\xa0b\u202fc\u3000d\te", "a b c d e"),
        ("a  \u200b b\r\nc\u2028d", "a b\nc\nd"),
        ("\ufeffwater\xadproof ofﬁce main\xad\ntenance", "waterproof office maintenance"),
        ("图 书 馆 开 门 。 USB 接 口", "图书馆开门。 USB 接口"),
        ("می\u200cروم", "می\u200cروم"),
    ],
)
def test_spaces_ligatures_and_zero_width_characters_are_normalised(text, expected):
    assert normalise_text(text).text == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Order No.: 17\nTotal:\t$4", "The Order number is 17.\nThe Total is $4."),
        ("Room #：12B", "The Room number is 12B."),
        ("Owner\tAda Moss", "The Owner is Ada Moss."),
        ("- Opens: 9:30 | Desk: 4", "- The Opens is 9:30. | The Desk is 4."),
        ("Signed by: Ada Moss", "It is Signed by Ada Moss."),
        ("订单号：17 收件人：李雷", "订单号是17。收件人是李雷。"),
        ("Người nhận: Trần Thị Hoa", "Người nhận là Trần Thị Hoa."),
        ("Copyright 1999 Oak Inc.", "Copyright year is 1999. The copyright holder is Oak Inc."),
        ("© Oak. All rights reserved.", "© The copyright holder is Oak. All rights reserved."),
    ],
)
def test_label_value_lines_become_sentences(text, expected):
    assert build_context_view(text).text == expected


@pytest.mark.parametrize(
    "text",
    [
        "The ferry leaves at 9:30.\nSee https://example.org",
        "The captain said: stay aboard.",
        "Note: the pier closed. Boats now leave from the beach.",
        "Copyright law protects maps.",
        "Copyright 2011 rules also cover old maps.",
        "Clerk: Which berth is yours?\nSkipper: 14\nClerk: Thanks",
        "Ines: I sail at dawn\n\nOtto: too early\n\nInes: the tide decides",
        "船长：我明天出海。\n水手：太早了\n船长：潮水不等人",
        "(c) Tenants pay for water.",
        "Ingredients:\nflour",
        "他说：今天不开门。",
    ],
)
def test_prose_is_unchanged_and_has_no_offset_map(text):
    view = build_context_view(text)
    assert (view.text, view.source_spans) == (text, None)


def test_offsets_compose_across_edits():
    view = TextView("ab--cd").apply_edits([Edit(0, 0, "<"), Edit(2, 4, "+")])
    view = view.apply_edits([Edit(1, 2), Edit(6, 6, ">")])
    indexes = np.arange(len(view.text))
    starts, ends = view.map_spans(indexes, indexes + 1)
    assert view.text == "<b+cd>"
    assert (starts.tolist(), ends.tolist()) == ([0, 1, 2, 4, 5, 6], [0, 2, 4, 5, 6, 6])


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("space", ["\xa0", "\u202f", "  ", " \u200b"])
def test_tokens_do_not_depend_on_the_type_of_space(tokenizer, space):
    text = "The ferry leaves at noon.\nPier name: North Quay"
    variant = text.replace(" ", space)
    tokens = tokenizer.encode(variant)
    assert tokens.ids.tolist() == tokenizer.encode(text).ids.tolist()
    first, last = tokens.find_token_range(variant.index("North"), len(variant))
    assert variant[tokens.starts[first] : tokens.ends[last]] == f"North{space}Quay"


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@settings(derandomize=True, deadline=None)
@given(text=st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join))
def test_token_spans_are_ordered_and_cover_every_source_letter(tokenizer, text):
    tokens = tokenizer.encode(text)
    starts, ends = (
        tokens.starts[tokens.visible_mask].tolist(),
        tokens.ends[tokens.visible_mask].tolist(),
    )
    assert (starts, ends) == (sorted(starts), sorted(ends))
    covered = {index for span in zip(starts, ends, strict=True) for index in range(*span)}
    letters = {index for index, character in enumerate(text) if character.isalnum()}
    assert letters <= covered <= set(range(len(text)))


def test_inserted_tokens_have_empty_spans():
    text = "Pier: 4"
    tokens = WordTokenizer(None, ["en"]).encode(text)
    spans = zip(tokens.starts, tokens.ends, strict=True)
    assert [text[start:end] for start, end in spans] == ["", "Pier", "", "4", ""]


def test_training_examples_use_the_same_view_as_prediction():
    tokenizer = create_byte_tokenizer()
    answers = [{"text": "48", "start": 12}]
    record = {
        "question": "pier\xa0number",
        "context": "Pier  No:\xa0\xa0\xa048",
        "answers": answers,
    }
    (example,) = build_examples([record], tokenizer)
    decode = tokenizer.tokenizer.decode
    assert example.question.tolist() == tokenizer.tokenize("What is the pier number?").ids.tolist()
    assert example.tokens.ids.tolist() == tokenizer.tokenize("The Pier number is 48.").ids.tolist()
    assert decode(example.tokens.ids[example.span[0] : example.span[1] + 1].tolist()) == "4 8"


@pytest.mark.parametrize(
    ("question", "texts"),
    [
        ("图书馆", ["馆书图", "  图 书 馆"]),
        ("waterproof", ["water", "  water\xadproof"]),
        ("water\u200bproof", ["water", "  waterproof"]),
    ],
)
def test_retrieval_uses_normalised_terms_and_source_offsets(question, texts):
    index = PassageIndex.build(texts, ["", ""])
    assert index.rank_passages(index.score_passages(question), 1).spans.tolist() == [
        [1, 2, len(texts[1])]
    ]


def test_email_headers_name_the_sender_and_recipient():
    assert build_context_view("From: Ines\nTo: Otto\nSubject: Tides").text == (
        "The sender is Ines.\nThe recipient is Otto.\nThe Subject is Tides."
    )
