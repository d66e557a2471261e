"""PowerPoint presentations: a page and a section for each slide."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from mrc_cli.documents.archive import open_archive
from mrc_cli.documents.builder import DocumentBuilder
from mrc_cli.documents.document import BlockType, Document
from mrc_cli.documents.drawings import (
    GRAPHIC_TAGS,
    IMAGES_ONLY_MESSAGE,
    add_graphic,
    extract_drawing_text,
)
from mrc_cli.documents.grid import GridRow, MergeBudget, add_grid
from mrc_cli.documents.list_numbers import format_list_number
from mrc_cli.documents.office_xml import Element, Package, get_attribute, iter_part_names

_TITLE_PLACEHOLDERS = ("title", "ctrTitle")
_MARGIN_PLACEHOLDERS = ("sldNum", "dt", "ftr", "hdr")
_NUMBER_FORMATS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_NUMBER_TEMPLATES = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}
_TRUE_VALUES = ("1", "true")


def parse_pptx(path: Path, encoding: str) -> Document:
    with path.open("rb") as stream, open_archive(stream) as archive:
        return _PresentationParser(Package(archive)).parse_document()


class _PresentationParser:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._builder, self._merge_budget = DocumentBuilder(), MergeBudget()
        self._footers: set[str] = set()
        self._has_images = False

    def parse_document(self) -> Document:
        main_part = self._package.find_main_part("ppt/presentation.xml")
        relationships = self._package.read_relationships(main_part)
        root = self._package.parse_part(main_part)
        if root.tag != "presentation":
            raise ValueError(f"the root element of {main_part!r} is not a presentation")
        titles = []
        for number, reference in enumerate(root.iterfind("sldIdLst/sldId"), 1):
            self._builder.start_page()
            self._builder.end_sections()
            target = relationships.get(get_attribute(reference, "id") or "")
            if target is None or target.part_name not in self._package:
                self._builder.errors.append(f"slide {number}: missing from the file")
            else:
                titles.append(self._add_slide(target.part_name, number))
        document = self._builder.build(titles[0] if titles else "")
        if not document.text and self._has_images:
            document.errors.append(IMAGES_ONLY_MESSAGE)
        return document

    def _add_slide(self, part_name: str, number: int) -> str:
        """Add the title, the other shapes in reading order and the notes. Return the title."""
        slide = self._package.parse_part(part_name)
        relationships = self._package.read_relationships(part_name)
        self._has_images |= slide.find(".//blip") is not None
        shapes = list(_iter_shapes(slide))
        for notes_name in iter_part_names(relationships, "notesSlide"):
            notes = _iter_shapes(self._package.parse_part(notes_name))
            shapes += [s for s in notes if _get_placeholder_type(s) not in _MARGIN_PLACEHOLDERS]
        titles = [s for s in shapes if _get_placeholder_type(s) in _TITLE_PLACEHOLDERS]
        title = " ".join(" ".join(map(extract_drawing_text, titles)).split())
        self._builder.add_heading(title, 1)
        for shape in shapes:
            if shape.tag == "sp":
                self._add_text_shape(shape)
                continue
            for table in shape.iter("tbl"):
                add_grid(self._builder, self._read_table_rows(table))
            for graphic in shape.iter(*GRAPHIC_TAGS):
                if error := add_graphic(self._builder, graphic, self._package, relationships):
                    self._builder.errors.append(f"slide {number}: {error}")
        return title

    def _add_text_shape(self, shape: Element) -> None:
        placeholder_type = _get_placeholder_type(shape)
        if placeholder_type == "ftr":
            if (footer := extract_drawing_text(shape)) not in self._footers:
                self._footers.add(footer)
                self._builder.add_text(footer)
        elif placeholder_type not in (*_TITLE_PLACEHOLDERS, *_MARGIN_PLACEHOLDERS):
            counts: Counter[str] = Counter()
            for paragraph in shape.iterfind("txBody/p"):
                if not (text := extract_drawing_text(paragraph).strip()):
                    continue
                label = _advance_label(paragraph, counts)
                has_bullet = paragraph.find("pPr/buChar") is not None or (
                    placeholder_type == "obj" and paragraph.find("pPr/buNone") is None
                )
                block_type: BlockType = "list_item" if label or has_bullet else "paragraph"
                self._builder.add_text(f"{label} {text}", block_type)

    def _read_table_rows(self, table: Element) -> list[GridRow]:
        rows = [GridRow({})]
        for row in table.iterchildren("tr"):
            texts: dict[int, str] = {}
            for column, cell in enumerate(row.iterchildren("tc")):
                if cell.get("vMerge") in _TRUE_VALUES:
                    self._merge_budget.consume(text := rows[-1].cells.get(column, ""), 1)
                elif cell.get("hMerge") in _TRUE_VALUES:
                    self._merge_budget.consume(text := texts.get(column - 1, ""), 1)
                else:
                    text = extract_drawing_text(cell).strip()
                if text:
                    texts[column] = text
            rows.append(GridRow(texts))
        return rows[1:]


def _iter_shapes(container: Element) -> Iterator[Element]:
    """Yield the visible shapes, with those of a group in the group's position."""
    for child in container:
        properties = child.find("*/cNvPr")
        if properties is not None and properties.get("hidden") in _TRUE_VALUES:
            continue
        if child.tag in ("sp", "graphicFrame"):
            yield child
        else:
            yield from _iter_shapes(child)


def _get_placeholder_type(shape: Element) -> str | None:
    placeholder = shape.find("nvSpPr/nvPr/ph")
    return None if placeholder is None else placeholder.get("type", "obj")


def _advance_label(paragraph: Element, counts: Counter[str]) -> str:
    """Count a paragraph in `counts`, which is keyed by level, and return its automatic number."""
    level = get_attribute(paragraph.find("pPr"), "lvl") or "0"
    numbering = paragraph.find("pPr/buAutoNum")
    for key in [key for key in counts if key > level or (key == level and numbering is None)]:
        del counts[key]
    if numbering is None:
        return ""
    scheme, number = numbering.get("type", ""), int(numbering.get("startAt", "1")) + counts[level]
    counts[level] += 1
    template = next((v for key, v in _NUMBER_TEMPLATES.items() if scheme.endswith(key)), "{}.")
    return template.format(format_list_number(number, _NUMBER_FORMATS.get(scheme[:7], "decimal")))
