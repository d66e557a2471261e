"""The term counts of passages, by document and inverted by term."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from mrc_cli.documents.document import Document
from mrc_cli.features.normalisation import normalise_text
from mrc_cli.features.passages import DEFAULT_PASSAGE_BYTES, split_passages
from mrc_cli.features.tables import iter_table_cells
from mrc_cli.languages.terms import extract_terms
from mrc_cli.retrieval.structure import get_heading_path, split_sections

_MAX_TERM_COUNT = 255  # BM25 saturates long before this
_PASSAGE_FIELD_COUNT = 4


class TermCounts(NamedTuple):
    """The passages of one document, and one entry for each distinct term of each passage."""

    passages: np.ndarray  # (passages, 4): start, end, length in terms, is a table of contents
    term_hashes: np.ndarray  # (entries,)
    passage_indexes: np.ndarray  # (entries,)
    counts: np.ndarray  # (entries,)


class Postings(NamedTuple):
    """The entries of several documents, grouped by term."""

    passage_offsets: np.ndarray  # (documents + 1,): into `passages`
    passages: np.ndarray  # as in `TermCounts`
    term_hashes: np.ndarray  # (terms,), sorted
    entry_offsets: np.ndarray  # (terms + 1,): into the arrays below
    passage_indexes: np.ndarray  # (entries,)
    counts: np.ndarray  # (entries,)

    @classmethod
    def build(cls, documents: Sequence[TermCounts]) -> Self:
        passage_offsets = np.cumsum([0, *(len(item.passages) for item in documents)])
        passages, hashes, passage_indexes, counts = map(
            np.concatenate, zip(*documents, _pack_term_counts([], []), strict=True)
        )
        entry_counts = [len(item.counts) for item in documents]
        passage_indexes += np.repeat(passage_offsets[:-1].astype(np.int32), entry_counts)
        order = np.argsort(hashes)
        term_hashes, starts = np.unique(hashes[order], return_index=True)
        entry_offsets = np.append(starts, len(order))
        entries = passage_indexes[order], counts[order]
        return cls(passage_offsets, passages, term_hashes, entry_offsets, *entries)

    def iter_documents(self) -> Iterator[TermCounts]:
        """Yield the documents that `build` was given."""
        order = np.argsort(self.passage_indexes)
        hashes = np.repeat(self.term_hashes, np.diff(self.entry_offsets))[order]
        indexes, counts = self.passage_indexes[order], self.counts[order]
        entry_offsets = np.searchsorted(indexes, self.passage_offsets).tolist()
        for (first, last), (start, end) in zip(
            pairwise(self.passage_offsets.tolist()), pairwise(entry_offsets), strict=True
        ):
            entries = hashes[start:end], indexes[start:end] - first, counts[start:end]
            yield TermCounts(self.passages[first:last], *entries)

    def find_entries(self, term_hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the index into `term_hashes`, passage index and count of each matching entry."""
        starts = self.entry_offsets[self.term_hashes.searchsorted(term_hashes)]
        sizes = self.entry_offsets[self.term_hashes.searchsorted(term_hashes, "right")] - starts
        entries = expand_ranges(starts, sizes)
        term_indexes = np.repeat(np.arange(len(sizes)), sizes)
        return term_indexes, self.passage_indexes[entries], self.counts[entries]


def expand_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate `range(start, start + size)` for each pair."""
    indexes: np.ndarray = np.repeat(starts + sizes - sizes.cumsum(), sizes) + np.arange(sizes.sum())
    return indexes


def expand_groups(sizes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the item indexes of `groups`, where items are stored in groups of `sizes`."""
    return expand_ranges((sizes.cumsum() - sizes)[groups], sizes[groups])


def count_terms(
    document: Document, title: str, passage_bytes: int = DEFAULT_PASSAGE_BYTES
) -> TermCounts:
    """Split `document` into passages, and count the terms of each.

    A passage also has the terms of `title`, of its heading path and of its table headers.
    """
    passages, counters = [], []
    title_terms, cells = extract_text_terms(title), _list_cell_headers(document)
    for section in split_sections(document):
        view = normalise_text(document.text[section.start : section.end])
        view_spans = list(split_passages(view.text, passage_bytes))
        spans = view.map_spans(*np.array(view_spans, np.int64).reshape(-1, 2).T)
        starts, ends = ((offsets + section.start).tolist() for offsets in spans)
        for (view_start, view_end), start, end in zip(view_spans, starts, ends, strict=True):
            counter = Counter(title_terms + extract_terms(view.text[view_start:view_end]))
            if headings := get_heading_path(document, start):
                counter.update(extract_text_terms("\n".join(headings)))
            if passage_cells := cells[bisect_left(cells, (start,)) : bisect_left(cells, (end,))]:
                headers = dict.fromkeys(header for cell in passage_cells for header in cell[1])
                counter |= Counter(dict.fromkeys(extract_text_terms("\n".join(headers)), 1))
            # The extra 1 keeps the mean length positive.
            passages.append((start, end, counter.total() + 1, section.is_contents))
            counters.append(counter)
    return _pack_term_counts(passages, counters)


def extract_text_terms(text: str) -> list[str]:
    return extract_terms(normalise_text(text).text)


def hash_terms(terms: Iterable[str]) -> np.ndarray:
    """Hash each term to 64 bits, so that processes and segments need no shared vocabulary."""
    return np.frombuffer(b"".join(map(_hash_term, terms)), "<u8")


@lru_cache(maxsize=2**16)
def _hash_term(term: str) -> bytes:
    return blake2b(term.encode(), digest_size=8).digest()


def _list_cell_headers(document: Document) -> list[tuple[int, tuple[str, ...]]]:
    """List the offset and headers of each table cell, in text order."""
    if document.blocks or "|" not in document.text:
        return [(block.start, block.headers) for block in document.blocks if block.headers]
    cells = iter_table_cells(document.text)
    return sorted((cell.start, (cell.column_header,)) for cell in cells)


def _pack_term_counts(
    passages: Sequence[tuple[int, int, int, bool]], counters: Sequence[Counter[str]]
) -> TermCounts:
    counts = np.array([count for counter in counters for count in counter.values()], np.int64)
    return TermCounts(
        np.array(passages, np.int32).reshape(-1, _PASSAGE_FIELD_COUNT),
        hash_terms(term for counter in counters for term in counter),
        np.repeat(np.arange(len(counters), dtype=np.int32), list(map(len, counters))),
        np.minimum(counts, _MAX_TERM_COUNT).astype(np.uint8),
    )
