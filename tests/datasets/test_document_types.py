import zipfile
from pathlib import Path

import pytest

from mrc_cli.datasets import load
from mrc_cli.errors import MrcError


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("lease.pdf", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "a PDF document"),
        ("lease.rtf", rb"{\rtf1 Rent is due.}", "an RTF document"),
        ("lease.html", b"<!DOCTYPE html>\n<p>Rent is due.", "an HTML document"),
        ("lease.doc", b"\xd0\xcf\x11\xe0\xa1\xb1", "a Word 97 document"),
        ("lease.md", b"# Lease\n\nRent is due.\n", "not a known format"),
        ("lease.txt", b"Rent is due.\n", "not a known format"),
    ],
)
def test_document_passed_as_records_suggests_docs(write_file, name, data, message):
    with pytest.raises(MrcError, match=f"{message}.*--docs"):
        list(load(write_file(data, name)))


def test_word_document_is_not_reported_as_a_workbook():
    with zipfile.ZipFile("lease.docx", "w") as archive:
        archive.writestr("word/document.xml", "<document/>")
    with pytest.raises(MrcError, match=r"a Word document.*--docs"):
        list(load(Path("lease.docx")))
