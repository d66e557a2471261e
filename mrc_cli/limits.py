"""Input size limits. The limits on context length and nesting depth are in `records`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zipfile import ZipFile

MAX_LINE_BYTES = 16 * 2**20
MAX_FILE_BYTES = 2**30
MAX_BLANK_CHARACTERS = 64 * 2**20  # consecutive whitespace or NUL
MAX_BLANK_LINES = 2**20  # consecutive; the row count of an Excel sheet
MAX_TOKEN_BYTES = 64 * 2**20  # between two quotation marks in one line of whole-file JSON
MAX_BUFFER_BYTES = 64 * 2**20  # input of unknown size goes to a temporary file beyond this
MAX_ARCHIVE_BYTES = 32 * 2**30
MAX_MERGED_CELLS = 500_000
MAX_MERGED_CHARACTERS = 32 * 2**20  # repeated by the merged cells of one document
MAX_MARKUP_BYTES = 128 * 2**20  # HTML or XML that is parsed into a tree

LINE_TOO_LONG = f"the record is over the limit of {MAX_LINE_BYTES // 2**20} MiB"
FILE_TOO_LARGE = (
    f"over the limit of {MAX_FILE_BYTES // 2**30} GiB for a file that is read whole. "
    "JSON Lines has no such limit"
)
TOO_MANY_BLANKS = (
    f"over the limit of {MAX_BLANK_CHARACTERS // 2**20} MiB or {MAX_BLANK_LINES:,} lines of "
    "consecutive whitespace or NUL characters. Remove them, or check that the file is not corrupt"
)
DOCUMENT_TOO_LARGE = f"over the limit of {MAX_FILE_BYTES // 2**30} GiB for a document"
TOO_MANY_MERGED = f"over the limit of {MAX_MERGED_CELLS:,} merged cells. Unmerge them"
MERGED_TEXT_TOO_LONG = (
    f"merged cells repeat over the limit of {MAX_MERGED_CHARACTERS:,} characters. Unmerge them"
)
MARKUP_TOO_LARGE = f"over the limit of {MAX_MARKUP_BYTES // 2**20} MiB of markup. Split the file"


def get_uncompressed_size(archive: "ZipFile") -> int:
    return sum(entry.file_size for entry in archive.infolist())
