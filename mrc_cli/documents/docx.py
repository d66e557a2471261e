"""Word documents."""

import re
from collections.abc import Iterator
from pathlib import Path

from mrc_cli.documents.archive import open_archive
from mrc_cli.documents.builder import MAX_HEADING_CHARACTERS, DocumentBuilder
from mrc_cli.documents.contents import has_page_references
from mrc_cli.documents.document import BlockType, Document
from mrc_cli.documents.docx_runs import DELETED_TAGS, RunExtractor, is_placeholder
from mrc_cli.documents.docx_styles import Numbering, Style, Styles
from mrc_cli.documents.drawings import GRAPHIC_TAGS, IMAGES_ONLY_MESSAGE, add_graphic
from mrc_cli.documents.grid import GridRow, MergeBudget, add_grid
from mrc_cli.documents.office_xml import (
    Element,
    Package,
    find_flag,
    find_integer,
    find_value,
    get_attribute,
    iter_part_names,
)

_CONTENTS_STYLE = re.compile(r"(?:toc|index) ?\d|toc ?heading|table of figures")
_PAGE_LABEL = re.compile(r"(?:page|of|trang|[第页頁共\d\W])*", re.IGNORECASE)
_MAX_CELL_PARAGRAPHS = 12  # a table with a longer cell and no marked header is a page layout


def parse_docx(path: Path, encoding: str) -> Document:
    with path.open("rb") as stream, open_archive(stream) as archive:
        return _WordParser(Package(archive)).parse_document()


