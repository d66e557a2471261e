"""Detection of a document that was passed instead of a file of records."""

import zipfile
from pathlib import Path
from typing import IO

from mrc_cli.errors import MrcError

DOCS_HINT = "To ask questions about a document, use `mrc predict --docs`"

_ZIP_SIGNATURE = b"PK\x03\x04"
_TYPES_BY_SIGNATURE = {b"%pdf": "a PDF", b"{\\rt": "an RTF", b"<!do": "an HTML", b"<htm": "an HTML"}
_TYPES_BY_ZIP_ENTRY = {
    "word/document.xml": "a Word",
    "ppt/presentation.xml": "a PowerPoint",
    "META-INF/container.xml": "an EPUB",
}
# These formats share their containers with spreadsheets.
_TYPES_BY_SUFFIX = {".doc": "a Word 97", ".ppt": "a PowerPoint 97", ".odt": "an OpenDocument"}
_CONTAINER_SIGNATURES = (_ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")


def check_not_document(stream: IO[bytes], signature: bytes, path: Path | None) -> None:
    """Raise `MrcError` if the stream, whose first four bytes are `signature`, is a document."""
    document_type = _TYPES_BY_SIGNATURE.get(signature.lower())
    if path and signature in _CONTAINER_SIGNATURES:
        document_type = _TYPES_BY_SUFFIX.get(path.suffix.lower())
    if signature == _ZIP_SIGNATURE and not document_type:
        document_type = next(
            filter(None, map(_TYPES_BY_ZIP_ENTRY.get, _list_entries(stream))), None
        )
    if document_type:
        raise MrcError(f"this is {document_type} document, not a file of records. {DOCS_HINT}")


def _list_entries(stream: IO[bytes]) -> list[str]:
    try:
        with zipfile.ZipFile(stream) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        return []  # the workbook parser opens the archive next, and reports the same failure
    finally:
        stream.seek(0)
