"""Join wrapped lines, and decide whether a hyphen at a line end is part of the word."""

import re
from collections.abc import Container, Iterable
from functools import cache
from itertools import pairwise

from mrc_cli.documents.pdf.geometry import is_han

_WORD = re.compile(r"\w+(?:-\w+)*")
_MAX_WORD_LENGTH = 60
_LAST_WORD = re.compile(r"(\w+(?:-\w+)*)-$")
_CONJUNCTIONS = ("and", "or", "to")


class LineJoiner:
    """Joins lines by the spelling of the rest of the document, and then by an English lexicon."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._words: set[str] = set()
        breaks = []
        for first, second in pairwise(["", *lines]):
            words = _WORD.findall(second.lower())
            if parts := _find_parts(first, second):
                breaks.append(parts)
                del words[0]
            self._words.update(words[:-1] if second.endswith("-") else words)
        self._words.update(
            "-".join(pair) for word in list(self._words) for pair in pairwise(word.split("-"))
        )
        decisions = [self._classify_hyphen(*parts) for parts in breaks]
        # Most word processors break lines only at real hyphens.
        self._is_hyphenated = 4 * decisions.count(False) > decisions.count(True)

    def join_pair(self, first: str, second: str) -> tuple[str, str]:
        """Return `first` without a line-break hyphen, and the separator to put before `second`."""
        if parts := _find_parts(first, second):
            is_real = self._classify_hyphen(*parts)
            if parts[1] in _CONJUNCTIONS and is_real is not False:
                return first, " "  # "pre- and post-war"
            keeps_hyphen = not self._is_hyphenated if is_real is None else is_real
            return first if keeps_hyphen else first[:-1], ""
        return first, "" if is_han(first[-1:]) or is_han(second[:1]) else " "

    def join_lines(self, lines: list[str]) -> str:
        chunks = [chunk for pair in pairwise(lines) for chunk in self.join_pair(*pair)]
        return "".join([*chunks, lines[-1]])

    def _classify_hyphen(self, prefix: str, suffix: str) -> bool | None:
        """Return whether the hyphen between two word parts is real, or None without evidence."""
        head, tail = prefix.rpartition("-")[2], suffix.partition("-")[0]
        if not (head + tail).isalpha() or (tail[0].isupper() and not (head + tail).isupper()):
            return True
        head, tail = head.lower(), tail.lower()
        if f"{head}-{tail}" in self._words:
            return True
        if head + tail in self._words:
            return False
        lexicon = _load_lexicon()
        is_compound = all(part in lexicon or part in self._words for part in (head, tail))
        if head + tail in lexicon:
            return None if is_compound else False
        return True if is_compound or "-" in prefix + suffix else None


def _find_parts(first: str, second: str) -> tuple[str, str] | None:
    """Return the words before and after a hyphen that ends `first`, if it has one."""
    if not first.endswith("-"):
        return None
    prefix, suffix = _LAST_WORD.search(first[-_MAX_WORD_LENGTH:]), _WORD.match(second)
    return (prefix[1], suffix[0]) if prefix and suffix else None


@cache
def _load_lexicon() -> Container[str]:
    from spellchecker import SpellChecker

    return frozenset(SpellChecker(language="en").word_frequency.dictionary)
