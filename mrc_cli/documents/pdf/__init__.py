"""PDF documents: text, layout, tables, form fields and scanned pages."""

from pathlib import Path

from mrc_cli.documents.document import Document


def parse_pdf(path: Path, encoding: str) -> Document:
    """Extract the text of a PDF in reading order. Unread pages are named in `errors`.

    Raises:
        MrcError: The file is encrypted or damaged, or has no text.
    """
    from mrc_cli.documents.pdf.parser import read_pdf  # imports PDFium and NumPy

    return read_pdf(path)
