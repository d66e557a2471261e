"""Read a GloVe, fastText or word2vec text file."""

import gzip
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np

from mrc_cli.datasets.items import GZIP_ERRORS
from mrc_cli.errors import MrcError
from mrc_cli.features.words import make_vector_key

_FREQUENT_WORD_COUNT = 50_000  # 60 MB at 300 numbers each
_WIDTH_SAMPLE_LINES = 100
_HEADER = re.compile(r"\d+\s+(\d+)")  # word2vec's: the word count and the width
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_FORMAT_HINT = "Each line must be a word and its numbers, as text in UTF-8"


def read_vectors(path: Path, requested_keys: Collection[str]) -> dict[str, np.ndarray]:
    """Read the vectors of `requested_keys`, of their syllables and of the most frequent words.

    Keys are those of `make_vector_key`. Frequent words are kept for prediction on new text; a file
    lists words and spellings in descending frequency.
    """
    required_keys = {
        *requested_keys,
        *(syllable for key in requested_keys for syllable in key.split("_")),
    }
    vectors: dict[str, np.ndarray] = {}
    width, lines = _infer_width(_read_lines(path))
    for line_number, line in lines:
        is_full = len(vectors) >= _FREQUENT_WORD_COUNT
        if is_full and make_vector_key(line.split(maxsplit=1)[0]) not in required_keys:
            continue
        # A word can contain any separator, so the numbers are split off from the right.
        word, *fields = line.rsplit(maxsplit=width)
        if len(fields) == width - 1 and line[0].isspace():  # the word is only whitespace
            continue
        key = make_vector_key(word)
        if key not in vectors and (key in required_keys or not is_full):
            vector = _parse_vector(path, line_number, fields)
            if len(vector) != width:
                raise MrcError(
                    f"{path}, line {line_number}: {len(vector)} values, expected {width}"
                )
            vectors[key] = vector
    if required_keys.isdisjoint(vectors):
        raise MrcError(f"{path} has a vector for none of the data's words. {_FORMAT_HINT}.")
    return vectors


def _infer_width(lines: Iterator[tuple[int, str]]) -> tuple[int, Iterator[tuple[int, str]]]:
    """Return the vector width, and the lines without word2vec's header.

    The width is the mode among the first lines, since a word can end in a number: `Route 66`.
    """
    sample = list(islice(lines, _WIDTH_SAMPLE_LINES))
    widths = []
    if sample and (header := _HEADER.fullmatch(sample[0][1])):
        widths.append(int(header[1]))
        del sample[0]
    widths += [_count_trailing_numbers(line) for _, line in sample]
    return mode([width for width in widths if width] or [1]), chain(sample, lines)


def _count_trailing_numbers(line: str) -> int:
    fields = line.split()
    after_word = fields if line[0].isspace() else fields[1:]
    return len(list(takewhile(_NUMBER.fullmatch, reversed(after_word))))


def _join_split_words(lines: Iterable[str]) -> Iterator[str]:
    """Undo line breaks at a carriage return in a word. One after a number does end its line."""
    prefix = ""
    for line in lines:
        if line.endswith("\r") and not _count_trailing_numbers(line):
            prefix += line
        else:
            yield prefix + line
            prefix = ""
    yield prefix


def _read_lines(path: Path) -> Iterator[tuple[int, str]]:
    opener = gzip.open if path.suffix == ".gz" else open
    # word2vec truncates long words in the middle of a character.
    with opener(path, "rt", encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = _join_split_words(file)
        try:
            yield from (
                (line_number, line.rstrip())
                for line_number, line in enumerate(lines, 1)
                if line.strip()
            )
        except GZIP_ERRORS as error:
            raise MrcError(f"{path}: the gzip data is damaged: {error}") from error


def _parse_vector(path: Path, line_number: int, fields: list[str]) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            values = np.array(fields, np.float32)
    except ValueError:
        values = np.array([])
    if not len(values) or not np.isfinite(values).all():
        raise MrcError(f"{path}, line {line_number} is not a vector. {_FORMAT_HINT}.")
    return values
