"""Validation of the zip archive of a Word, PowerPoint or Excel file."""

import zipfile
from typing import IO

from mrc_cli import limits
from mrc_cli.errors import MrcError

_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_FLAG = 1


def open_archive(stream: IO[bytes]) -> zipfile.ZipFile:
    """Open an archive, and raise `MrcError` if it is encrypted or expands past the limit."""
    if stream.read(len(_OLE_SIGNATURE)) == _OLE_SIGNATURE:
        raise MrcError(
            "the file is encrypted, or in the Office 97 format. "
            "Save it without a password as .docx, .pptx or .xlsx"
        )
    archive = zipfile.ZipFile(stream)
    if limits.get_uncompressed_size(archive) > limits.MAX_FILE_BYTES:
        raise MrcError(f"unpacked, the file is {limits.DOCUMENT_TOO_LARGE}")
    if any(entry.flag_bits & _ENCRYPTED_FLAG for entry in archive.infolist()):
        raise MrcError("the zip archive is encrypted. Save the file without a password")
    return archive
