"""The documents of `--docs` and their index, which are cached until a file changes."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain, count
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from mrc_cli.cache import compute_digest, get_cache_directory
from mrc_cli.datasets.documents import UNSUPPORTED_MESSAGE, FileListing, list_files
from mrc_cli.datasets.text import check_encoding
from mrc_cli.documents import DOCUMENT_PARSERS
from mrc_cli.documents.document import Document
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.records import Citation, Span
from mrc_cli.retrieval.indexing import escape_surrogates
from mrc_cli.retrieval.passage_index import PassageIndex
from mrc_cli.retrieval.postings import expand_groups
from mrc_cli.retrieval.segments import Segment
from mrc_cli.retrieval.store import SegmentStore
from mrc_cli.retrieval.structure import get_heading_path, locate_span

_MAX_REPORTED_ENTRIES = 50
_DOCUMENT_CACHE_SIZE = 128

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    """Documents that are indexed once for many questions.

    Create one with `Collection.open`, and pass it as `docs` to a `Reader`. It is a snapshot:
    later changes to the files or to the cache do not affect it.

    Attributes:
        names: Each document's name, as in the `document` field of a prediction.
        documents: The parsed documents, in the same order. Each is read from disk on access.
        index: The BM25 index of their passages.
        unreadable: Each document or part of one that could not be read, with the reason.
    """

    names: list[str]
    documents: Sequence[Document]
    index: PassageIndex
    unreadable: tuple[str, ...] = ()

    @classmethod
    def open(cls, path: str | Path | Iterable[str | Path], encoding: str = "utf-8") -> Self:
        """Read and index documents. Only files that changed since the last call are parsed.

        Args:
            path: A directory of documents, one document, a JSONL file of documents, or a list of
                any of these.
            encoding: The encoding of text files that are not UTF-8.

        Returns:
            The collection. Its `unreadable` lists the documents that could not be read.

        Raises:
            MrcError: A path does not exist, `encoding` is unknown, or no document is readable.
        """
        check_encoding(encoding)
        roots = _parse_paths(path)
        listing = list_files(roots)
        directory = get_cache_directory("indexes") / compute_digest(_resolve_cache_key(roots))
        segments = SegmentStore(directory, encoding).update_segments(listing.files)
        names, document_rows = _order_documents(segments, listing)
        has_text = any(len(segment.postings.passages) for segment in segments)
        skipped = [*listing.unreadable, *listing.unsupported]
        _report_documents(_format_paths(roots), len(names) if has_text else 0, skipped)
        documents = _open_documents(segments, document_rows)

        def get_headings(document_index: int, start: int) -> tuple[str, ...]:
            document = documents[document_index]
            title = document.title or ("" if document.line else Path(names[document_index]).stem)
            return tuple(dict.fromkeys(filter(None, (title, *get_heading_path(document, start)))))

        texts = _LazySequence(len(documents), lambda index: documents[index].text)
        index = PassageIndex(
            texts, [item.postings for item in segments], document_rows, get_headings
        )
        return cls(names, documents, index, tuple(listing.unreadable))

    def build_citation(self, document_index: int | None, span: Span | None = None) -> Citation:
        """Build the fields of a prediction that locate an answer in the collection.

        Args:
            document_index: An index into `documents`, or None if there is no document to cite.
            span: The answer's offsets in that document, or None if there is no answer.

        Returns:
            `document` and, where they apply, `page`, `document_line`, `section`, `ocr`, `excerpt`
            and `excerpt_start`.
        """
        if document_index is None:
            return {"document": None}
        document = self.documents[document_index]
        citation: Citation = {"document": self.names[document_index]}
        if span is not None:
            citation |= locate_span(document, span)
        if document.line:
            citation["document_line"] = document.line
        return citation

    def check_complete(self) -> None:
        """Raise `MrcError` if a document or a part of one could not be read."""
        if self.unreadable:
            raise MrcError(
                f"could not read {len(self.unreadable):,} of the documents or their parts, so the "
                "output comes from the rest. Fix or remove those listed above."
            )


class _LazySequence[T](Sequence[T]):
    """A read-only list whose items are loaded on access."""

    def __init__(self, length: int, load_item: Callable[[int], T]) -> None:
        self._indexes, self._load_item = range(length), load_item

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(map(self._load_item, self._indexes[index]))
        return self._load_item(self._indexes[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._load_item, self._indexes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | _LazySequence) and list(self) == list(other)


def _order_documents(segments: list[Segment], listing: FileListing) -> tuple[list[str], np.ndarray]:
    """Order the stored documents as in `listing`, and add the files that were skipped to it.

    Returns:
        Each document's name, and its index among the documents of all `segments`.
    """
    if not segments:
        return [], np.arange(0)
    rows_by_key = dict(zip(chain.from_iterable(item.keys for item in segments), count()))
    file_rows = np.fromiter(map(rows_by_key.__getitem__, listing.files), np.int64)
    notes_by_row = {
        rows_by_key[segment.keys[index]]: notes
        for segment in segments
        for index, notes in segment.notes.items()
    }
    document_counts = np.concatenate([segment.document_counts for segment in segments])
    file_names = [escape_surrogates(file.path) for file in listing.files.values()]
    file_counts = document_counts[file_rows]
    names: list[str] = np.repeat(np.array(file_names, object), file_counts).tolist()
    first_documents = file_counts.cumsum() - file_counts
    for index in np.flatnonzero(np.isin(file_rows, list(notes_by_row))):
        path, notes, first = (
            file_names[index],
            notes_by_row[int(file_rows[index])],
            first_documents[index],
        )
        listing.unreadable += [f"{path} ({message})" for message in notes.errors]
        if not notes.is_supported:
            listing.unsupported.append(f"{path} ({UNSUPPORTED_MESSAGE})")
        titles = [title or f"{path}:{line}" for title, line in notes.titles]
        names[first : first + len(titles)] = titles
    return names, expand_groups(document_counts, file_rows)


def _open_documents(segments: list[Segment], document_rows: np.ndarray) -> Sequence[Document]:
    first_rows = [0, *accumulate(int(segment.document_counts.sum()) for segment in segments)]

    @lru_cache(maxsize=_DOCUMENT_CACHE_SIZE)
    def read_document(index: int) -> Document:
        row = int(document_rows[index])
        segment_index = bisect_right(first_rows, row) - 1
        return segments[segment_index].read_document(row - first_rows[segment_index])

    return _LazySequence(len(document_rows), read_document)


def _parse_paths(value: object) -> list[Path]:
    is_iterable = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    paths = []
    for path in cast(Iterable[object], value) if is_iterable else [value]:
        if not isinstance(path, str | PathLike):
            raise UsageError(
                f"cannot open documents: a path has type {type(path).__name__}. "
                "Pass a str, a Path or a list of them."
            )
        paths.append(Path(path))
    if not paths:
        raise UsageError("cannot open documents: the list of paths is empty. Pass at least one.")
    return paths


def _resolve_cache_key(roots: list[Path]) -> object:
    return roots[0].resolve() if len(roots) == 1 else [root.resolve() for root in roots]


def _format_paths(roots: list[Path]) -> str:
    return str(roots[0]) + (f" and {len(roots) - 1:,} more" if len(roots) > 1 else "")


def _report_documents(path: str, document_count: int, skipped: list[str]) -> None:
    """Log the document count and the skipped entries, or raise `MrcError` if the count is 0."""
    entries = skipped[:_MAX_REPORTED_ENTRIES]
    if len(skipped) > len(entries):
        entries.append(f"and {len(skipped) - len(entries):,} more")
    details = "\n  ".join([f"; {len(skipped):,} skipped:", *entries]) if skipped else ""
    if not document_count:
        raise MrcError(
            f"--docs {path} has no readable document. Pass a directory of "
            f'{", ".join(DOCUMENT_PARSERS)} files, or a JSONL file of {{"title", "text"}}{details}'
        )
    summary = f"{document_count:,} document{'s' * (document_count > 1)}"
    log.log(logging.WARNING if skipped else logging.INFO, "%s: %s%s", path, summary, details)
