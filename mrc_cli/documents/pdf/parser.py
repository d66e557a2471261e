"""Open a PDF, read its pages and analyse their layout."""

import logging
from collections import defaultdict
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from mrc_cli.documents.document import Document
from mrc_cli.documents.pdf.aligned_tables import merge_aligned_tables
from mrc_cli.documents.pdf.columns import arrange_lines
from mrc_cli.documents.pdf.contents import mark_contents
from mrc_cli.documents.pdf.forms import read_string
from mrc_cli.documents.pdf.geometry import Page
from mrc_cli.documents.pdf.headings import OutlineEntry, mark_headings
from mrc_cli.documents.pdf.pages import read_page
from mrc_cli.documents.pdf.paragraphs import build_document
from mrc_cli.documents.pdf.running_text import remove_running_text
from mrc_cli.errors import MrcError

logger = logging.getLogger(__name__)

_OPEN_ERRORS = {
    pdfium.FPDF_ERR_PASSWORD: "the PDF is encrypted with a password. Save a copy without it",
    pdfium.FPDF_ERR_SECURITY: "the PDF is encrypted with an unsupported scheme. Save a copy "
    "without encryption",
}
_DAMAGED_FILE = "the PDF is damaged, truncated or has no pages. Export or download it again"
_DAMAGED_PAGE = "the page is damaged. Export or download the PDF again"
_NO_TEXT = "the PDF has no text: its pages are blank, or images in which OCR finds none"
_XFA_FORM = "the content of a dynamic XFA form cannot be read. Print it to a PDF file"


def read_pdf(path: Path) -> Document:
    with path.open("rb") as stream:
        try:
            pdf = pypdfium2.PdfDocument(stream)
        except pypdfium2.PdfiumError as error:
            raise MrcError(_OPEN_ERRORS.get(error.err_code, _DAMAGED_FILE)) from error
        with pdf:
            pages, errors = _read_pages(pdf)
            outline = _read_outline(pdf)
    if not (errors or any(page.boxes or page.marginal_texts for page in pages)):
        raise MrcError(_NO_TEXT)
    if numbers := [n for n, page in enumerate(pages, 1) if page.is_ocr and not page.boxes]:
        logger.warning("%s: %s: OCR found no text in the image", path, _format_pages(numbers))
    remove_running_text(pages)
    for page in pages:
        page.boxes = arrange_lines(page.boxes)
    mark_contents(pages)
    for page in pages:
        page.boxes = list(merge_aligned_tables(page.boxes))
    mark_headings(pages, outline)
    return build_document(pages, errors)


def _read_pages(pdf: Any) -> tuple[list[Page], list[str]]:
    """Return every page, and a message for each cause of missing text."""
    form_type = pdf.get_formtype()
    if form_type == pdfium.FORMTYPE_XFA_FULL:
        raise MrcError(_XFA_FORM)
    pdf.init_forms()
    pages, page_numbers_by_error = [], defaultdict(list)
    for index in range(len(pdf)):
        try:
            with closing(pdf[index]) as pdf_page:
                page, error = read_page(pdf_page)
        except pypdfium2.PdfiumError:
            page, error = Page(), _DAMAGED_PAGE
        pages.append(page)
        if error:
            page_numbers_by_error[error].append(index + 1)
    return pages, [
        f"{_format_pages(numbers)}: {error}" for error, numbers in page_numbers_by_error.items()
    ]


def _read_outline(pdf: Any) -> list[OutlineEntry]:
    entries = []
    for bookmark in pdf.get_toc():
        destination = bookmark.get_dest()
        index = destination.get_index() if destination else None
        if index is not None and index < len(pdf):
            title = read_string(pdfium.FPDFBookmark_GetTitle, bookmark.raw)  # may be invalid UTF-16
            entries.append(OutlineEntry(title, bookmark.level + 1, index))
    return entries


def _format_pages(numbers: list[int]) -> str:
    """Format ascending page numbers, as in "pages 2-4, 7"."""
    ranges = []
    for _, group in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in group)
        ranges.append(f"{first}-{rest[-1]}" if rest else str(first))
    return f"{'pages' if len(numbers) > 1 else 'page'} {', '.join(ranges)}"
