import pytest

from mrc_cli.errors import MrcError
from tests.documents.parsing import find_block, list_blocks, parse_content


@pytest.fixture
def parse_html(tmp_path):
    return lambda content: parse_content(tmp_path / "page.html", content)


@pytest.mark.parametrize(
    "markup",
    [
        "<script>x = '<p>no</p>'</script>",
        "<!-- no -->",
        "<nav>no</nav>",
        "<div role=navigation>no</div>",
        "<div class=site-menu><a href=a.html>no</a></div>",
        "<span hidden>no</span>",
        "<b style='color:red; display: none'>no</b>",
        "<style>p{margin:0} .off, #x {display:none}</style><i class='a off'>no</i>",
        "<ruby><rt>no</rt></ruby>",
    ],
)
def test_non_content_is_removed(parse_html, markup):
    assert parse_html(f"<div>Gate {markup} four</div>").text == "Gate four\n\n"


@pytest.mark.parametrize(
    "markup",
    [
        "<div class=menu>Soup</div>",
        "<style>@media print{.a{display:none}}</style><p class=a>Soup",
        "<style>.tab{display:none} .tab.on{display:block}</style><p class='tab on'>Soup",
        "<html><body></body></html><p>Soup",
    ],
)
def test_content_is_kept(parse_html, markup):
    assert parse_html(markup).text == "Soup\n\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_blocks_have_sections_and_lines(parse_html, newline):
    lines = [
        "<title>Ferry</title><h1>Trips<a href=#t>¶</a></h1>",
        "<ul><li><a href=#fares>Fares</a></ul><h2>Fares</h2><p>",
        "Ten <b>eu</b>ros &amp;\n10<sup>3</sup> points<br>daily",
        "<ol type=i start=4><li>Queue<li>Pay</ol><pre>a\n  b</pre>",
    ]
    document = parse_html("\n".join(lines).replace("\n", newline))
    assert document.title == "Ferry"
    assert list_blocks(document) == [
        ("heading", "Trips"),
        ("contents", "Fares"),
        ("heading", "Fares"),
        ("paragraph", "Ten euros & 10^3 points\ndaily"),
        ("list_item", "iv. Queue"),
        ("list_item", "v. Pay"),
        ("paragraph", "a\n  b"),
    ]
    assert [block.line for block in document.blocks] == [1, 2, 2, 3, 5, 5, 5]
    assert document.blocks[-1].section == ("Trips", "Fares")


def test_line_numbers_exceed_16_bits(parse_html):
    assert parse_html("<p>a</p>" + "\n" * 70_000 + "<p>b</p>").blocks[1].line == 70_001


def test_merged_cells_have_all_their_headers(parse_html):
    document = parse_html(
        "<table><caption>Fares</caption><tr><th rowspan=2>Route<th colspan=2>Adult\n"
        "<tr><th>Single<th>Return\n<tr><td>Isle<td>4<td><p>7</p><p>euros</p></table>"
    )
    cell = find_block(document, "7 euros")
    assert (cell.headers, cell.line) == (("Isle", "Adult Return"), 3)
    assert list_blocks(document)[0] == ("paragraph", "Fares")


@pytest.mark.parametrize(
    "table",
    [
        "<table role=presentation><tr><td>a<td>b<tr><td>c<td>d</table>",
        "<table><tr><td>a<td>b<td>c<td>d</table>",
        "<table><tr><td><h2>a</h2><td>b<tr><td>c<td>d</table>",
        "<table><tr><td>a<td>b<tr><td>c<td><table><tr><td>d</table></table>",
    ],
)
def test_layout_table_is_prose(parse_html, table):
    assert parse_html(table).text.split() == list("abcd")


def test_row_headers_alone_give_fields(parse_html):
    document = parse_html("<table><tr><th>Built<td>1931<tr><th>Length<td>20 m</table>")
    assert list_blocks(document) == [("field", "Built: 1931"), ("field", "Length: 20 m")]


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
def test_declared_encoding_is_a_fallback(parse_html, encoding):
    assert parse_html("<meta charset=gbk><p>渡船八点开".encode(encoding)).text == "渡船八点开\n\n"


def test_unread_text_is_reported(parse_html):
    assert "scripts but no text" in parse_html("<script>render()</script>").errors[0]
    document = parse_html("<p>start</p>" + "<div>" * 3000 + "end")
    assert "start" in document.text and ("end" in document.text or document.errors)


def test_spans_are_limited(parse_html):
    with pytest.raises(MrcError, match="merged cells"):
        parse_html("<table>" + "<tr><td colspan=1000 rowspan=0>a<td>b" * 1000)
