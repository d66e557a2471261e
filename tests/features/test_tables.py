import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.features.normalisation import build_context_view, normalise_text
from mrc_cli.features.passages import split_passages
from mrc_cli.features.table_passages import clip_to_cell, find_table_header
from mrc_cli.features.tables import iter_table_cells
from mrc_cli.features.words import WordTokenizer

FRAGMENTS = [
    "|",
    " | ",
    "\n",
    "\r\n",
    "|---|",
    "\n--|--\n",
    "\\|",
    "ab",
    "12",
    "2019",
    "港",
    ":",
    " ",
]


def format_table(*rows):
    """Format comma-separated rows as a pipe table with the first row marked as its header."""
    lines = [f"| {row.replace(',', ' | ')} |" for row in rows]
    lines.insert(1, "|" + "---|" * (rows[0].count(",") + 1))
    return "\n".join(lines) + "\n"


def get_headers(text):
    return {text[start:end]: tuple(headers) for start, end, *headers in iter_table_cells(text)}


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["Boat,Seats", "Heron,40"], "Boat, Seats. The Seats of Heron is 40.\n"),
        ([",2031", "Fares,(7)"], "2031. Fares in 2031 is (7).\n"),
        (["船,座位", "白鹭,40"], "船，座位。白鹭的座位是40。\n"),
        (["Tàu,Số ghế", "Hải Âu,40"], "Tàu, Số ghế. Số ghế của Hải Âu là 40.\n"),
        ([",", "Pier,North"], "Pier is North.\n"),
    ],
)
def test_cells_are_rewritten_as_sentences(rows, expected):
    assert build_context_view(format_table(*rows)).text == expected


@pytest.mark.parametrize(
    "text",
    [
        "Boat | Seats\n--- | ---\nHeron | 40",
        "| Boat | Seats |\r\n|:--|--:|\r\n| Heron | 40 |\r\n",
        "  |Boat|Seats\n  |-|-\n  |Heron   |   40\n",
    ],
)
def test_pipe_styles_and_line_endings_are_equivalent(text):
    assert get_headers(text)["40"] == ("Heron", "Seats")
    assert build_context_view(text).text == "Boat, Seats. The Seats of Heron is 40.\n"


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([",2030,,2031,", ",In,Out,In,Out", "Heron,1,2,3,40"], ("Heron", "2031 Out")),
        ([",,East,,,West,", ",a,b,c,a,b,c", "Heron,1,2,3,40,5,6"], ("Heron", "West a")),
        (["Boat,Seats,Seats", "Boat,Upper,Lower", "Heron,8,40"], ("Heron", "Seats Lower")),
        (["Fleet,Fleet,Fleet", "Boat,Pier,Seats", "Heron,North,40"], ("Heron", "Seats")),
        (["Boat,Built,Seats", "Heron,1990,none", "Tern,1995,40"], ("Tern", "Seats")),
        (["Boat,Seats", "Ferries:,", "Heron,40"], ("Ferries Heron", "Seats")),
        (["Boat,Seats", "Ferries,Ferries", "Heron,40"], ("Ferries Heron", "Seats")),
        (["Boat,Seats", "Ferries,", "Heron,8", "Total,8", "Tug,40"], ("Tug", "Seats")),
        (["Pier,Boat,Seats", "North,Tern,8", "North,Heron,40"], ("North Heron", "Seats")),
        (["Pier,Boat,Seats", "North,Tern,8", ",Heron,40"], ("North Heron", "Seats")),
        (["No.,Boat,Seats", "1,Heron,40"], ("1 Heron", "Seats")),
        (["Boat,Seats", r"A\|B,40"], (r"A\|B", "Seats")),
        (["Boat,Seats", "Heron,8,40"], ("Heron", "")),
    ],
)
def test_cell_headers_follow_the_layout(rows, expected):
    assert get_headers(format_table(*rows))["40"] == expected


@pytest.mark.parametrize(
    "text", ["Run ls | wc.\nThen cat | less.", "Timetable\n---\na | b", "a | b\n--|--\n\nEnd."]
)
def test_text_without_a_table_is_unchanged(text):
    for view in (build_context_view(text), normalise_text(text)):
        assert (view.text, view.source_spans) == (text, None)


def test_label_values_are_rewritten_only_outside_tables():
    text = "Pier: 4\n\nBoat | Note\n-|-\nHeron | Deck: 2\n\nCrew: 9"
    assert build_context_view(text).text == (
        "The Pier is 4.\n\nBoat, Note. The Note of Heron is Deck: 2.\n\nThe Crew is 9."
    )


def test_digits_map_to_the_whole_amount_and_repeated_headers_to_nothing():
    text = format_table("Item,2030,2031", "Fuel,3,$ (75)")
    view = build_context_view(text)
    offsets = np.array([view.text.index("75"), view.text.rindex("Fuel"), view.text.index("Fuel")])
    spans = zip(*view.map_spans(offsets, offsets + np.array([2, 4, 4])), strict=True)
    assert [text[start:end] for start, end in spans] == ["$ (75)", "", "Fuel"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_passage_of_a_long_table_has_whole_rows_and_headers(newline):
    rows = [f"Boat{index},{index}" for index in range(200)]
    text = f"Fleet\n\n{format_table('Name,Seats', 'Ferries:,', *rows)}".replace("\n", newline)
    view = normalise_text(text)
    spans = np.array(list(split_passages(view.text)))
    assert len(spans) > 4
    assert all("Seats" in view.text[slice(*span)] for span in spans)
    source_spans = list(zip(*view.map_spans(*spans.T), strict=True))
    assert newline.join(text[start:end] for start, end in source_spans) == text.rstrip()
    for start, end in source_spans[1:]:
        sentences = build_context_view(find_table_header(text, start) + text[start:end]).text
        assert sentences.count("The Seats of Ferries Boat") == text[start:end].count("Boat")


def test_view_size_is_linear_with_a_long_header():
    text = format_table(f"Name,{'x' * 20_000}", *["a,1"] * 2000)
    assert len(normalise_text(text).text) < 12 * len(text)
    assert len(build_context_view(text).text) < 12 * len(text)


@pytest.mark.parametrize(
    ("span", "expected"),
    [("a | b", "a | b"), ("e f", "e f"), ("f | g", "g"), ("g\r\nh", "h"), (r"i\|j", r"i\|j")],
)
def test_span_is_clipped_to_one_cell_only_in_a_table(span, expected):
    text = "a | b\n\nc | d\n--|--\ne f | g\r\nh | i\\|j |"
    start = text.index(span)
    assert text[slice(*clip_to_cell(text, start, start + len(span)))] == expected


@settings(derandomize=True, deadline=None, max_examples=200)
@given(text=st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_any_table_gives_ordered_token_spans_and_cells(text):
    text = f"ab | ab\n--|--\n12 | {text}"
    tokens = WordTokenizer(None, ["en"]).encode(text)
    assert (np.diff(tokens.starts) >= 0).all() and tokens.ends.max() <= len(text)
    offsets = [offset for cell in iter_table_cells(text) for offset in cell[:2]]
    assert offsets == sorted(offsets)
    view = normalise_text(text).text
    passages = "".join(view[start:end] for start, end in split_passages(view))
    assert "".join(passages.split()) == "".join(view.split())


def test_token_that_joins_a_cell_and_its_terminator_excludes_the_pipe():
    text = format_table("Item,2030,2031", "Fuel,(75),3")
    view = build_context_view(text)
    offset = np.array([view.text.index(").")])
    (start,), (end,) = view.map_spans(offset, offset + 2)
    assert text[start:end] == "(75)"
