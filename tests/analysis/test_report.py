import re
from xml.etree import ElementTree

import matplotlib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrc_cli.analysis import report
from mrc_cli.analysis.report import charts

MARKUP = '<b>"石桥" & cầu</b>'
SVG = "<svg.*</svg>"


def render_blocks(*blocks, title="t"):
    return report.render_page(report.Page(title, [report.Section(title, blocks, title)], title))


def parse_element(page, pattern):
    return ElementTree.fromstring(re.search(pattern, page, re.DOTALL)[0])


def test_markup_is_escaped_in_every_block():
    page = render_blocks(
        report.Summary({MARKUP: MARKUP}, MARKUP),
        report.Table([{MARKUP: [MARKUP]}], MARKUP),
        report.BarChart([MARKUP], {MARKUP: [1], "b": [None]}, MARKUP),
        report.LineChart({MARKUP: [(1, 2)], "b": []}, MARKUP, MARKUP),
        report.WordCloud({MARKUP: 3}, MARKUP, MARKUP),
        report.Passage(MARKUP, [report.Mark(0, 3)], MARKUP, [(MARKUP, MARKUP)], MARKUP),
        title=MARKUP,
    )
    assert "<b>" not in page
    assert '"石桥"' not in page
    assert MARKUP in parse_element(page, "<table>.*</table>").itertext()
    assert not re.search(r"<script|<link|src=|url\(|https?:", page)


def test_overlapping_marks_split_the_passage():
    marks = [report.Mark(1, 4, "gold"), report.Mark(3, 6, "predicted")]
    passage = parse_element(
        render_blocks(report.Passage("𠮷石桥下面等潮", marks)), '<p class="passage">.*?</p>'
    )
    assert "".join(passage.itertext()) == "𠮷石桥下面等潮"
    assert [(mark.get("class"), mark.text) for mark in passage] == [
        ("gold", "石桥"),
        ("gold predicted", "下"),
        ("predicted", "面等"),
    ]


def test_long_passage_is_elided_around_marks():
    page = render_blocks(
        report.Passage("x" * 50_000 + "KEY" + "y" * 50_000, [report.Mark(50_000, 50_003)])
    )
    assert 'xxx<mark class="gold">KEY</mark>yyy' in page
    assert len(page) < 10_000


@pytest.mark.parametrize(("label", "dimension"), [("a", 1), ("很长的标签" * 30, 0)])
def test_bar_lengths_are_proportional_to_values(label, dimension):
    svg = parse_element(render_blocks(report.BarChart([label, "b"], {"s": [20, 80]})), SVG)
    lengths = []
    for bar in svg.findall(".//g[title]/path"):
        coordinates = [float(number) for number in re.findall(r"[\d.]+", bar.get("d"))]
        lengths.append(max(coordinates[dimension::2]) - min(coordinates[dimension::2]))
    short, long = lengths
    assert long == pytest.approx(4 * short, abs=0.5)


@given(st.lists(st.integers(-(10**9), 10**9).map(lambda number: number / 1000), max_size=5))
def test_ticks_cover_all_values(values):
    ticks = charts.compute_ticks(values)
    assert 2 <= len(ticks) <= 8
    tolerance = 1e-4 * (ticks[-1] - ticks[0])
    assert all(ticks[0] - tolerance <= value <= ticks[-1] + tolerance for value in values)


@pytest.mark.filterwarnings("error")
def test_chart_labels_are_literal_text_in_the_page_font_and_colours():
    labels = ["石桥", "cầu đá", r"$\x$", "a\x1b\ud800b"]
    page = render_blocks(report.BarChart(labels, {"s": [1, 2, 3, 4]}))
    svg = parse_element(page.replace("\x1b\ud800", ""), SVG)  # tooltips keep these characters
    texts = {element.text: element.get("style") for element in svg.iter("text")}
    assert texts.keys() >= {*labels[:3], "a  b"}
    assert "fill: var(--text)" in texts["石桥"]
    assert "font-family" not in texts["石桥"]


def test_charts_are_deterministic_and_have_unique_ids():
    blocks = [report.LineChart({"a": [(1, 2), (2, 3)]}), report.BarChart(["a"], {"s": [1]})] * 2
    page = render_blocks(*blocks)
    with matplotlib.rc_context({"text.usetex": True, "lines.markersize": 20}):
        assert render_blocks(*blocks) == page
    ids = re.findall(r' id="(.*?)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r' href="#(.*?)"', page)) <= set(ids)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "chart", [report.BarChart([], {}), report.BarChart(["a"], {"s": [None]}), report.LineChart({})]
)
def test_empty_chart_renders(chart):
    assert "<svg" in render_blocks(chart)
