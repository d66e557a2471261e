"""A rewritten text with an offset map to its source."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Edit(NamedTuple):
    """Replace `[start, end)` with `text`. An edit with `start == end` is an insertion."""

    start: int
    end: int
    text: str = ""


@dataclass(frozen=True, eq=False)
class TextView:
    """The text that a model reads, and the source span of each of its characters.

    A replacement character maps to the whole span that it replaces. An inserted character maps to
    an empty span, so it is never part of an answer.

    Attributes:
        text: The rewritten text.
        source_spans: Shape `(len(text) + 1, 2)`; the last row is the end of the source. `None`
            means that offsets in `text` equal offsets in the source.
    """

    text: str
    source_spans: np.ndarray | None = None

    def apply_edits(self, edits: Iterable[Edit]) -> "TextView":
        """Return a view of the same source. `edits` index `self.text`, sorted and disjoint."""
        edits = list(edits)
        if not edits:
            return self
        # Segments alternate between copied text and the text of an edit.
        segments, bounds = [], [0]
        for start, end, replacement in edits:
            segments += [self.text[bounds[-1] : start], replacement]
            bounds += [start, end]
        segments.append(self.text[bounds[-1] :])
        offsets = np.array([*bounds, len(self.text)], np.int64)
        lengths = np.array([len(segment) for segment in segments], np.int64)
        lengths[-1] += 1  # the row for the end of the source
        segment_ids = np.repeat(np.arange(len(segments)), lengths)
        is_copied = segment_ids % 2 == 0
        indexes_in_segment = np.arange(len(segment_ids)) - (lengths.cumsum() - lengths)[segment_ids]
        starts = offsets[segment_ids] + indexes_in_segment * is_copied
        ends = np.where(is_copied, starts + 1, offsets[segment_ids + 1]).clip(max=len(self.text))
        return TextView("".join(segments), np.column_stack(self.map_spans(starts, ends)))

    def map_spans(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Map spans of `self.text` to spans of the source."""
        if self.source_spans is None:
            return starts, ends
        source_starts = self.source_spans[starts, 0]
        return source_starts, np.where(starts < ends, self.source_spans[ends - 1, 1], source_starts)
