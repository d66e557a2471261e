"""Word and PowerPoint files."""

import zipfile

import docx
import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from mrc_cli import limits
from mrc_cli.documents.list_numbers import format_list_number
from mrc_cli.errors import MrcError
from tests.documents.parsing import find_block, list_blocks, parse_content, parse_path

# The strict schema's namespace; python-docx writes the transitional one.
NAMESPACES = 'xmlns="urn:w" xmlns:w="http://purl.oclc.org/ooxml/wordprocessingml/main"'


def format_run(text, properties=""):
    return f"<r><rPr>{properties}</rPr><t>{text}</t></r>"


def format_field(instruction, result):
    begin, separate, end = (
        f'<r><fldChar w:fldCharType="{marker}"/></r>' for marker in ("begin", "separate", "end")
    )
    return f"{begin}<r><instrText>{instruction}</instrText></r>{separate}{result}{end}"


@pytest.fixture
def parse_word(tmp_path):
    def parse_parts(body, prolog="", **parts):
        with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
            for name, xml in {"document": f"<body>{body}</body>", **parts}.items():
                archive.writestr(f"word/{name}.xml", f"{prolog}<{name} {NAMESPACES}>{xml}</{name}>")
        return parse_path(tmp_path / "a.docx")

    return parse_parts


A, B = format_run("a"), format_run("b")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f'<fldSimple w:instr="DATE">{A}</fldSimple>', "a"),
        (format_field("REF x", A) + B, "ab"),
        (f"<r><ruby><rt>{A}</rt><rubyBase>{B}</rubyBase></ruby></r>", "b"),
        (f"<moveFrom>{A}</moveFrom><moveTo>{B}</moveTo><del>{A}</del><ins>{B}</ins>", "bb"),
        (format_run("a", "<vanish/>") + format_run("b", '<vanish w:val="0"/>'), "b"),
        (f"{A}<r><cr/></r>{B}<r><noBreakHyphen/></r>{A}", "a\nb-a"),
        (format_run("2") + format_run("8", '<vertAlign w:val="superscript"/>'), "2^8"),
        (f"<oMath><f><num>{format_run('a+b')}</num><den>{B}</den></f></oMath>", "(a+b)/b"),
        (f"<oMath><sSup><e>{A}</e><sup>{B}</sup></sSup></oMath>", "a^b"),
        ('<r><sym w:font="Symbol" w:char="F06D"/><t>g</t></r>', "μg"),
        (f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{A}</sdtContent></sdt>{B}", "b"),
        (
            f"<r><AlternateContent><Choice><txbxContent><p>{B}</p></txbxContent></Choice>"
            f"<Fallback><txbxContent><p>{B}</p></txbxContent></Fallback></AlternateContent></r>{A}",
            "a\n\nb",
        ),
    ],
)
def test_word_paragraph_has_its_displayed_text(parse_word, content, expected):
    assert parse_word(f"<p>{content}</p>").text == f"{expected}\n\n"


def test_footnote_follows_its_paragraph(parse_word):
    body = f'<p>{A}<r><footnoteReference w:id="7"/></r></p><p>{A}</p>'
    document = parse_word(body, footnotes=f'<footnote w:id="7"><p>{B}</p></footnote>')
    assert document.text == "a[1]\n\n[1] b\n\na\n\n"


def test_contents_field_spans_paragraphs(parse_word):
    document = parse_word(f"<p>{format_field('TOC', f'{A}</p><p>{B}')}</p><p>{A}</p>")
    assert [block.type for block in document.blocks] == ["contents", "contents", "paragraph"]


def test_numbering_counts_levels_and_restarts(parse_word):
    levels = "".join(
        f'<lvl w:ilvl="{index}"><start w:val="1"/><numFmt w:val="{name}"/>'
        f'<lvlText w:val="{template}"/></lvl>'
        for index, (name, template) in enumerate([("decimal", "%1."), ("lowerLetter", "%1(%2)")])
    )
    numbering = (
        f'<abstractNum w:abstractNumId="0">{levels}</abstractNum>'
        '<num w:numId="1"><abstractNumId w:val="0"/></num>'
        '<num w:numId="2"><abstractNumId w:val="0"/>'
        '<lvlOverride w:ilvl="0"><startOverride w:val="7"/></lvlOverride></num>'
    )
    body = "".join(
        f'<p><pPr><numPr><ilvl w:val="{level}"/><numId w:val="{list_id}"/></numPr></pPr>{A}</p>'
        for list_id, level in ("10", "11", "11", "10", "11", "20", "20", "00")
    )
    labels = [
        text.removesuffix("a") for _, text in list_blocks(parse_word(body, numbering=numbering))
    ]
    assert labels == ["1. ", "1(a) ", "1(b) ", "2. ", "2(a) ", "7. ", "8. ", ""]


