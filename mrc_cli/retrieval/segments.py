"""Segments: immutable, memory-mapped files with the documents and postings of some source files."""

import mmap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import prod
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np

from mrc_cli.documents.document import Document
from mrc_cli.retrieval.postings import Postings, TermCounts

_ALIGNMENT = 8  # bytes; also the size of the header's length prefix
_KEY_SEPARATOR = "\0"
_BYTES_PER_ENTRY = 10  # of `TermCounts`, once inverted


class IndexedDocument(NamedTuple):
    data: bytes  # the `Document`, as MessagePack
    term_counts: TermCounts


class FileNotes(msgspec.Struct, omit_defaults=True):
    """What is stored about a file, other than its documents.

    Attributes:
        errors: A message for each part of the file that could not be read.
        titles: The title and line of each document, if the file is a collection.
        is_supported: Whether the file's type has a parser.
    """

    errors: list[str] = []
    titles: list[tuple[str, int]] = []
    is_supported: bool = True


@dataclass
class IndexedFile:
    """A parsed file. If `is_transient`, it is not stored, since another attempt may succeed."""

    key: str
    documents: list[IndexedDocument] = field(default_factory=list)
    notes: FileNotes = field(default_factory=FileNotes)
    is_transient: bool = False

    def count_bytes(self) -> int:
        return len(self.key) + sum(
            len(data) + _BYTES_PER_ENTRY * len(terms.counts) for data, terms in self.documents
        )


class _Header(msgspec.Struct):
    version: str
    environment: str
    keys: bytes
    notes: dict[int, FileNotes]
    arrays: list[tuple[str, tuple[int, ...]]]  # the data type and shape of each


class Segment:
    """A view of a segment's bytes. It stays valid after the segment's file is deleted.

    Attributes:
        version: Identifies the code and options that built the segment.
        environment: Identifies the software that was installed at that time.
        keys: The key of each file.
        notes: By index into `keys`, for the files that have any.
        document_counts: The number of documents in each file.

    Raises:
        ValueError: `buffer` is not a segment.
    """

    def __init__(self, buffer: bytes | mmap.mmap) -> None:
        self.size = len(buffer)
        offset = _ALIGNMENT + int.from_bytes(buffer[:_ALIGNMENT], "little")
        header = msgspec.msgpack.decode(buffer[_ALIGNMENT:offset], type=_Header)
        self.version, self.environment, self.notes = (
            header.version,
            header.environment,
            header.notes,
        )
        self.keys = header.keys.decode(errors="surrogatepass").split(_KEY_SEPARATOR)
        arrays = []
        for dtype, shape in header.arrays:
            offset += -offset % _ALIGNMENT
            arrays.append(np.frombuffer(buffer, dtype, prod(shape), offset).reshape(shape))
            offset += arrays[-1].nbytes
        self.document_counts, self._data_offsets, self._data, *postings = arrays
        self.postings = Postings(*postings)

    @classmethod
    def open(cls, path: Path) -> Self:
        with path.open("rb") as stream:
            return cls(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ))

    def read_document(self, index: int) -> Document:
        return msgspec.msgpack.decode(self._read_data(index), type=Document)

    def iter_files(self) -> Iterator[IndexedFile]:
        """Yield the files that `encode_segment` was given."""
        documents = enumerate(self.postings.iter_documents())
        for index, (key, count) in enumerate(zip(self.keys, self.document_counts, strict=True)):
            file_documents = [
                IndexedDocument(self._read_data(row), terms)
                for row, terms in islice(documents, count)
            ]
            yield IndexedFile(key, file_documents, self.notes.get(index) or FileNotes())

    def _read_data(self, index: int) -> bytes:
        return self._data[self._data_offsets[index] : self._data_offsets[index + 1]].tobytes()


def encode_segment(files: Sequence[IndexedFile], version: str, environment: str) -> bytes:
    """Serialise `files`, which must not be empty, as a header and aligned arrays."""
    documents = [document for file in files for document in file.documents]
    arrays = [
        np.array([len(file.documents) for file in files]),
        np.cumsum([0, *(len(document.data) for document in documents)]),
        np.frombuffer(b"".join(document.data for document in documents), np.uint8),
        *Postings.build([document.term_counts for document in documents]),
    ]
    keys = _KEY_SEPARATOR.join(file.key for file in files).encode(errors="surrogatepass")
    notes = {index: file.notes for index, file in enumerate(files) if file.notes != FileNotes()}
    layout = [(array.dtype.str, array.shape) for array in arrays]
    header = msgspec.msgpack.encode(_Header(version, environment, keys, notes, layout))
    chunks = [len(header).to_bytes(_ALIGNMENT, "little"), header, bytes(-len(header) % _ALIGNMENT)]
    for array in arrays:
        chunks += [array.tobytes(), bytes(-array.nbytes % _ALIGNMENT)]
    return b"".join(chunks)
