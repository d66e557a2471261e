"""Recognition of tables of contents and indexes from their text."""

import re
import unicodedata
from collections.abc import Sequence

_TITLES = frozenset(
    {"contents", "tableofcontents", "toc", "目录", "目錄", "目次", "索引", "mụclục"}
)
_PAGE_REFERENCE = re.compile(r"(?:[.·…_] ?){4}\s*(?:\d{1,4}|[ivx]{1,6})\Z")
_SUFFIX_CHARACTERS = 24


def is_contents_title(title: str) -> bool:
    return unicodedata.normalize("NFC", "".join(title.lower().split())).rstrip(":：") in _TITLES


def has_page_references(lines: Sequence[str]) -> bool:
    """Return whether at least half of `lines` end with a dot leader and a page number."""
    count = sum(_PAGE_REFERENCE.search(line[-_SUFFIX_CHARACTERS:]) is not None for line in lines)
    return count > 0 and 2 * count >= len(lines)
