"""DrawingML text, charts and SmartArt, which Word and PowerPoint share."""

from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.formulas import EQUATION_TAGS, format_equation, format_superscript
from mrc_cli.documents.grid import GridRow, add_grid
from mrc_cli.documents.office_xml import Element, Package, Relationship, get_attribute

GRAPHIC_TAGS = frozenset({"chart", "relIds", "OLEObject", "oleObj", "altChunk"})
IMAGES_ONLY_MESSAGE = "the file has images but no text. Export it as a PDF, which is read by OCR"


def extract_drawing_text(element: Element) -> str:
    """Extract the text under `element`, with a line feed after each paragraph."""
    if element.tag == "t":
        return element.text or ""
    if element.tag in EQUATION_TAGS:
        return format_equation(element, extract_drawing_text)
    texts: list[str] = []
    for child in element:
        text, properties = extract_drawing_text(child), child.find("rPr")
        if texts and properties is not None and properties.get("baseline", "0")[:1] not in "0-":
            text = format_superscript(texts[-1], text)
        if text:
            texts.append(text)
    return "".join(texts) + ("\n" if element.tag in ("p", "br") else "")


def add_graphic(
    builder: DocumentBuilder,
    element: Element,
    package: Package,
    relationships: dict[str, Relationship],
) -> str | None:
    """Add the text of an element with a tag in `GRAPHIC_TAGS`.

    Returns:
        An error message if its text cannot be read.
    """
    if element.tag not in ("chart", "relIds"):
        name = element.get("ProgID") or element.get("progId") or "imported file"
        return f"an embedded object ({name}) was not read. Save it as a separate file"
    target = relationships.get(get_attribute(element, "id") or get_attribute(element, "dm") or "")
    if target is None or target.part_name not in package:
        return "the data of a chart or diagram is missing from the file"
    root = package.parse_part(target.part_name)
    for paragraph in root.iter("p"):
        builder.add_text(extract_drawing_text(paragraph))
    add_grid(builder, _read_chart_rows(root), 1)
    if root.find("chartData") is not None:
        return "the values of a waterfall, histogram or similar chart were not read"
    return None


def _read_chart_rows(chart: Element) -> list[GridRow]:
    """Tabulate a chart's cached values, with a row per category and a column per series."""
    header = GridRow({})
    rows: dict[str, GridRow] = {}
    for column, series in enumerate(chart.iter("ser"), 1):
        header.cells[column] = series.findtext("tx//v") or f"Series {column}"
        for tag, index in (("cat", 0), ("xVal", 0), ("val", column), ("yVal", column)):
            for point in series.iterfind(f"{tag}//pt"):
                if text := point.findtext("v"):
                    rows.setdefault(point.get("idx"), GridRow({})).cells.setdefault(index, text)
    return [header, *rows.values()]
