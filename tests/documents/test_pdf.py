"""Text, reading order, structure and failures of PDF documents."""

from bisect import bisect_right

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont
from reportlab.pdfgen.canvas import Canvas

from mrc_cli.documents.pdf import parse_pdf
from mrc_cli.errors import MrcError

pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))


@pytest.fixture
def canvas(tmp_path):
    return Canvas(str(tmp_path / "a.pdf"))


@pytest.fixture
def parse(canvas, tmp_path):
    def save_and_parse():
        canvas.save()
        return parse_pdf(tmp_path / "a.pdf", "utf-8")

    return save_and_parse


def draw_lines(canvas, lines, x=60, y=700, font="Helvetica", size=10):
    canvas.setFont(font, size)
    for index, line in enumerate(lines):
        canvas.drawString(x, y - 1.2 * size * index, line)


def draw_cells(canvas, rows, xs=(60, 200, 340), y=700):
    canvas.setFont("Helvetica", 10)
    for index, row in enumerate(rows):
        for x, text in zip(xs, row, strict=False):
            canvas.drawString(x + 4, y - 14 - 20 * index, text)


def get_texts(document, block_type="paragraph"):
    return [document.text[b.start : b.end] for b in document.blocks if b.type == block_type]


def get_page(document, text):
    return bisect_right(document.page_starts, document.text.index(text))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("equip-", "ment", "equipment"),
        ("EQUIP-", "MENT", "EQUIPMENT"),
        ("twelve-", "month", "twelve-month"),
        ("TR-", "208", "TR-208"),
        ("2019-", "2021", "2019-2021"),
        ("Lund-", "Okafor", "Lund-Okafor"),
        ("non-", "exclusive", "non-exclusive"),
        ("state-of-", "the-art", "state-of-the-art"),
        ("short-", "and long-term", "short- and long-term"),
        ("zorbix, a zor-", "bix", "zorbix, a zorbix"),
        ("data-base, a data-", "base", "data-base, a data-base"),
        ("depart-", "ment and there-\nfore", "department and therefore"),
    ],
)
def test_only_line_break_hyphens_are_removed(canvas, parse, first, second, expected):
    draw_lines(canvas, f"The form mentions {first}\n{second} in one place.".split("\n"))
    assert get_texts(parse()) == [f"The form mentions {expected} in one place."]


@pytest.mark.parametrize("is_drawn_by_row", [True, False])
@pytest.mark.parametrize("column_count", [2, 3])
def test_columns_are_read_in_order(canvas, parse, is_drawn_by_row, column_count):
    title = "This title is long enough to extend over each gutter between the columns on the page."
    columns = [
        [
            f"The ferry to {name} sails at",
            "noon unless the wind is too",
            "strong for a safe crossing.",
        ]
        for name in ["Arran", "Bute", "Coll"][:column_count]
    ]
    cells = [(row, column) for row in range(3) for column in range(column_count)]
    draw_lines(canvas, [title], y=730)
    for row, column in sorted(cells, key=lambda cell: cell if is_drawn_by_row else cell[::-1]):
        draw_lines(canvas, [columns[column][row]], 60 + 160 * column, 700 - 12 * row)
    assert get_texts(parse()) == [title, *map(" ".join, columns)]


def test_labels_stay_beside_their_values(canvas, parse):
    draw_cells(canvas, [["Hull colour", "green"], ["Home port", "Oban"], ["Built", "1998"]])
    assert parse().text.split() == "Hull colour green Home port Oban Built 1998".split()  # noqa: SIM905


@pytest.mark.parametrize("footer", ["{}", "- {} -", "Page {} of 4", "Crew handbook | {}"])
def test_sentences_continue_past_running_headers_and_footers(canvas, parse, footer):
    bodies = ["Lifeboats are inspected by the", "Chief Officer and by the assis-", "tant engineer."]
    for number, body in enumerate([*bodies, "Drills are weekly."], 1):
        draw_lines(canvas, ["Skerry Lines"], y=800)
        draw_lines(canvas, [body])
        draw_lines(canvas, [footer.format(number)], y=40)
        canvas.showPage()
    document = parse()
    assert get_texts(document) == [
        "Skerry Lines",
        "Lifeboats are inspected by the Chief Officer and by the assistant engineer.",
        "Drills are weekly.",
    ]
    starts = [document.text[start : start + 4] for start in document.page_starts]
    assert starts == ["Sker", "Chie", "tant", "Dril"]


