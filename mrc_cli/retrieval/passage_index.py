"""The BM25 index that ranks passages for a question."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mrc_cli.documents.document import Document
from mrc_cli.features.passages import DEFAULT_PASSAGE_BYTES
from mrc_cli.retrieval.postings import (
    Postings,
    count_terms,
    expand_groups,
    extract_text_terms,
    hash_terms,
)

_BM25_K1, _BM25_B = 0.9, 0.4  # the standard values for paragraphs
_CONTENTS_WEIGHT = 0.25  # scales the score of a table of contents or an index

# Maps a document index and a passage's offset to the document's title, then the heading path.
HeadingLookup = Callable[[int, int], tuple[str, ...]]


def _get_no_headings(document: int, start: int) -> tuple[str, ...]:
    return ()


class PassageRanking(NamedTuple):
    spans: np.ndarray  # (passages, 3): document, start and end, by descending score
    scores: np.ndarray
    character_count: int  # of all candidate passages, including those beyond the limit
    get_headings: HeadingLookup = _get_no_headings  # empty for a record's own context


class PassageIndex:
    """Scores passages as one collection, however they are divided between `postings`.

    Args:
        texts: The text of each document.
        postings: The inverted term counts of those documents.
        document_rows: For each of `texts`, its index among the documents of all `postings`.
        get_headings: Returns the title and heading path of a passage.

    Attributes:
        spans: Shape `(passage_count, 3)`: document, start and end, in the order of `texts`.
    """

    def __init__(
        self,
        texts: Sequence[str],
        postings: Sequence[Postings],
        document_rows: np.ndarray,
        get_headings: HeadingLookup,
    ) -> None:
        self.texts, self.get_headings, self._postings = texts, get_headings, postings
        passages = np.concatenate([part.passages for part in postings])
        passage_counts = np.concatenate([np.diff(part.passage_offsets) for part in postings])
        self._rows = expand_groups(passage_counts, document_rows)
        documents = np.repeat(np.arange(len(texts)), passage_counts[document_rows])
        self.spans = np.column_stack([documents, passages[self._rows, :2]])
        self._first_rows = np.cumsum([0, *(len(part.passages) for part in postings)])[:-1]
        lengths = passages[:, 2] / (passages[:, 2].mean() if len(passages) else 1)
        self._length_norms = _BM25_K1 * (1 - _BM25_B + _BM25_B * lengths)
        self._contents_rows = np.flatnonzero(passages[:, 3])

    @classmethod
    def build(
        cls, texts: Sequence[str], titles: Sequence[str], passage_bytes: int = DEFAULT_PASSAGE_BYTES
    ) -> "PassageIndex":
        """Split `texts` into passages and index them, each with the terms of its text's title."""

        def get_headings(document: int, start: int) -> tuple[str, ...]:
            return (titles[document],) if titles[document] else ()

        term_counts = [
            count_terms(Document(title, text), title, passage_bytes)
            for text, title in zip(texts, titles, strict=True)
        ]
        return cls(texts, [Postings.build(term_counts)], np.arange(len(texts)), get_headings)

    def score_passages(self, question: str) -> np.ndarray:
        """Compute the BM25 score (Lucene's variant) of each row of `spans`."""
        term_hashes = hash_terms(dict.fromkeys(extract_text_terms(question)))
        entries = [part.find_entries(term_hashes) for part in self._postings]
        frequencies: np.ndarray = np.sum(
            [np.bincount(terms, minlength=len(term_hashes)) for terms, _, _ in entries], axis=0
        )
        idf: np.ndarray = np.log(1 + (len(self.spans) - frequencies + 0.5) / (frequencies + 0.5))
        scores = np.zeros(len(self.spans))
        for (terms, indexes, counts), first_row in zip(entries, self._first_rows, strict=True):
            rows = indexes + first_row
            np.add.at(scores, rows, idf[terms] * counts / (counts + self._length_norms[rows]))
        scores[self._contents_rows] *= _CONTENTS_WEIGHT
        return np.asarray(scores[self._rows], np.float32)

    def rank_passages(
        self, scores: np.ndarray, limit: int | None, document: int | None = None
    ) -> PassageRanking:
        """Select the top `limit` passages of `document`, or of all. Ties are in text order."""
        spans = self.spans
        if document is not None:
            rows = slice(*(bisect_left(spans[:, 0], index) for index in (document, document + 1)))
            spans, scores = spans[rows], scores[rows]
        indexes = np.arange(len(scores))
        if limit is not None and limit < len(scores):
            indexes = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
        order = indexes[np.argsort(-scores[indexes], kind="stable")][:limit]
        character_count = int((spans[:, 2] - spans[:, 1]).sum())
        return PassageRanking(spans[order], scores[order], character_count, self.get_headings)
