"""Read the content of one page, from its text layer or by OCR."""

from statistics import median
from typing import Any

from mrc_cli.documents.ocr import find_ink, recognise_text
from mrc_cli.documents.pdf.forms import merge_fields
from mrc_cli.documents.pdf.geometry import Page, TextBox, merge_words
from mrc_cli.documents.pdf.graphics import Graphics, extract_graphics
from mrc_cli.documents.pdf.ruled_tables import extract_ruled_tables
from mrc_cli.documents.pdf.words import TextLayer

_OCR_SCALE = 200 / 72  # pixels per point
_MAX_OCR_PIXELS = 4000  # on the longer side
_MARGIN_FRACTION = 0.1
_MIN_OUTLINED_TEXT_SEGMENTS = 100  # fewer path segments are rules or a frame
_MIN_INK_PIXELS = 200  # about one short word at `_OCR_SCALE`


def read_page(pdf_page: Any) -> tuple[Page, str]:
    """Return the content of a page, and the reason why some of its text is missing, or ""."""
    layer = TextLayer(pdf_page)
    is_undecodable = layer.is_undecodable()
    words, rotated_text = ([], "") if is_undecodable else layer.extract_words()
    graphics = extract_graphics(pdf_page, layer.transform)
    tables, outside_words = extract_ruled_tables(words, graphics)
    boxes = merge_fields(pdf_page, layer.transform, merge_words(outside_words))
    page = Page(layer.height, [*boxes, *tables], [rotated_text] if rotated_text else [])
    if not is_undecodable and not _is_scan(page, graphics, pdf_page.get_width()):
        return page, ""
    scale = min(_OCR_SCALE, _MAX_OCR_PIXELS / max(pdf_page.get_size()))
    image = pdf_page.render(scale=scale, grayscale=True).to_pil()
    if find_ink(image).sum() < _MIN_INK_PIXELS:
        return page, ""
    lines, error = recognise_text(image)
    if not lines:
        page.is_ocr = not (error or page.boxes)
        return page, error
    line_height = median(line.bottom - line.top for line in lines)
    boxes = []
    for text, left, top, right, bottom in lines:
        # Box heights vary with ascenders and descenders, so only a large difference is kept.
        height = bottom - top if bottom - top > 1.5 * line_height else line_height
        middle = (top + bottom) / 2
        bounds = (
            value / scale for value in (left, middle - height / 2, right, middle + height / 2)
        )
        left, top, right, bottom = bounds
        boxes.append(
            TextBox(text, left, top, right, bottom, height / scale, has_leading_space=True)
        )
    return Page(pdf_page.get_height(), boxes, is_ocr=True), error


def _is_scan(page: Page, graphics: Graphics, width: float) -> bool:
    """Return whether a page has graphics and no text, other than a stamp in its margin."""
    if not page.boxes:
        return graphics.image_area > 0 or graphics.segment_count >= _MIN_OUTLINED_TEXT_SEGMENTS
    return graphics.image_area > 0.7 * width * page.height and all(
        abs(box.center_y / page.height - 0.5) > 0.5 - _MARGIN_FRACTION for box in page.boxes
    )