def test_numbered_titles_and_repeated_footers_are_not_lost(canvas, parse):
    for day, port in enumerate(["Mull", "Iona", "Tiree"], 1):
        draw_lines(canvas, [f"Day {day}"], y=800)
        draw_lines(canvas, [f"We visit {port}."])
        draw_lines(canvas, ["Printed by Skerry Lines"], y=40)
        canvas.showPage()
    document = parse()
    assert [get_page(document, f"Day {day}") for day in (1, 2, 3)] == [1, 2, 3]
    assert document.text.count("Printed by Skerry Lines") == 1


def test_chinese_lines_are_joined_without_spaces(canvas, parse):
    draw_lines(
        canvas, ["渡轮每天早上七点从东码头出发，经过灯", "塔以后到达小岛。"], font="STSong-Light"
    )
    assert get_texts(parse()) == ["渡轮每天早上七点从东码头出发，经过灯塔以后到达小岛。"]


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_rotated_pages_are_read_upright(canvas, parse, angle):
    canvas.translate(300, 400)
    canvas.rotate(angle)
    draw_lines(canvas, ["The anchor is stowed in", "the forward locker."], 0, 0)
    canvas.rotate(45)
    draw_lines(canvas, ["DRAFT"], 0, -20, size=30)
    assert get_texts(parse()) == ["The anchor is stowed in the forward locker.", "DRAFT"]


@pytest.mark.parametrize("source", ["outline", "font size", "numbering"])
def test_headings_give_the_section_path(canvas, parse, source):
    titles = [("1. Engines", 0), ("1.1 Fuel", 1), ("2. Cabins", 0)]
    for index, (title, level) in enumerate(titles):
        font = "Helvetica-Bold" if source == "numbering" else "Helvetica"
        size = 18 - 4 * level if source == "font size" else 10
        draw_lines(canvas, [title], y=700 - 80 * index, font=font, size=size)
        draw_lines(canvas, ["The crew checks this every day."], y=670 - 80 * index)
        if source == "outline":
            canvas.bookmarkPage(title)
            canvas.addOutlineEntry(title.split()[1], title, level)
    sections = [block.section for block in parse().blocks if block.type == "paragraph"]
    assert sections == [("1. Engines",), ("1. Engines", "1.1 Fuel"), ("2. Cabins",)]


@pytest.mark.parametrize(
    ("title", "numbers", "is_contents"),
    [("Contents", [1, 2, 2], True), ("Index", [2, 1, 2], True), ("Fares", [12, 30, 45], False)],
)
def test_contents_are_distinguished_from_price_lists(canvas, parse, title, numbers, is_contents):
    names = ["Bicycles", "Cars", "Vans"]
    draw_lines(canvas, [title, *map("{} .......... {}".format, names, numbers)])
    canvas.showPage()
    draw_lines(canvas, ["Vehicles board first."])
    expected = ["\n".join(map("{} … {}".format, names, numbers))] if is_contents else []
    assert get_texts(parse(), "contents") == expected


@pytest.mark.parametrize("ruling", ["grid", "rectangles", "filled", "inner", "vertical", "none"])
def test_table_cells_have_their_headers(canvas, parse, ruling):
    xs, ys = [60, 200, 340, 480], [700, 680, 660, 640]
    if ruling == "rectangles":
        for x in xs[:-1]:
            for y in ys[1:]:
                canvas.rect(x, y, 140, 20)
    elif ruling == "filled":
        for x, y in zip(xs, ys, strict=True):
            canvas.rect(x, 640, 0.5, 60, stroke=0, fill=1)
            canvas.rect(60, y, 420, 0.5, stroke=0, fill=1)
    elif ruling == "inner":
        canvas.lines([(x, 640, x, 700) for x in xs[1:3]] + [(60, y, 480, y) for y in ys[1:3]])
    elif ruling != "none":
        canvas.grid(xs, ys if ruling == "grid" else [700, 680, 640])
    draw_cells(canvas, [["Route", "Adult", "Child"], ["Mull", "14", "7"], ["Iona", "22", "11"]])
    draw_lines(canvas, ["Fares include tax."], y=600)
    document = parse()
    headers = {document.text[block.start : block.end]: block.headers for block in document.blocks}
    assert headers["7"] == ("Mull", "Child") and headers["22"] == ("Iona", "Adult")
    assert document.text.endswith("|\n\nFares include tax.\n\n")


