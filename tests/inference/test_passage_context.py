import pytest

from mrc_cli import Reader
from mrc_cli.features.passage_windows import iter_passage_windows
from mrc_cli.features.windows import QuestionFeaturiser, WindowConfig
from mrc_cli.records import Span
from tests.toys import create_byte_tokenizer, create_stub_engine, create_wordpiece_tokenizer

FEATURISER = QuestionFeaturiser(create_byte_tokenizer(), WindowConfig(96, 16, 24, None))


def build_windows(text, start, headings=()):
    """Return the decoded context of each window, and its characters that can be an answer."""
    question, passage = FEATURISER.encode_question_ids("Who?"), Span(0, start, len(text))
    contexts, visible_texts = [], []
    for window in iter_passage_windows(FEATURISER, question, text, passage, headings):
        assert len(window.inputs["ids"]) <= 96
        tokens = window.tokens
        pieces = map(FEATURISER.tokenizer.tokenizer.id_to_token, tokens.ids.tolist())
        contexts.append("".join(pieces).replace("Ġ", " ").replace("Ċ", "\n"))
        spans = zip(tokens.starts, tokens.ends, strict=True)
        visible_texts.append("".join(text[first:last] for first, last in spans))
    return contexts, visible_texts


@pytest.mark.parametrize("headings", [("Manual", "Fuel"), ("Manual", "Long " * 90, "Fuel")])
def test_headings_start_every_window_and_are_never_an_answer(headings):
    contexts, visible_texts = build_windows("Intro. " + "xyz " * 60, 7, headings)
    assert len(contexts) > 1
    assert all(context.startswith("Manual.") and "Fuel." in context for context in contexts)
    assert set("".join(visible_texts)) == set("xyz")


def test_heading_that_starts_the_passage_is_not_repeated():
    (context,), _ = build_windows("## Fuel\nUse diesel.", 0, ("Manual", "Fuel"))
    assert context.startswith("Manual.") and context.count("Fuel") == 1


def test_passage_inside_a_table_is_read_with_its_headers():
    text = "| Boat | Seats |\r\n|--|--|\r\n| Tern | 8 |\r\n| Heron | 40 |"
    (context,), visible_texts = build_windows(text, text.index("| Heron"))
    assert context == "Boat, Seats. The Seats of Heron is 40.\n"
    assert visible_texts == ["Heron4040"]  # each digit maps to the whole number


def test_row_of_a_long_table_is_found_without_reading_the_rest():
    rows = [f"| Boat{index} | {'zebra' if index == 250 else 'plain'} |" for index in range(400)]
    text = "\n".join(["| Name | Flag |", "|---|---|", *rows])
    reader = Reader(create_stub_engine(create_wordpiece_tokenizer(text), "zebra"))
    prediction = reader.answer("What is the flag of Boat250?", text)
    assert (prediction["text"], prediction["start"]) == ("zebra", text.index("zebra"))
    assert prediction["read"] < 0.3
