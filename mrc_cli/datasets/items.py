"""Format detection, and parsing of a file into items: JSON values, table rows or errors.

The format is detected from the content. Only `.onf` files are also detected by suffix.
"""

import gzip
import io
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, cast

from mrc_cli import limits
from mrc_cli.datasets import json_text
from mrc_cli.datasets.document_types import DOCS_HINT, check_not_document
from mrc_cli.datasets.formats import BINARY_FORMATS, delimited, gap_columns, onf, row
from mrc_cli.datasets.formats.layout import MAX_TITLE_ROWS, HeaderSpec
from mrc_cli.datasets.json_text import NumberedValue
from mrc_cli.datasets.text import (
    DECODE_ERROR_MESSAGE,
    LineReader,
    NumberedLine,
    is_too_long,
    is_utf16_without_bom,
)
from mrc_cli.documents.charsets import has_undecoded_bytes
from mrc_cli.documents.delimited import SINGLE_COLUMN_DELIMITER
from mrc_cli.errors import MrcError, RecordError
from mrc_cli.files import translate_write_errors
from mrc_cli.records import ErrorRecord

GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)
_GZIP_SIGNATURE = b"\x1f\x8b"
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
# JSON Lines with a truncated first line differs from indented JSON by its third line.
_JSON_LOOKAHEAD_LINES = 3
_COPY_BYTES = 2**20


def read_items(
    path: Path | None,
    encoding: str,
    header: HeaderSpec = row.RECORD_HEADER,
    is_interactive: bool = False,
) -> Generator[NumberedValue, None, None]:
    """Yield each item of a file with its line number.

    Args:
        path: The file, or None for stdin.
        encoding: The encoding of text that is not UTF-8.
        header: Identifies the header row of a table.
        is_interactive: Whether the writer may wait for a response to each line.

    Raises:
        MrcError: The format is unknown, or the file is corrupt or over a size limit.
    """
    with ExitStack() as stack:
        raw_stream = stack.enter_context(path.open("rb")) if path else sys.stdin.buffer
        # A replacement for `sys.stdin` may have no `peek`.
        stream: Any = (
            raw_stream if hasattr(raw_stream, "peek") else io.BufferedReader(cast(Any, raw_stream))
        )
        try:
            size = path.stat().st_size if path else 0
            if stream.peek(2).startswith(_GZIP_SIGNATURE):
                stream, is_interactive = stack.enter_context(gzip.GzipFile(fileobj=stream)), False
            signature = stream.peek(4)[:4]
            if signature in BINARY_FORMATS and (not size or isinstance(stream, gzip.GzipFile)):
                stream = stack.enter_context(_copy_to_seekable(stream))
            check_not_document(stream, signature, path)
            if path and path.suffix == ".onf":  # a truncated file has no recognisable content
                yield from onf.parse_lines(LineReader(stream, encoding, size))
            elif signature == _XLS_SIGNATURE:
                raise MrcError(
                    "this is an .xls or password-protected workbook. Save it as unencrypted .xlsx"
                )
            elif signature in BINARY_FORMATS:
                yield from BINARY_FORMATS[signature](stream, header)
            else:
                yield from _parse_text(LineReader(stream, encoding, size), header, is_interactive)
        except GZIP_ERRORS as error:
            raise MrcError(f"{path or 'stdin'}: the gzip data is damaged: {error}") from error
        except MrcError as error:
            raise MrcError(f"{path or 'stdin'}: {error}") from error


def unwrap_item(item: Any) -> Any:
    """Convert an item from `read_items` to a JSON value."""
    if isinstance(item, ErrorRecord):
        return item.to_record()
    return item.record if isinstance(item, row.Row | onf.Gap) else item


@contextmanager
def _copy_to_seekable(stream: io.BufferedReader) -> Iterator[IO[bytes]]:
    with SpooledTemporaryFile(limits.MAX_BUFFER_BYTES) as copy:
        while chunk := stream.read(_COPY_BYTES):
            with translate_write_errors("a temporary file in TMPDIR"):
                copy.write(chunk)
            if copy.tell() > limits.MAX_FILE_BYTES:
                raise MrcError(limits.FILE_TOO_LARGE)
        copy.seek(0)
        yield copy


def _parse_text(
    lines: LineReader, header: HeaderSpec, is_interactive: bool
) -> Iterator[NumberedValue]:
    first = next((line for line in lines if line[1] is None or line[1].strip()), None)
    if first is None:
        return iter(())
    line_number, text = first
    if text is None and lines.is_over_file_limit:
        raise MrcError(f"line {line_number} is {limits.FILE_TOO_LARGE}")
    lines.limit = limits.MAX_LINE_BYTES
    if text is None:
        return json_text.parse_json_lines(chain([first], lines))
    if onf.SENTENCE_RULE.fullmatch(text.strip()):
        return onf.parse_lines(chain([first], lines))
    try:
        values = json_text.parse_values(text)
    except RecordError as error:
        if is_too_long(text) and not json_text.is_incomplete_json(text):
            error_record = ErrorRecord({}, f"{limits.LINE_TOO_LONG}, and {error}", line_number)
            return chain([(line_number, error_record)], json_text.parse_json_lines(lines))
    else:
        if any(map(json_text.is_collection, values)):
            return chain(
                ((line_number, value) for value in values), json_text.parse_json_lines(lines)
            )
        if text.lstrip().startswith(("{", "[")):
            return json_text.parse_json_lines(chain([first], lines))
    # A script may write the opening bracket of an array long before the first record.
    detector = _FormatDetector(first, lines, is_interactive and text.strip() != "[")
    with suppress(_WriterPausedError):
        return detector.parse_items(header)
    return json_text.parse_json_lines(detector.iter_lines())


