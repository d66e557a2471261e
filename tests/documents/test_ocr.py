"""OCR of PDF pages that have no text layer."""

import shutil
from pathlib import Path

import matplotlib
import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from mrc_cli.documents import ocr
from mrc_cli.documents.pdf import parse_pdf

FONT = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 30)
VIETNAMESE = "Chuyến phà đầu tiên rời bến lúc sáu giờ sáng."
requires_ocr = pytest.mark.skipif(not ocr.is_ocr_installed(), reason="needs the extra `ocr`")


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MRC_CACHE_DIR", str(tmp_path / "cache"))


def parse_scans(directory, texts, stamp="", angle=0):
    """Parse a PDF with a text page, and then a page image for each of `texts`."""
    canvas = Canvas(str(directory / "a.pdf"), (400, 400))
    canvas.drawString(40, 200, "Timetable.")
    for text in texts:
        canvas.showPage()
        image = Image.new("L", (1100, 1100), 245)
        ImageDraw.Draw(image).text((80, 300), text, font=FONT)
        canvas.drawImage(ImageReader(image.rotate(angle, fillcolor=245)), 0, 0, 400, 400)
        canvas.drawString(300, 10, stamp)
    canvas.save()
    return parse_pdf(directory / "a.pdf", "utf-8")


@pytest.mark.parametrize(("stamp", "pages"), [("", "2-3, 5"), ("COPY", "2-5")])
def test_unread_pages_are_named_without_the_extra(tmp_path, monkeypatch, stamp, pages):
    monkeypatch.setattr(ocr, "is_ocr_installed", lambda: False)
    document = parse_scans(tmp_path, ["First sailing", "Last sailing", "", "Holidays"], stamp)
    (error,) = document.errors
    assert error.startswith(f"pages {pages}: no text layer") and "'.[ocr]'" in error
    assert "Timetable." in document.text and len(document.page_starts) == 5


@requires_ocr
@pytest.mark.parametrize("angle", [0, 90, 180])
def test_scans_are_recognised_marked_and_cached(tmp_path, monkeypatch, angle):
    texts = ["The first ferry leaves\nthe pier at six."]
    document = parse_scans(tmp_path, texts, angle=angle)
    assert document.text == "Timetable.\n\nThe first ferry leaves the pier at six.\n\n"
    assert [(block.page, block.is_ocr) for block in document.blocks] == [(1, False), (2, True)]
    monkeypatch.setattr(ocr, "_load_rapidocr", lambda: pytest.fail("the page is not cached"))
    assert parse_scans(tmp_path, texts, angle=angle) == document


@requires_ocr
def test_vietnamese_without_tesseract_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "which", lambda name: None)
    (error,) = parse_scans(tmp_path, [VIETNAMESE]).errors
    assert error.startswith("page 2: ") and "tesseract-ocr-vie" in error


@requires_ocr
@pytest.mark.skipif(not shutil.which("tesseract"), reason="needs Tesseract")
def test_vietnamese_keeps_its_diacritics(tmp_path):
    if "vie" not in pytest.importorskip("pytesseract").get_languages():
        pytest.skip("needs Tesseract's Vietnamese data")
    document = parse_scans(tmp_path, [VIETNAMESE])
    assert VIETNAMESE in document.text and not document.errors
