"""Extract the ruling lines of a page, and measure its images."""

import ctypes
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

_MAX_RULE_THICKNESS = 3
_MAX_FORM_DEPTH = 8
_MAX_SEGMENTS = 20_000  # a page with more is a drawing, and is not searched for tables


class Rule(NamedTuple):
    """A horizontal line at y = `position`, or a vertical one at x = `position`."""

    position: float
    start: float
    end: float


@dataclass
class Graphics:
    horizontal_rules: list[Rule] = field(default_factory=list)
    vertical_rules: list[Rule] = field(default_factory=list)
    segment_count: int = 0
    image_area: float = 0

    def add_rule(self, points: list[tuple[float, float]]) -> None:
        """Add the bounding box of `points` as a rule, if it is thin."""
        xs, ys = zip(*points, strict=True)
        left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
        if bottom - top <= _MAX_RULE_THICKNESS < right - left:
            self.horizontal_rules.append(Rule((top + bottom) / 2, left, right))
        elif right - left <= _MAX_RULE_THICKNESS < bottom - top:
            self.vertical_rules.append(Rule((left + right) / 2, top, bottom))


def extract_graphics(page: Any, transform: Any) -> Graphics:
    """Read the paths and images of `page`, in the coordinates that `transform` maps to."""
    graphics = Graphics()
    handles = (
        pdfium.FPDFPage_GetObject(page.raw, index)
        for index in range(pdfium.FPDFPage_CountObjects(page.raw))
    )
    for handle, object_type, matrix in _iter_objects(handles, transform):
        if object_type == pdfium.FPDF_PAGEOBJ_IMAGE:
            graphics.image_area += abs(matrix.a * matrix.d - matrix.b * matrix.c)
        elif object_type == pdfium.FPDF_PAGEOBJ_PATH:
            graphics.segment_count += pdfium.FPDFPath_CountSegments(handle)
            if graphics.segment_count <= _MAX_SEGMENTS:
                _add_path(graphics, handle, matrix)
    if graphics.segment_count > _MAX_SEGMENTS:
        graphics.horizontal_rules, graphics.vertical_rules = [], []
    return graphics


def _iter_objects(
    handles: Iterator[Any], transform: Any, depth: int = 0
) -> Iterator[tuple[Any, int, Any]]:
    """Yield each object other than text, with its type and matrix. Descend into form XObjects."""
    raw_matrix = pdfium.FS_MATRIX()
    for handle in handles:
        object_type = pdfium.FPDFPageObj_GetType(handle)
        if object_type == pdfium.FPDF_PAGEOBJ_TEXT:
            continue
        pdfium.FPDFPageObj_GetMatrix(handle, raw_matrix)
        matrix = pypdfium2.PdfMatrix.from_raw(raw_matrix).multiply(transform)
        if object_type != pdfium.FPDF_PAGEOBJ_FORM:
            yield handle, object_type, matrix
        elif depth < _MAX_FORM_DEPTH:
            children = (
                pdfium.FPDFFormObj_GetObject(handle, index)
                for index in range(pdfium.FPDFFormObj_CountObjects(handle))
            )
            yield from _iter_objects(children, matrix, depth + 1)


def _add_path(graphics: Graphics, handle: Any, matrix: Any) -> None:
    """Add the straight segments of a stroked path, or the thin shapes of a filled one."""
    fill_mode, is_stroked = ctypes.c_int(), ctypes.c_int()
    pdfium.FPDFPath_GetDrawMode(handle, fill_mode, is_stroked)
    x, y = ctypes.c_float(), ctypes.c_float()
    subpaths: list[list[tuple[float, float]]] = []
    for index in range(pdfium.FPDFPath_CountSegments(handle)):
        segment = pdfium.FPDFPath_GetPathSegment(handle, index)
        segment_type = pdfium.FPDFPathSegment_GetType(segment)
        pdfium.FPDFPathSegment_GetPoint(segment, x, y)
        if not subpaths or segment_type == pdfium.FPDF_SEGMENT_MOVETO:
            subpaths.append([])
        subpaths[-1].append(matrix.on_point(x.value, y.value))
        if is_stroked.value and segment_type == pdfium.FPDF_SEGMENT_LINETO:
            graphics.add_rule(subpaths[-1][-2:])
    if fill_mode.value and not is_stroked.value:
        for points in subpaths:
            graphics.add_rule(points)
