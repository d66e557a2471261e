import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.features.passages import needs_ranking, split_passages
from mrc_cli.features.subwords import is_blank

PARAGRAPH = " ".join(f"The mill had wheel number {index}." for index in range(20))
FRAGMENTS = ["word ", "x" * 90, "Stop. ", "\n", "\r\n\r\n", "石桥", "。", "é", "  ", "\u200b"]


def split_texts(text, size=1000):
    return [text[start:end] for start, end in split_passages(text, size)]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=200).map("".join))
def test_passages_cover_the_text_and_have_bounded_size(text):
    spans = list(split_passages(text, 60))
    covered = {index for start, end in spans for index in range(start, end)}
    assert all(is_blank(char) for index, char in enumerate(text) if index not in covered)
    assert spans == sorted(spans)
    assert all(0 < len(text[start:end].encode()) <= 4 * 60 for start, end in spans)


@pytest.mark.parametrize("separator", ["\n", "\n\n", "\r\n\r\n", "\r"])
def test_paragraphs_are_not_split_and_keep_their_headings(separator):
    text = separator.join([PARAGRAPH, "## Wheels", PARAGRAPH, PARAGRAPH])
    assert split_texts(text) == [PARAGRAPH, f"## Wheels{separator}{PARAGRAPH}", PARAGRAPH]


def test_wrapped_lines_are_not_split_inside_a_sentence():
    passages = split_texts("\n\n".join([textwrap.fill(PARAGRAPH, 70)] * 5))
    assert len(passages) > 3 and all(passage.endswith(".") for passage in passages)


@pytest.mark.parametrize(
    "sentence", ["Wheel {} turns slowly. ", "第{}个水车转得很慢。", "part {} of it "]
)
def test_adjacent_sentences_occur_together_in_one_passage(sentence):
    units = [sentence.format(index) for index in range(400)]
    passages = split_texts("".join(units))
    assert len(passages) > 5
    for index in range(399):
        assert any((units[index] + units[index + 1]).strip() in passage for passage in passages)


@pytest.mark.parametrize(("before", "after"), [("by John F.", "Kennedy"), ("as follows:", "Ten")])
def test_initials_and_colons_do_not_end_a_passage(before, after):
    prefix = PARAGRAPH if before.endswith(":") else PARAGRAPH[:490] + "\nand"
    passages = split_texts(f"{prefix} {before}\n{after} {PARAGRAPH}")
    assert any(f"{before}\n{after}" in passage for passage in passages)


def test_only_long_or_numerous_texts_need_ranking():
    assert not needs_ranking(["桥" * 1000]) and not needs_ranking(["word " * 850])
    assert needs_ranking(["桥" * 2000]) and needs_ranking(["short"] * 5)