@pytest.mark.parametrize(
    ("number", "number_format", "expected"),
    [
        (49, "upperRoman", "XLIX"),
        (28, "lowerLetter", "bb"),
        *[(n, "chineseCounting", t) for n, t in ((10, "十"), (21, "二十一"), (105, "一百零五"))],
    ],
)
def test_list_number_formats(number, number_format, expected):
    assert format_list_number(number, number_format) == expected


def test_word_structure(tmp_path):
    source = docx.Document()
    source.sections[0].header.paragraphs[0].text = "Quay Ltd"
    source.sections[0].footer.paragraphs[0].text = "Revision C"
    source.add_heading("Hire", 0)
    source.add_heading("Fees", 1)
    table = source.add_table(3, 3)
    table.cell(0, 0).merge(table.cell(1, 0)).text = "Boat"
    table.cell(0, 1).merge(table.cell(0, 2)).text = "Summer"
    for index, text in zip((4, 5, 6, 7, 8), ("Hour", "Day", "Skiff", "4", "19"), strict=True):
        table.cell(*divmod(index, 3)).text = text
    source.add_paragraph("Row", "List Number")
    layout = source.add_table(1, 2)
    layout.cell(0, 0).text, layout.cell(0, 1).text = "Left\ncolumn", "Right"
    source.save(tmp_path / "a.docx")

    document = parse_path(tmp_path / "a.docx")
    cell = find_block(document, "19")
    assert (cell.headers, cell.section) == (("Skiff", "Summer Day"), ("Hire", "Fees"))
    assert document.title == "Hire" and not document.errors
    assert document.text.endswith("1. Row\n\nLeft\ncolumn\tRight\n\nQuay Ltd\n\nRevision C\n\n")
    assert find_block(document, "Revision C").section == ()


def test_embedded_object_is_reported(parse_word):
    document = parse_word(f'<p>{A}<r><object><OLEObject ProgID="Excel.Sheet"/></object></r></p>')
    assert document.text == "a\n\n" and "Excel.Sheet" in document.errors[0]


def test_entities_are_refused(parse_word, tmp_path):
    (tmp_path / "other.txt").write_text("private")
    prolog = f'<!DOCTYPE document [<!ENTITY x SYSTEM "{(tmp_path / "other.txt").as_uri()}">]>'
    with pytest.raises(MrcError, match="DTD"):
        parse_word(f"<p>{format_run('&x;')}</p>", prolog)


@pytest.mark.parametrize("suffix", ["docx", "pptx", "xlsx"])
def test_oversized_and_encrypted_files_are_refused(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"a.{suffix}"
    with pytest.raises(MrcError, match="encrypted"):
        parse_content(path, b"\xd0\xcf\x11\xe0" + bytes(100))
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("part.xml", " " * 10_001)
    with pytest.raises(MrcError, match=r"unpacked.*over the limit"):
        parse_path(path)


def test_presentation_structure(tmp_path):
    source = pptx.Presentation()
    first = source.slides.add_slide(source.slide_layouts[1])
    first.shapes.title.text, first.placeholders[1].text = "Fleet", "Six boats"
    first.notes_slide.notes_text_frame.text = "Two leak."
    shapes = source.slides.add_slide(source.slide_layouts[6]).shapes
    shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Grouped"
    table = shapes.add_table(2, 3, 0, 0, 9, 9).table
    table.cell(1, 1).merge(table.cell(1, 2))
    for index, text in enumerate(("Boat", "May", "June", "Skiff", "4")):
        table.cell(*divmod(index, 3)).text = text
    data = CategoryChartData()
    data.categories = ["Punt"]
    data.add_series("Trips", [31])
    shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    source.save(tmp_path / "a.pptx")

    document = parse_path(tmp_path / "a.pptx")
    assert list_blocks(document)[:4] == [
        ("heading", "Fleet"),
        ("list_item", "Six boats"),
        ("paragraph", "Two leak."),
        ("paragraph", "Grouped"),
    ]
    assert [(b.page, b.section) for b in document.blocks[2:4]] == [(1, ("Fleet",)), (2, ())]
    assert "| Skiff | 4 | 4 |" in document.text and not document.errors
    assert find_block(document, "31").headers == ("Punt", "Trips")
