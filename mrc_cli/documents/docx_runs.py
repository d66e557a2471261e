"""The visible text of a Word paragraph, with tracked changes accepted."""

from dataclasses import dataclass

from mrc_cli.documents.docx_styles import Styles
from mrc_cli.documents.drawings import GRAPHIC_TAGS
from mrc_cli.documents.formulas import EQUATION_TAGS, format_equation, format_superscript
from mrc_cli.documents.office_xml import Element, find_flag, find_integer, find_value, get_attribute

DELETED_TAGS = frozenset({"del", "moveFrom"})
_SKIPPED_TAGS = DELETED_TAGS | {"pPr", "rPr", "sdtPr", "rt"}  # `rt` is a pronunciation guide
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_CONTENTS_FIELDS = ("TOC", "INDEX")
_PAGE_FIELDS = ("PAGE", "NUMPAGES", "SECTIONPAGES")
# The characters of the two symbol fonts, by code. The rest are ornaments.
_SYMBOL_FONTS = {
    "Symbol": dict(
        zip(
            b"abcdefghiklmnopqrstuwxyzDFGLPQSWXY\xa3\xa5\xac\xae\xb0\xb1\xb3\xb4\xb8\xb9\xbb-+<=>",
            "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩΞΨ≤∞←→°±≥×÷≠≈−+<=>",
            strict=True,
        )
    ),
    "Wingdings": dict(zip(b"\x6f\xa8\xfb\xfc\xfd\xfe\xe0", "☐☐✗✓☒☑→", strict=True)),
}
_MAX_FIELD_DEPTH = 64


@dataclass
class _Field:
    instruction: str = ""
    has_result: bool = False

    def get_name(self) -> str:
        return next(iter(self.instruction.upper().split(maxsplit=1)), "")


class RunExtractor:
    """Extracts paragraphs in document order, since a field can span several.

    Attributes:
        attachments: The notes, text boxes and graphics that were found, each with its label.
        is_contents: Whether the last paragraph was in a table of contents or an index.
        has_page_number: Whether the last paragraph had a page number field.
    """

    def __init__(self, styles: Styles, notes: dict[tuple[str, str | None], Element]) -> None:
        self.attachments: list[tuple[Element, str]] = []
        self.is_contents = self.has_page_number = False
        self._styles, self._notes = styles, notes
        self._fields: list[_Field] = []
        self._is_paragraph_hidden = False
        self._note_count = 0

    def extract_paragraph(self, paragraph: Element, is_hidden: bool) -> str:
        self.is_contents = self.has_page_number = False
        self._is_paragraph_hidden = is_hidden
        text = self._extract_text(paragraph)
        # An instruction that is never closed must not hide the rest of the document.
        self._fields = [field for field in self._fields if field.has_result]
        return text

    def _extract_text(self, element: Element) -> str:
        tag = element.tag
        if tag == "t":
            names = [field.get_name() for field in self._fields]
            self.is_contents |= any(name in _CONTENTS_FIELDS for name in names)
            return (element.text or "") if all(f.has_result for f in self._fields) else ""
        if tag in _CHARACTERS:
            return _CHARACTERS[tag]
        if tag in _SKIPPED_TAGS or is_placeholder(element):
            return ""
        if tag in EQUATION_TAGS and element.getparent().tag != "formulas":  # VML also has `f`
            return format_equation(element, self._extract_text)
        if tag in ("fldChar", "instrText"):
            return self._update_fields(element)
        if tag in ("footnoteReference", "endnoteReference"):
            return self._attach_note(element)
        if tag == "txbxContent" or tag in GRAPHIC_TAGS:
            self.attachments.append((element, ""))
            return ""
        if tag == "sym":
            characters = _SYMBOL_FONTS.get(get_attribute(element, "font") or "", {})
            return characters.get(int(get_attribute(element, "char") or "0", 16) & 0xFF, "")
        if tag == "fldSimple":
            field = _Field(get_attribute(element, "instr") or "")
            self.has_page_number |= field.get_name() in _PAGE_FIELDS
        if tag == "r" and self._is_run_hidden(element.find("rPr")):
            for child in element.iterchildren("fldChar", "instrText"):
                self._update_fields(child)
            return ""
        texts: list[str] = []
        for child in element:
            if text := self._extract_text(child):
                is_superscript = (
                    texts
                    and texts[-1][-1].isdigit()
                    and find_value(child, "rPr/vertAlign") == "superscript"
                )
                texts.append(format_superscript(texts[-1], text) if is_superscript else text)
        return "".join(texts)

    def _is_run_hidden(self, properties: Element) -> bool:
        if (is_hidden := find_flag(properties, "vanish")) is not None:
            return is_hidden
        style = self._styles.resolve_style(find_value(properties, "rStyle"))
        return self._is_paragraph_hidden or style.is_hidden

    def _update_fields(self, element: Element) -> str:
        """Track the open fields, and return the value of a check box or a drop-down list."""
        marker = get_attribute(element, "fldCharType")
        if marker == "begin":
            self._fields = [*self._fields[-_MAX_FIELD_DEPTH:], _Field()]
            return _format_form_field(element)
        if self._fields:
            field = self._fields[-1]
            if not field.get_name():
                field.instruction = (element.text or "").lstrip()[:_MAX_FIELD_DEPTH]
            self.has_page_number |= field.get_name() in _PAGE_FIELDS
            field.has_result |= marker == "separate"
            if marker == "end":
                self._fields.pop()
        return ""

    def _attach_note(self, reference: Element) -> str:
        key = reference.tag.removesuffix("Reference"), get_attribute(reference, "id")
        if (note := self._notes.pop(key, None)) is None:
            return ""
        self._note_count += 1
        self.attachments.append((note, label := f"[{self._note_count}]"))
        return label


def is_placeholder(element: Element) -> bool:
    """Return whether `element` is an unfilled content control, which displays a prompt."""
    return element.tag == "sdt" and bool(find_flag(element, "sdtPr/showingPlcHdr"))


def _format_form_field(marker: Element) -> str:
    if (box := marker.find("ffData/checkBox")) is not None:
        is_checked = find_flag(box, "checked")
        return "☒" if (find_flag(box, "default") if is_checked is None else is_checked) else "☐"
    entries = marker.findall("ffData/ddList/listEntry")
    index = find_integer(marker, "ffData/ddList/result", 0)
    return (get_attribute(entries[index], "val") or "") if index < len(entries) else ""
