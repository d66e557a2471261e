"""Text length measurement and length buckets."""

import unicodedata
from bisect import bisect_left
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

from mrc_cli.languages import is_word, segment_words


class Unit(StrEnum):
    WORD = "word"
    CHAR = "char"


# Cached because a passage is repeated for every question about it.
@lru_cache(maxsize=64)
def measure_length(text: str, lang: str, unit: str = Unit.WORD) -> int:
    """Count words excluding punctuation, or NFC characters excluding surrounding white space."""
    if unit == Unit.CHAR:
        return len(unicodedata.normalize("NFC", text.strip()))
    return sum(is_word(text[start:end]) for start, end in segment_words(text, lang))


@dataclass(frozen=True)
class Buckets:
    """Ranges that end at each edge, inclusive: edges 5 and 10 give `0-5`, `6-10` and `>10`."""

    edges: tuple[int, ...]

    @property
    def labels(self) -> list[str]:
        ranges = [(previous + 1, high) for previous, high in pairwise((-1, *self.edges))]
        labels = [str(high) if low == high else f"{low}-{high}" for low, high in ranges]
        return [*labels, f">{self.edges[-1]}"]

    def find_index(self, value: int) -> int:
        return bisect_left(self.edges, value)


# The word ranges are those of the ViNewsQA paper's tables 9 to 11.
_DEFAULT_EDGES: dict[tuple[str, str], range] = {
    ("question", Unit.WORD): range(5, 20, 2),
    ("answer", Unit.WORD): range(2, 21, 2),
    ("context", Unit.WORD): range(100, 601, 100),
    ("question", Unit.CHAR): range(10, 81, 10),
    ("answer", Unit.CHAR): range(5, 51, 5),
    ("context", Unit.CHAR): range(250, 1501, 250),
}


def get_default_buckets(part: str, unit: str = Unit.WORD) -> Buckets:
    """Return the default buckets for `question`, `answer` or `context`."""
    return Buckets(tuple(_DEFAULT_EDGES[part, unit]))