def test_merged_cells_repeat_and_headers_continue_on_the_next_page(canvas, parse):
    canvas.grid([60, 200, 480], [100, 80])
    canvas.grid([60, 200, 340, 480], [80, 60])
    draw_cells(canvas, [["Route", "Fare"], ["Mull", "14", "7"]], y=100)
    canvas.showPage()
    canvas.grid([60, 200, 340, 480], [700, 680, 660])
    draw_cells(canvas, [["Iona", "22", "11"], ["Coll", "30", "15"]])
    document = parse()
    assert document.text.count("| Route | Fare | Fare |") == 2
    assert get_page(document, "Mull") == 1 and get_page(document, "Iona") == 2


def test_a_frame_is_not_a_table(canvas, parse):
    canvas.rect(40, 40, 500, 750)
    draw_lines(canvas, ["Dogs travel free."])
    assert parse().text == "Dogs travel free.\n\n"


def test_filled_fields_are_read_with_their_labels(canvas, parse):
    form, size = canvas.acroForm, {"width": 100, "height": 16}
    for index, label in enumerate(["Vessel:", "Berth:", "PIN:", "Class:", "She carries"]):
        draw_lines(canvas, [label], y=700 - 40 * index)
    form.textfield(name="f1", value="Marigold", x=120, y=696, **size)
    form.textfield(name="f2", value="", x=120, y=656, **size)
    form.textfield(name="f3", value="7391", fieldFlags="password", x=120, y=616, **size)
    form.choice(name="f4", value="Yacht", options=["Tug", "Yacht"], x=120, y=576, **size)
    form.textfield(name="f5", value="40", x=120, y=536, **size)
    draw_lines(canvas, ["passengers."], 225, 540)
    form.checkbox(name="f6", checked=True, x=60, y=496, size=14)
    draw_lines(canvas, ["Insured"], 80, 500)
    form.textfield(name="f7", tooltip="Call sign", value="GBXY", x=120, y=400, **size)
    document = parse()
    fields = ["Vessel: Marigold", "Class: Yacht", "Insured: Yes", "Call sign: GBXY"]
    assert get_texts(document, "field") == fields
    assert "She carries 40 passengers." in document.text and "7391" not in document.text


def test_unreadable_files_are_named_with_the_cause(tmp_path):
    path = tmp_path / "a.pdf"
    for password, text, message in [("secret", "Text", "encrypted"), (None, "", "has no text")]:
        canvas = Canvas(str(path), encrypt=password)
        draw_lines(canvas, [text])
        canvas.save()
        with pytest.raises(MrcError, match=message):
            parse_pdf(path, "utf-8")
    for content in (path.read_bytes()[:200], b""):
        path.write_bytes(content)
        with pytest.raises(MrcError, match="damaged"):
            parse_pdf(path, "utf-8")


def test_a_damaged_page_costs_only_that_page(canvas, tmp_path):
    draw_lines(canvas, ["Dogs travel free."])
    canvas.save()
    path = tmp_path / "a.pdf"
    path.write_bytes(path.read_bytes().replace(b"/Count 1", b"/Count 2"))
    document = parse_pdf(path, "utf-8")
    assert "Dogs" in document.text
    assert document.errors[0].startswith("page 2: the page is damaged")


PLACEMENTS = st.tuples(st.integers(0, 4), st.integers(0, 12), st.sampled_from([8, 10, 16]))


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.lists(PLACEMENTS, min_size=1, max_size=30), min_size=1, max_size=3))
def test_every_word_is_extracted_once_on_its_page(tmp_path, pages):
    canvas, expected_pages = Canvas(str(tmp_path / "a.pdf")), {}
    for number, placements in enumerate(pages, 1):
        for (column, row), size in {(c, r): size for c, r, size in placements}.items():
            word = f"w{'abc'[number - 1]}{'abcde'[column]}{'abcdefghijklm'[row]}z"
            draw_lines(canvas, [word], 40 + 105 * column, 650 - 18 * row, size=size)
            expected_pages[word] = number
        canvas.showPage()
    canvas.save()
    document = parse_pdf(tmp_path / "a.pdf", "utf-8")
    assert {word: get_page(document, word) for word in expected_pages} == expected_pages
    assert all(document.text.count(word) == 1 for word in expected_pages)
