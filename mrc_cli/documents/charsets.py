"""Incremental decoding of a byte stream that is UTF-8 or in the named encoding."""

import codecs
import math
import re
from collections.abc import Iterator
from itertools import chain

import webencodings

from mrc_cli import limits
from mrc_cli.errors import MrcError

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16le",
    codecs.BOM_UTF16_BE: "utf-16be",
}
# Text in these encodings can be all ASCII bytes, and so valid UTF-8, with this control byte in it.
_CONTROL_BYTES = {"utf-16le": b"\x00", "utf-16be": b"\x00", "iso-2022-jp": b"\x1b"}
_LAST_UTF8_SEQUENCE = re.compile(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z")
_LOOKAHEAD_BYTES = 16 * 2**20
_SLICE_CHARACTERS = 2**16
# Undecodable bytes become surrogate escapes, so they invalidate one line rather than the stream.
_SURROGATE_ESCAPE = re.compile("[\udc80-\udcff]")
NON_BLANK = re.compile(r"[^\s\x00\ufeff]")


def has_undecoded_bytes(text: str) -> bool:
    return _SURROGATE_ESCAPE.search(text) is not None


def read_text_chunks(chunks: Iterator[bytes], encoding: str, use_lookahead: bool) -> Iterator[str]:
    """Decode a stream as `decode_chunks` does, and enforce the limit on consecutive white space."""
    # A long run of blank lines is buffered until it ends: splitting costs far more than counting.
    pending: list[str] = []
    blank_count = blank_line_count = 0
    for text in decode_chunks(chunks, encoding, use_lookahead):
        for start in range(0, len(text), _SLICE_CHARACTERS):
            chunk = text[start : start + _SLICE_CHARACTERS]
            if NON_BLANK.search(chunk):
                blank_count = blank_line_count = 0
            else:
                blank_count += len(chunk)
                blank_line_count += chunk.count("\n")
            if (
                blank_count > limits.MAX_BLANK_CHARACTERS
                or blank_line_count > limits.MAX_BLANK_LINES
            ):
                raise MrcError(limits.TOO_MANY_BLANKS)
            pending.append(chunk)
            if blank_count <= _SLICE_CHARACTERS or "\n" not in pending[0]:
                yield from pending
                pending.clear()
    yield from pending


def decode_chunks(chunks: Iterator[bytes], encoding: str, use_lookahead: bool) -> Iterator[str]:
    """Decode by the byte-order mark, else as UTF-8 while that is valid, else as `encoding`.

    Args:
        chunks: The stream's bytes, in non-empty chunks.
        encoding: A WHATWG encoding label.
        use_lookahead: False for a pipe, whose writer may wait for a response to each line.

    Yields:
        Text, in which undecodable bytes are surrogate escapes.
    """
    prefix = b""
    while any(mark != prefix and mark.startswith(prefix) for mark in _BYTE_ORDER_MARKS):
        if not (chunk := next(chunks, b"")):
            break
        prefix += chunk
    mark = next(filter(prefix.startswith, _BYTE_ORDER_MARKS), b"")
    codec = webencodings.lookup(_BYTE_ORDER_MARKS.get(mark, encoding))
    chunks = chain([prefix.removeprefix(mark)], chunks)
    if not mark and codec.name != "utf-8":
        remainder = b""
        while True:
            block, remainder = _read_block(remainder, chunks, use_lookahead)
            if not block or not _is_utf8(block, codec):
                break
            yield block.decode()
        if not block:
            return
        chunks = chain([block, remainder], chunks)
    decoder = codec.codec_info.incrementaldecoder("surrogateescape")
    yield from map(decoder.decode, chunks)
    yield decoder.decode(b"", final=True)


def _read_block(prefix: bytes, chunks: Iterator[bytes], use_lookahead: bool) -> tuple[bytes, bytes]:
    """Read a block that ends at a UTF-8 character boundary, and return it with the remainder."""
    block = bytearray(prefix)
    for chunk in chunks:
        block += chunk
        if len(block) >= _LOOKAHEAD_BYTES or (not use_lookahead and b"\n" in chunk):
            sequence = _LAST_UTF8_SEQUENCE.search(block, max(0, len(block) - 4))
            end = sequence.start() if sequence else len(block)
            return bytes(block[:end]), bytes(block[end:])
    return bytes(block), b""


def _is_utf8(block: bytes, codec: webencodings.Encoding) -> bool:
    if codec.name in _CONTROL_BYTES and _CONTROL_BYTES[codec.name] in block:
        return False
    if block.isascii():
        return True
    from charset_normalizer import from_bytes

    # The library's default threshold, and its ranking, reject valid UTF-8 that has many symbols.
    matches = from_bytes(
        block,
        cp_isolation=["utf_8", codec.codec_info.name],
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    return any("utf_8" in match.could_be_from_charset for match in matches)
