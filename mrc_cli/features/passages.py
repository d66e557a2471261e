"""Split a long text into passages for ranking and reading.

Sizes are in UTF-8 bytes, which approximate token counts: three to five per token in each language.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from mrc_cli.features.normalisation import normalise_text
from mrc_cli.features.subwords import is_blank
from mrc_cli.features.tables import iter_tables
from mrc_cli.languages import OffsetRange, split_sentences

DEFAULT_PASSAGE_BYTES = 1000  # about a window
# Multiples of the passage size.
_RANKING_RATIO, _MIN_RATIO, _MAX_UNSPLIT_RATIO, _OVERLAP_RATIO = 4.5, 0.5, 2.4, 0.2
_MAX_UNSPLIT_TABLE_RATIO = 10.0  # the parts of a split row have no headers
_MAX_NORMALISATION_RATIO = 4  # longer texts are assumed to exceed the limit once normalised
_LINE_ENDS = re.compile(r"[\n\r\f\u2029]\s*")
_TAIL_LENGTH = 30  # characters: enough to include an abbreviation or a footnote mark
_BREAK = re.compile(r".*[\s，、；]", re.DOTALL)


def count_bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def needs_ranking(texts: Sequence[str]) -> bool:
    """Return whether `texts` are long enough to rank. Each counts as at least one window."""
    limit = _RANKING_RATIO * DEFAULT_PASSAGE_BYTES
    if len(texts) > _RANKING_RATIO or sum(map(len, texts)) > _MAX_NORMALISATION_RATIO * limit:
        return True
    sizes = (count_bytes(normalise_text(text).text) for text in texts)
    return sum(max(size, DEFAULT_PASSAGE_BYTES) for size in sizes) > limit


def compute_passage_bytes(max_answer: int) -> int:
    """Return a passage size that fits answers of `max_answer` tokens."""
    return max(DEFAULT_PASSAGE_BYTES, 4 * max_answer)


def split_passages(text: str, size: int = DEFAULT_PASSAGE_BYTES) -> Iterator[OffsetRange]:
    """Yield passage ranges in order, covering all but the white space between them.

    A table ends its passage. `normalise_text` splits a long table into tables of passage size.
    """
    for start, end, max_ratio in _split_blocks(text, _MIN_RATIO * size):
        is_unsplit = count_bytes(text[start:end]) <= max_ratio * size
        for first, last in (
            [(start, end)] if is_unsplit else _split_with_overlap(text, start, end, size)
        ):
            if not is_blank(passage := text[first:last]):
                yield last - len(passage.lstrip()), first + len(passage.rstrip())


def _split_blocks(text: str, min_bytes: float) -> Iterator[tuple[int, int, float]]:
    """Yield each paragraph's or table's range, and the size ratio above which it is split."""
    offset = 0
    for table in iter_tables(text):
        *paragraphs, (start, end) = _split_paragraphs(text, offset, table.start, min_bytes)
        if count_bytes(text[start:end]) > min_bytes:  # a shorter one is the table's caption
            paragraphs.append((start, end))
            start = end
        yield from ((*paragraph, _MAX_UNSPLIT_RATIO) for paragraph in paragraphs)
        yield start, table.end, _MAX_UNSPLIT_TABLE_RATIO
        offset = table.end
    for paragraph in _split_paragraphs(text, offset, len(text), min_bytes):
        yield *paragraph, _MAX_UNSPLIT_RATIO


def _split_paragraphs(text: str, start: int, limit: int, min_bytes: float) -> Iterator[OffsetRange]:
    """Yield paragraph ranges. Short paragraphs, headings and wrapped lines join the next one."""
    line_start, total_bytes = start, 0
    text_end = start + len(text[start:limit].rstrip())
    for match in _LINE_ENDS.finditer(text, start, limit):
        end, next_start = match.span()
        line_bytes = count_bytes(text[line_start:end])
        total_bytes += line_bytes
        line_start = next_start
        if total_bytes < min_bytes or text_end - next_start < _OVERLAP_RATIO * min_bytes:
            continue
        tail = text[max(0, end - _TAIL_LENGTH) : end].rstrip()
        sentences = split_sentences(f"{tail} {text[next_start]}", "en")
        ends_sentence = any(sentence_start > len(tail) > 0 for sentence_start, _ in sentences)
        if ends_sentence or (line_bytes >= min_bytes and not tail.endswith((":", "："))):
            yield start, end
            start, total_bytes = next_start, 0
    yield start, limit


def _split_with_overlap(text: str, start: int, end: int, size: int) -> Iterator[OffsetRange]:
    """Yield ranges of sentences that overlap, so that no boundary splits an answer."""
    boundaries = [*_iter_sentence_starts(text, start, end, size), end]
    sizes = [
        count_bytes(text[sentence_start:sentence_end])
        for sentence_start, sentence_end in pairwise(boundaries)
    ]
    first = total_bytes = 0
    for index, sentence_bytes in enumerate(sizes):
        if total_bytes + sentence_bytes > size and total_bytes >= _MIN_RATIO * size:
            yield boundaries[first], boundaries[index]
            min_first, first, total_bytes = first + 1, index, 0
            while first > min_first and total_bytes < _OVERLAP_RATIO * size / 2:
                first -= 1
                total_bytes += sizes[first]
        total_bytes += sentence_bytes
    yield boundaries[first], end


def _iter_sentence_starts(text: str, start: int, end: int, size: int) -> Iterator[int]:
    """Yield sentence offsets. A sentence longer than `size` is split into short segments."""
    starts = [start + offset for offset, _ in split_sentences(text[start:end], "en")[1:]]
    for sentence_start, sentence_end in pairwise([start, *starts, end]):
        yield sentence_start
        sentence_size = count_bytes(text[sentence_start:sentence_end])
        step = max(1, int(_OVERLAP_RATIO * size * (sentence_end - sentence_start) / sentence_size))
        while sentence_size > size and sentence_end - sentence_start > step:
            match = _BREAK.match(text, sentence_start + step // 2, sentence_start + step)
            sentence_start = match.end() if match else sentence_start + step
            yield sentence_start
