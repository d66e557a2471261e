"""Extract the values of filled form fields, which are not in a page's text layer."""

import ctypes
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pypdfium2.raw as pdfium

from mrc_cli.documents.pdf.geometry import Field, TextBox

_FONT_SIZE = 10
_MAX_LABEL_DISTANCE = 250
_MAX_ADJACENT_DISTANCE = 20
_TEXT_TYPES = (
    pdfium.FPDF_FORMFIELD_TEXTFIELD,
    pdfium.FPDF_FORMFIELD_COMBOBOX,
    pdfium.FPDF_FORMFIELD_LISTBOX,
)


def merge_fields(page: Any, transform: Any, spans: list[TextBox]) -> list[TextBox]:
    """Return `spans` with the page's filled fields, each of which replaces its printed label."""
    boxes = list(spans)
    for field, is_checkbox in _iter_fields(page, transform):
        neighbours = [
            box for box in boxes if type(box) is TextBox and field.top < box.center_y < field.bottom
        ]
        before = [
            box
            for box in neighbours
            if box.left < field.left and field.left - box.right < _MAX_LABEL_DISTANCE
        ]
        after = [box for box in neighbours if -2 < box.left - field.right < _MAX_ADJACENT_DISTANCE]
        above = [
            box
            for box in boxes
            if type(box) is TextBox
            and -2 < field.top - box.bottom < _FONT_SIZE
            and abs(box.left - field.left) < _MAX_ADJACENT_DISTANCE
        ]
        if after and not is_checkbox and (after[0].text[0].islower() or after[0].text[0] in ",.;"):
            # The field is a blank within a sentence.
            boxes.append(replace(after[0], text=field.text, left=field.left, right=field.right - 2))
            continue
        before.sort(key=lambda box: -box.right)
        if labels := after + before if is_checkbox else before + above:
            label = labels[0]
            boxes.remove(label)
            field.label, field.top, field.bottom = label.text.rstrip("_. "), label.top, label.bottom
        boxes.append(field)
    return boxes


def _iter_fields(page: Any, transform: Any) -> Iterator[tuple[Field, bool]]:
    """Yield each filled field, labelled with its name, and whether it is a check box."""
    if not page.formenv:
        return
    form, rectangle = page.formenv.raw, pdfium.FS_RECTF()
    for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
        annotation = pdfium.FPDFPage_GetAnnot(page.raw, index)
        try:
            field_type = pdfium.FPDFAnnot_GetFormFieldType(form, annotation)
            if not (value := _read_value(form, annotation, field_type)):
                continue
            name = read_string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
            name = name or read_string(pdfium.FPDFAnnot_GetFormFieldName, form, annotation)
            pdfium.FPDFAnnot_GetRect(annotation, rectangle)
        finally:
            pdfium.FPDFPage_CloseAnnot(annotation)
        left, top, right, bottom = transform.on_rect(
            rectangle.left, rectangle.bottom, rectangle.right, rectangle.top
        )
        field = Field(value, left, top, right, bottom, _FONT_SIZE, label=name)
        yield field, field_type not in _TEXT_TYPES


def _read_value(form: Any, annotation: Any, field_type: int) -> str:
    """Return the displayed value, or "" for an empty, hidden or password field."""
    if pdfium.FPDFAnnot_GetFlags(annotation) & pdfium.FPDF_ANNOT_FLAG_HIDDEN:
        return ""
    if field_type in (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON):
        return "Yes" if pdfium.FPDFAnnot_IsChecked(form, annotation) else "No"
    flags = pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation)
    if field_type not in _TEXT_TYPES or flags & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    labels = [
        read_string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, index)
        for index in range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
        if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, index)
    ]
    return ", ".join(labels) or read_string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def read_string(function: Any, *arguments: Any) -> str:
    """Call a PDFium function that writes UTF-16 to a buffer, and collapse its white space."""
    byte_count = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (byte_count // 2))()
    function(*arguments, buffer, byte_count)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", "replace").split())
