"""Incremental splitting of a byte stream into numbered lines."""

from collections.abc import Iterator
from gzip import GzipFile
from io import BufferedReader
from tempfile import SpooledTemporaryFile
from threading import Thread

import webencodings

from mrc_cli import limits
from mrc_cli.documents.charsets import NON_BLANK, read_text_chunks
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.files import translate_write_errors

# A one-based line number and the line with its terminator, or None if it is over the limit.
NumberedLine = tuple[int, str | None]

DECODE_ERROR_MESSAGE = (
    "cannot decode the input as text. Pass the file's encoding with --encoding, "
    "such as gb18030, big5, windows-1252 or utf-16le"
)
_CHUNK_BYTES = 2**16
_PAUSE_TIMEOUT_SECONDS = 1.0


def check_encoding(encoding: str) -> None:
    if webencodings.lookup(encoding) is None:
        raise UsageError(
            f"unknown encoding '{encoding}'. Use a WHATWG encoding label, such as utf-8, "
            "gb18030 (for cp936), big5 (for cp950) or windows-1252."
        )


def is_utf16_without_bom(text: str) -> bool:
    """Detect UTF-16 without a byte-order mark by the NUL next to each ASCII character."""
    return "\x00" in text[:4]


def is_too_long(text: str) -> bool:
    limit = limits.MAX_LINE_BYTES
    return len(text) > limit // 4 and len(text.encode(errors="replace")) > limit


class _LineBuffer(SpooledTemporaryFile[bytes]):
    """The start of a line whose end has not been read yet."""

    token_bytes = 0  # since the last chunk that had a quotation mark

    def append_text(self, text: str) -> None:
        data = text.encode(errors="surrogatepass")
        self.token_bytes = 0 if '"' in text else self.token_bytes + len(data)
        with translate_write_errors("a temporary file in TMPDIR"):
            self.write(data)

    def pop_text(self) -> str:
        self.seek(0)
        text = self.read().decode(errors="surrogatepass")
        self.clear()
        return text

    def clear(self) -> None:
        self.seek(0)
        self.truncate()
        self.token_bytes = 0


class LineReader:
    """Iterates over a stream's lines. Only LF ends a line: U+2028 and similar do not."""

    def __init__(self, stream: BufferedReader, encoding: str, size: int) -> None:
        self.size = size  # in bytes; 0 if unknown
        # A JSON document may be one line, so the caller lowers this once it knows the format.
        self.limit = limits.MAX_FILE_BYTES if size <= limits.MAX_FILE_BYTES else 0
        self.is_over_file_limit = size > limits.MAX_FILE_BYTES
        self._stream = stream
        self._is_drained = False  # whether all received data has been yielded
        self._peek_thread: Thread | None = None
        self._lines = self._split_lines(encoding)

    def __iter__(self) -> Iterator[NumberedLine]:
        return self._lines

    def has_paused(self) -> bool:
        """Return whether the writer has sent no data and no EOF since its last complete line."""
        if self.size or not self._is_drained:
            return False
        # Windows cannot `select` on a pipe.
        self._peek_thread = Thread(target=self._stream.peek, args=(1,), daemon=True)
        self._peek_thread.start()
        self._peek_thread.join(_PAUSE_TIMEOUT_SECONDS)
        return self._peek_thread.is_alive()

    def _read_chunk(self) -> bytes:
        if self._peek_thread:
            self._peek_thread.join()  # a concurrent read would lose the peeked data
        return self._stream.read1(_CHUNK_BYTES)

    def _decode_stream(self, encoding: str) -> Iterator[str]:
        try:
            yield from read_text_chunks(
                iter(self._read_chunk, b""), encoding, self._stream.seekable()
            )
        except UnicodeError as error:
            raise MrcError(DECODE_ERROR_MESSAGE) from error

    def _split_lines(self, encoding: str) -> Iterator[NumberedLine]:
        is_size_known = self.size and not isinstance(self._stream, GzipFile)
        line_number, length, is_skipping, first_character = 1, 0, False, ""
        with _LineBuffer(max_size=0 if is_size_known else limits.MAX_BUFFER_BYTES) as buffer:
            for chunk in self._decode_stream(encoding):
                if not first_character and (match := NON_BLANK.search(chunk)):
                    first_character = match[0]
                *complete_lines, remainder = chunk.split("\n") if "\n" in chunk else [chunk]
                for count, text in enumerate(complete_lines, 1):
                    self._is_drained = count == len(complete_lines) and not remainder
                    if count == 1 and buffer.tell():
                        buffer.append_text(f"{text}\n")
                        yield line_number, buffer.pop_text()
                    elif not is_skipping:
                        yield line_number, f"{text}\n"
                    line_number, length, is_skipping = line_number + 1, 0, False
                length += len(remainder)
                if length > limits.MAX_FILE_BYTES:  # the line may never end
                    raise MrcError(f"line {line_number} is {limits.FILE_TOO_LARGE}")
                if remainder and not is_skipping:
                    buffer.append_text(remainder)
                    is_json = first_character in ("", "{", "[")
                    if is_skipping := self._exceeds_limit(buffer, is_json):
                        self.is_over_file_limit |= buffer.tell() > limits.MAX_FILE_BYTES
                        buffer.clear()
                        yield line_number, None
            if buffer.tell():
                yield line_number, buffer.pop_text()

    def _exceeds_limit(self, buffer: _LineBuffer, is_json: bool) -> bool:
        """Check the buffered line's size. Only a JSON document may exceed the record limit."""
        if is_json and buffer.token_bytes <= limits.MAX_TOKEN_BYTES:
            return buffer.tell() > max(self.limit, limits.MAX_LINE_BYTES)
        return buffer.tell() > limits.MAX_LINE_BYTES