class _WordParser:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._main_part = package.find_main_part("word/document.xml")
        self._relationships = package.read_relationships(self._main_part)
        self._builder, self._merge_budget = DocumentBuilder(), MergeBudget()
        self._styles = Styles(self._parse_optional_part("styles"))
        self._numbering = Numbering(self._parse_optional_part("numbering"))
        notes = {
            (note.tag, get_attribute(note, "id")): note
            for root in map(self._parse_optional_part, ("footnotes", "endnotes"))
            if root is not None
            for note in root
        }
        self._runs = RunExtractor(self._styles, notes)
        self._title = ""
        self._margin_texts: set[str] | None = None  # set while headers and footers are read

    def parse_document(self) -> Document:
        root = self._package.parse_part(self._main_part)
        if root.tag != "document":
            raise ValueError(f"the root element of {self._main_part!r} is not a Word document")
        self._add_blocks(root)
        self._builder.end_sections()
        self._margin_texts = set()
        relationships = self._relationships
        for part_type in ("header", "footer"):
            for part_name in iter_part_names(relationships, part_type):
                if part_name not in self._package:
                    self._builder.errors.append(f"the {part_type} {part_name!r} is missing")
                    continue
                self._relationships = self._package.read_relationships(part_name)
                self._add_blocks(self._package.parse_part(part_name))
        document = self._builder.build(self._title)
        if not document.text and next(root.iter("blip", "imagedata"), None) is not None:
            document.errors.append(IMAGES_ONLY_MESSAGE)
        return document

    def _parse_optional_part(self, part_type: str) -> Element:
        name = next(iter_part_names(self._relationships, part_type), f"word/{part_type}.xml")
        return self._package.parse_part(name) if name in self._package else None

    def _add_blocks(self, container: Element, label: str = "") -> None:
        """Add paragraphs and tables, each followed by its notes, text boxes and graphics."""
        for element in _iter_children(container, "p", "tbl", "altChunk"):
            if element.tag == "p":
                self._add_paragraph(element, label)
                label = ""
            elif element.tag == "tbl":
                self._add_table(element)
            else:
                self._runs.attachments.append((element, ""))
            attachments, self._runs.attachments = self._runs.attachments, []
            for attachment, attachment_label in attachments:
                if attachment.tag not in GRAPHIC_TAGS:
                    self._add_blocks(attachment, attachment_label)
                    continue
                error = add_graphic(self._builder, attachment, self._package, self._relationships)
                if error and error not in self._builder.errors:
                    self._builder.errors.append(error)

    def _get_style(self, paragraph: Element) -> Style:
        properties = paragraph.find("pPr")
        style = self._styles.resolve_style(find_value(properties, "pStyle"))
        return style.apply_properties(properties)

    def _extract_paragraph(self, paragraph: Element) -> tuple[str, Style, bool]:
        """Return the text with its automatic number, the style, and whether it is a list item."""
        style = self._get_style(paragraph)
        text = self._runs.extract_paragraph(paragraph, style.is_hidden).strip()
        marks = paragraph.iterfind("pPr/rPr/*")
        if not text and any(mark.tag in (*DELETED_TAGS, "vanish") for mark in marks):
            return "", style, False
        label = self._numbering.advance_label(style, find_value(paragraph, "pPr/pStyle"))
        return f"{label} {text}" if label and text else text, style, label is not None

    def _add_paragraph(self, paragraph: Element, label: str) -> None:
        text, style, is_list_item = self._extract_paragraph(paragraph)
        if self._margin_texts is not None:
            is_page_label = self._runs.has_page_number and _PAGE_LABEL.fullmatch(text)
            if not is_page_label and text not in self._margin_texts:
                self._margin_texts.add(text)
                self._builder.add_text(text)
            return
        block_type: BlockType = "list_item" if is_list_item else "paragraph"
        if (
            self._runs.is_contents
            or _CONTENTS_STYLE.fullmatch(style.name)
            or has_page_references([text])
        ):
            block_type = "contents"
        elif style.heading_level is not None and len(text) <= MAX_HEADING_CHARACTERS:
            self._builder.add_heading(text, style.heading_level)
            if style.heading_level == 0:
                self._title = self._title or " ".join(text.split())
            return
        self._builder.add_text(f"{label} {text}", block_type)

    def _add_table(self, table: Element) -> None:
        rows = [row for row in _iter_children(table, "tr") if row.find("trPr/del") is None]
        cells = [list(_iter_children(row, "tc")) for row in rows]
        is_header = [bool(find_flag(row, "trPr/tblHeader")) for row in rows]
        if self._is_layout_table(cells, any(is_header)):
            for row_cells in cells:
                for cell in row_cells:
                    self._add_blocks(cell)
            return
        grid = [GridRow({})]
        for row, row_cells in zip(rows, cells, strict=True):
            texts: dict[int, str] = {}
            column = find_integer(row, "trPr/gridBefore", 0)
            for cell in row_cells:
                text, span = self._extract_cell(cell), find_integer(cell, "tcPr/gridSpan", 1) or 1
                repeat_count = span - 1
                if not text and _continues_merge(cell, "vMerge"):
                    text, repeat_count = grid[-1].cells.get(column, ""), span
                elif not text and _continues_merge(cell, "hMerge"):
                    text, repeat_count = texts.get(column - 1, ""), span
                if text:
                    self._merge_budget.consume(text, repeat_count)
                    texts.update(dict.fromkeys(range(column, column + span), text))
                column += span
            grid.append(GridRow(texts))
        add_grid(self._builder, grid[1:], [*is_header, False].index(False))

    def _extract_cell(self, cell: Element) -> str:
        texts = (self._extract_paragraph(paragraph)[0] for paragraph in _iter_children(cell, "p"))
        self._runs.attachments += [(chunk, "") for chunk in cell.iterchildren("altChunk")]
        return "\n".join(filter(None, texts))

    def _is_layout_table(self, cells: list[list[Element]], has_header: bool) -> bool:
        if self._margin_texts is not None or all(len(row_cells) < 2 for row_cells in cells):
            return True
        if has_header:
            return False
        for row_cells in cells:
            for cell in row_cells:
                children = list(_iter_children(cell, "p", "tbl"))
                if len(children) > _MAX_CELL_PARAGRAPHS or any(c.tag == "tbl" for c in children):
                    return True
                # Authors also use a heading style for the only paragraph of a header cell.
                has_section = len(children) > 1 and self._get_style(children[0]).heading_level
                if has_section or (len(cells) == 1 and len(children) > 1):
                    return True
        return False


def _iter_children(container: Element, *tags: str) -> Iterator[Element]:
    """Yield the outermost descendants with `tags`, through content controls and insertions."""
    for child in container:
        if child.tag in tags:
            yield child
        elif child.tag not in DELETED_TAGS and not is_placeholder(child):
            yield from _iter_children(child, *tags)


def _continues_merge(cell: Element, tag: str) -> bool:
    marker = cell.find(f"tcPr/{tag}")
    return marker is not None and get_attribute(marker, "val") != "restart"
