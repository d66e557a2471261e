"""Parser selection, and the formats whose text is the decoded file."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrc_cli.documents import find_parser
from tests.documents.parsing import list_blocks, parse_content

TERMS = """\
HIRE TERMS

Reference: 77-B
Deposit: 30 euros

1. Collection

Bring a passport.

1.1 Late Arrival

- Phone ahead.
- Pay the fee.

2. Damage. The hirer pays for
any broken oar.

PACKING

1. Rope

2. Bailer
"""


@pytest.mark.parametrize(
    ("name", "content", "is_supported"),
    [
        ("LICENSE", b"Use it freely.", True),
        ("run.log", b"\x1b[31mfailed\x1b[0m\n", True),
        ("notes", "Grüße".encode("utf-16"), True),
        ("secrets.md", b"# How secrets are stored", True),
        ("photo.png", b"\x89PNG\r\n\x1a\n\x00\x00", False),
        ("export", b'{"title": "a", "text": "b"}\n', False),
        ("deploy", b"-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\n", False),
        *[
            (name, b"text", False)
            for name in (
                "id_rsa",
                "site.PEM",
                ".env",
                "prod.env",
                "credentials",
                "credentials.bak",
                "secrets.prod.yaml",
                "secrets.yaml.bak",
                "env.production",
                "a_accessKeys.csv",
            )
        ],
    ],
)
def test_find_parser_accepts_only_documents(tmp_path, name, content, is_supported):
    (tmp_path / name).write_bytes(content)
    assert (find_parser(tmp_path / name) is not None) == is_supported


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_plain_text_has_headings_fields_and_lists(tmp_path, newline):
    document = parse_content(tmp_path / "TERMS", TERMS.replace("\n", newline))
    assert document.text == TERMS.replace("\n", newline) and document.is_verbatim
    assert [(block.type, block.line, block.section[-1]) for block in document.blocks] == [
        ("heading", 1, "HIRE TERMS"),
        ("field", 3, "HIRE TERMS"),
        ("field", 4, "HIRE TERMS"),
        ("heading", 6, "1. Collection"),
        ("paragraph", 8, "1. Collection"),
        ("heading", 10, "1.1 Late Arrival"),
        ("list_item", 12, "1.1 Late Arrival"),
        ("list_item", 13, "1.1 Late Arrival"),
        ("list_item", 15, "2. Damage."),
        ("heading", 18, "PACKING"),
        ("list_item", 20, "PACKING"),
        ("list_item", 22, "PACKING"),
    ]
    assert document.blocks[8].section == ("HIRE TERMS", "2. Damage.")


@pytest.mark.parametrize(
    ("chapter", "article", "body"),
    [
        ("第二章 租金", "第五条 支付", "每月一日支付。"),
        ("Chương II", "Điều 5. Tiền thuê", "Trả hằng tháng."),
    ],
)
def test_divisions_need_no_blank_lines(tmp_path, chapter, article, body):
    document = parse_content(tmp_path / "a.txt", f"{chapter}\n{article}\n{body}\n")
    assert document.blocks[-1].section == (chapter, article)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Oars ........ 3\nSails ....... 9\n\nOars are wooden.\n"),
        ("a.txt", "Contents\n\nOars\nSails\n\nOars are wooden.\n"),
        ("a.md", "- [Oars](#oars)\n\nOars are wooden.\n"),
        ("a.rst", ".. toctree::\n\n   oars\n\nOars are wooden.\n"),
    ],
)
def test_tables_of_contents_are_marked(tmp_path, name, text):
    blocks = parse_content(tmp_path / name, text).blocks
    assert [block.type for block in blocks[-2:]] == ["contents", "paragraph"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_markdown_structure(tmp_path, newline):
    text = (
        "---\ntitle: 'Boats'\n---\n# The `row_boat` *API*\n\n```sh\n# comment\n```\n\n"
        "Prices\n------\n\nBoat | Fee\n---|---\nSkiff | 9 euros\n"
    )
    document = parse_content(tmp_path / "a.md", text.replace("\n", newline))
    assert document.title == "Boats"
    types = [block.type for block in document.blocks]
    assert types == ["heading", "paragraph", "heading", "table_cell", "table_cell"]
    cell = document.blocks[-1]
    assert list_blocks(document)[-1] == ("table_cell", "9 euros")
    assert (cell.line, cell.headers) == (15, ("Skiff", "Fee"))
    assert cell.section == ("The row_boat API", "Prices")


@pytest.mark.parametrize(
    "table",
    [
        "===== ===\nBoat  Fee\n===== ===\nSkiff 9 euros\n===== ===\n",
        "+-----+-------+\n|Boat |Fee    |\n+=====+=======+\n|Skiff|9 euros|\n+-----+-------+\n",
    ],
)
def test_rst_structure_includes_no_file(tmp_path, table):
    (tmp_path / "other.txt").write_text("private")
    text = f"=====\nBoats\n=====\n\n.. include:: other.txt\n\n:mod:`fees`\n===========\n\n{table}"
    document = parse_content(tmp_path / "a.rst", text)
    assert document.text == text
    assert list_blocks(document)[-1] == ("table_cell", "9 euros")
    assert document.blocks[-1].headers == ("Skiff", "Fee")
    assert document.blocks[-1].section == ("Boats", "fees")


FRAGMENTS = [
    *("\n", "\n", "\n\n", "\r\n", "\r", " ", "\u2028", "\x0c", "word", "TITLE", "# ", "- ", "1. "),
    *(
        "====",
        "== ==",
        "---",
        "a|b",
        "-|-",
        "```",
        "> ",
        "Key: 1",
        "第一章",
        "+-+-+",
        "+=+=+",
        "|a|b|",
    ),
    *("<p>", "<table>", "<tr>", "<td>", "<td rowspan=2>", "<th>", "<h1>", "<ol>", "<li>", ",", '"'),
]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=40).map("".join))
def test_blocks_are_ordered_and_disjoint(tmp_path_factory, text):
    for suffix in ("txt", "md", "rst", "html", "csv"):
        document = parse_content(tmp_path_factory.getbasetemp() / f"blocks.{suffix}", text)
        assert all(0 <= block.start < block.end <= len(document.text) for block in document.blocks)
        assert all(first.end <= second.start for first, second in pairwise(document.blocks))
        assert document.text.count("word") >= text.count("word")
        assert not document.is_verbatim or document.text == text