class _WriterPausedError(Exception):
    """The writer is waiting for a response, so its lines are records rather than a preamble."""


class _FormatDetector:
    """Distinguishes indented JSON, tables and JSON Lines with invalid first lines.

    It reads as few lines as possible, and buffers them for the parser.
    """

    def __init__(self, first: NumberedLine, lines: LineReader, is_interactive: bool) -> None:
        self._buffer, self._lines, self._is_interactive = [first], lines, is_interactive

    def iter_lines(self, start_index: int = 0) -> Iterator[NumberedLine]:
        return chain(self._buffer[start_index:], self._lines)

    def parse_items(self, header: HeaderSpec) -> Iterator[NumberedValue]:
        first_line = self._last_line.strip()
        if is_utf16_without_bom(first_line):
            raise MrcError(DECODE_ERROR_MESSAGE)
        if self._is_indented_json():
            return self._parse_json_document()
        if first_line.startswith("{"):
            return json_text.parse_json_lines(self.iter_lines())

        for _ in range(MAX_TITLE_ROWS):
            if json_text.is_json_object(self._last_line):
                return json_text.parse_json_lines(self.iter_lines())
            last_index = len(self._buffer) - 1
            if table := self._parse_table(last_index, header) or self._parse_marker_table(header):
                return table
            if not self._buffer_next_line():
                break
        texts = [text or "" for _, text in self._buffer]
        if any(map(has_undecoded_bytes, texts)):
            raise MrcError(DECODE_ERROR_MESSAGE)
        # The parser reports the syntax error.
        if any(text.startswith(("{", "[")) for text in texts):
            return self._parse_json_document()
        raise MrcError(
            f"not a known format: not JSON, and no row names {header.description}. {DOCS_HINT}"
        )

    @property
    def _last_line(self) -> str:
        return self._buffer[-1][1] or ""

    def _buffer_next_line(self) -> bool:
        if self._is_interactive and self._lines.has_paused():
            raise _WriterPausedError
        next_lines = list(islice(self._lines, 1))
        self._buffer += next_lines
        return bool(next_lines)

    def _parse_json_document(self) -> Iterator[NumberedValue]:
        self._lines.limit = limits.MAX_FILE_BYTES
        return json_text.parse_json_document(
            map(self._check_line, self.iter_lines()), self._lines.size
        )

    def _check_line(self, line: NumberedLine) -> NumberedLine:
        if line[1] is None and not self._lines.is_over_file_limit:
            raise MrcError(f"line {line[0]}: {limits.LINE_TOO_LONG}")
        return line

    def _parse_table(self, index: int, header: HeaderSpec) -> Iterator[NumberedValue] | None:
        """Parse the input as a table if the buffered line at `index` is a header."""
        if not (delimiter := delimited.detect_delimiter(self._buffer[index][1] or "", header)):
            return None
        if delimiter == SINGLE_COLUMN_DELIMITER and index == len(self._buffer) - 1:
            self._buffer += islice(self._lines, 1)  # if a header follows, this line is a title
            delimiter = delimited.detect_delimiter(self._last_line, header) or delimiter
        return delimited.parse_lines(self.iter_lines(index), delimiter, header)

    def _parse_marker_table(self, header: HeaderSpec) -> Iterator[NumberedValue] | None:
        if not (marker_header := gap_columns.select_marker_header(header, [self._last_line])):
            return None
        tables = (
            self._parse_table(index, marker_header) for index in reversed(range(len(self._buffer)))
        )
        return next(filter(None, tables), None)

    def _is_indented_json(self) -> bool:
        """Return whether the first line starts a JSON value that continues on later lines."""
        texts = [self._last_line]
        self._lines.limit = limits.MAX_FILE_BYTES
        try:
            while is_incomplete := json_text.is_incomplete_json("".join(texts)):
                if len(texts) == _JSON_LOOKAHEAD_LINES:
                    return True
                while (has_next_line := self._buffer_next_line()) and self._last_line.isspace():
                    pass
                if not has_next_line:
                    break
                texts.append(self._last_line)
        finally:
            self._lines.limit = limits.MAX_LINE_BYTES
        if len(texts) == 1:
            return False
        if not is_incomplete and json_text.is_valid_json("".join(texts)):
            return True
        # After an early syntax error, a trailing bracket on line 1 implies indented JSON.
        return texts[0].rstrip()[-1] in "{[" and not json_text.is_json_object(texts[-1])
