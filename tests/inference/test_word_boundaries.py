import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.features.windows import WindowConfig
from mrc_cli.languages.word_boundaries import expand_to_words
from tests.toys import create_byte_tokenizer, create_stub_reader


@pytest.mark.parametrize(
    ("marked_text", "expected"),
    [
        ("Nora Lin[dq]vist left", "Lindqvist"),
        ("the [1980]s", "1980s"),
        ("paid 1,[250].75, twice", "1,250.75"),
        ("[2.]5 m", "2.5"),
        ("2[.5] m", "2.5"),
        ("[Oslo]-based", "Oslo"),
        ("[Nora]'s", "Nora"),
        ("[water]\xadproof", "water\xadproof"),
        ("main\xad\n[tenance]", "main\xad\ntenance"),
        ("[Hue]\u0302\u0301 city", "Hue\u0302\u0301"),
        ("于20[19]年建成", "2019"),
        ("用USB[接]口", "接"),
        ("ภา[ษา]ไทย", "ษา"),
        ("[서울]에서", "서울"),
        ("[ab]" + "c" * 500, "ab"),
    ],
)
def test_span_expansion(marked_text, expected):
    before, selected, after = re.split(r"[\[\]]", marked_text)
    text = before + selected + after
    start, end = expand_to_words(text, len(before), len(before + selected))
    assert text[start:end] == expected


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.lists(st.text("aéb1", min_size=1, max_size=9), min_size=1, max_size=5))
def test_answers_end_at_word_boundaries_when_windows_split_words(words):
    text = " ".join(words)
    reader = create_stub_reader(
        create_byte_tokenizer(), window_config=WindowConfig(16, 2, 4, None), lang="en"
    )
    prediction = reader.answer("Who?", text, top_k=6, always_answer=True)
    candidates = [prediction, *prediction["alternatives"]]
    assert all(f" {candidate['text']} " in f" {text} " for candidate in candidates)
    assert len({(candidate["start"], candidate["end"]) for candidate in candidates}) == len(
        candidates
    )


def test_top_k_is_filled_when_many_token_spans_are_one_word():
    reader = create_stub_reader(create_byte_tokenizer(), lang="en")
    prediction = reader.answer("Who?", "a" * 20 + " b", top_k=3, always_answer=True)
    assert len(prediction["alternatives"]) == 2
