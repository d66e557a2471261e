"""HTML tables, and the text of an element on one line."""

from collections.abc import Iterator, Mapping

from lxml import etree

from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.grid import GridRow, MergeBudget, add_grid
from mrc_cli.documents.office_xml import Element

HEADING_TAGS = ("h1", "h2", "h3", "h4", "h5", "h6")
BLOCK_TAGS = frozenset(
    {*HEADING_TAGS, "address", "article", "aside", "blockquote", "body", "caption", "center"}
    | {"dd", "details", "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer"}
    | {"form", "header", "hr", "legend", "li", "main", "ol", "p", "pre", "section", "summary"}
    | {"table", "td", "textarea", "th", "tr", "ul"}
)
_MAX_CELL_CHARACTERS = 1000  # a table with a longer cell and no header cell is a page layout
_MAX_COLUMN_SPAN = 1000  # the limit in the HTML standard


def flatten_text(root: Element) -> str:
    """Return the text under `root`, with a space for each block boundary and line break."""
    if not len(root):
        return " ".join((root.text or "").split())
    texts = []
    for event, element in etree.iterwalk(root, events=("start", "end")):
        if element.tag in BLOCK_TAGS or element.tag == "br":
            texts.append(" ")
        if event == "start" or element is not root:
            texts.append((element.text if event == "start" else element.tail) or "")
    return " ".join("".join(texts).split())


def parse_integer(element: Element, attribute: str, default: int) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if value.isdecimal() and len(value) < 10 else default


def is_data_table(table: Element) -> bool:
    """Return whether `table` relates cells to headers, as opposed to arranging the page."""
    if table.get("role") in ("presentation", "none") or table.find(".//table") is not None:
        return False
    cells = [_list_cells(row) for row in table.iter("tr")]
    if len(cells) < 2 or all(len(row_cells) < 2 for row_cells in cells):
        return False
    texts = [flatten_text(cell) for row_cells in cells for cell in row_cells]
    # Text outside the cells would be lost, and is invalid in a table.
    captions = map(flatten_text, table.iterchildren("caption"))
    if _count_non_spaces([*texts, *captions]) != _count_non_spaces(table.itertext()):
        return False
    return next(table.iter("th", "thead"), None) is not None or (
        next(table.iter(*HEADING_TAGS, "form"), None) is None
        and max(map(len, texts)) <= _MAX_CELL_CHARACTERS
    )


def add_html_table(
    builder: DocumentBuilder, table: Element, lines: Mapping[Element, int], budget: MergeBudget
) -> None:
    for caption in table.iterchildren("caption"):
        builder.add_text(flatten_text(caption))
    rows = sorted(table.iter("tr"), key=lambda row: row.getparent().tag == "tfoot")
    cells = [_list_cells(row) for row in rows]
    if all([cell.tag for cell in row_cells] == ["th", "td"] for row_cells in cells):
        fields = [(flatten_text(label), flatten_text(value)) for label, value in cells]
        if all(label and value for label, value in fields) and table.find("thead") is None:
            for row, field in zip(rows, fields, strict=True):
                builder.line = lines.get(row)
                builder.add_field(*field)
            return
    is_header = [
        row.getparent().tag == "thead"
        or all(cell.tag == "th" or not flatten_text(cell) for cell in row_cells)
        for row, row_cells in zip(rows, cells, strict=True)
    ]
    grid = zip(_expand_spans(cells, budget), map(lines.get, rows), strict=True)
    add_grid(builder, [GridRow(*row) for row in grid], [*is_header, False].index(False))


def _list_cells(row: Element) -> list[Element]:
    return list(row.iterchildren("td", "th"))


def _count_non_spaces(texts: Iterator[str] | list[str]) -> int:
    return sum(map(len, "".join(texts).split()))


def _expand_spans(rows: list[list[Element]], budget: MergeBudget) -> list[dict[int, str]]:
    grid: list[dict[int, str]] = [{} for _ in rows]
    for row_index, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[row_index]:
                column += 1
            text = flatten_text(cell)
            width = min(parse_integer(cell, "colspan", 1) or 1, _MAX_COLUMN_SPAN)
            height = parse_integer(cell, "rowspan", 1) or len(rows)
            spanned_rows = grid[row_index : row_index + height]
            budget.consume(text, width * len(spanned_rows) - 1)
            for texts in spanned_rows:
                texts.update(dict.fromkeys(range(column, column + width), text))
    return [{column: text for column, text in texts.items() if text} for texts in grid]
