"""Repair of missing or incorrect answer offsets."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice
from typing import Any

from mrc_cli.datasets.report import Finding
from mrc_cli.records import Record

_ANY_SPACE = re.compile("[ \u00a0\u202f]")  # space and no-break spaces


def repair_offset(answer: Record, texts: list[str], in_documents: bool) -> Finding | None:
    """Set the answer's `start` to a verified offset or None, in place.

    Args:
        answer: A gold answer with text. Its `text`, `end` and `document` may change too.
        texts: The record's texts.
        in_documents: Whether `texts` are the record's `documents` rather than its context.

    Returns:
        The defect that was detected, or None if the offset was correct.
    """
    text, start = answer["text"], answer["start"]
    document: Any = answer.get("document") if in_documents else 0
    has_document = type(document) is int and 0 <= document < len(texts)
    text_indices = [document] if has_document else range(len(texts))
    has_offset = start is not None
    if has_offset and has_document and texts[document].startswith(text, start):
        return None

    for variant in _iter_variants(text, [texts[i] for i in text_indices]):
        occurrences = (
            (i, offset) for i in text_indices for offset in find_occurrences(texts[i], variant)
        )
        matches = list(occurrences if has_offset else islice(occurrences, 2))
        if matches:
            break
    if has_offset and not has_document:
        matches = [match for match in matches if match[1] == start] or matches
    answer["start"] = None
    if in_documents and not has_document:
        answer.pop("document", None)
    if not matches:
        return Finding.NOT_IN_TEXT
    answer["text"] = variant
    index = matches[0][0]
    if len(matches) > 1 and (not has_offset or index != matches[-1][0]):
        return Finding.AMBIGUOUS

    starts = [offset for _, offset in matches]
    answer["start"] = _select_start(texts[index], starts, start) if has_offset else starts[0]
    if in_documents:
        answer["document"] = index
    if "end" in answer:
        answer["end"] = answer["start"] + len(variant)
    if variant != text:
        return Finding.TEXT_MISMATCH
    if not has_offset:
        return Finding.OFFSET_INFERRED
    return None if answer["start"] == start else Finding.WRONG_OFFSET


def _iter_variants(answer: str, texts: list[str]) -> Iterator[str]:
    """Yield `answer`, then its variants in white space, line ends and Unicode normalisation."""
    yield answer
    lf_text = answer.strip().replace("\r\n", "\n")
    variants = (
        unicodedata.normalize(form, lines) if form else lines
        for lines in (lf_text, lf_text.replace("\n", "\r\n"))
        for form in (None, "NFC", "NFD")
    )
    yield from (variant for variant in dict.fromkeys(variants) if variant != answer)
    if _ANY_SPACE.search(lf_text):
        pattern = _ANY_SPACE.pattern.join(map(re.escape, _ANY_SPACE.split(lf_text)))
        matches = {match for text in texts for match in re.findall(pattern, text)}
        if len(matches) == 1:
            yield from matches


def find_occurrences(text: str, answer: str) -> Iterator[int]:
    """Yield the start offsets of `answer` in `text` that do not split a combining sequence."""
    offset = text.find(answer)
    while offset >= 0:
        following = text[offset + len(answer) : offset + len(answer) + 1]
        # In NFD, "ca" is a prefix of "cá", which is a different word.
        if not following or not unicodedata.combining(following):
            yield offset
        offset = text.find(answer, offset + 1)


def _select_start(text: str, starts: list[int], declared_start: int) -> int:
    """Return the start that equals `declared_start` in another unit, or else the nearest one."""
    nearest = min(starts, key=lambda offset: abs(offset - declared_start))
    if len(starts) == 1 or nearest == declared_start:
        return nearest
    totals, previous = [0] * len(_measure_lengths("")), 0
    for offset in starts:
        lengths = _measure_lengths(text[previous:offset])
        totals = [total + length for total, length in zip(totals, lengths, strict=True)]
        if declared_start in totals:
            return offset
        previous = offset
    return nearest


def _measure_lengths(text: str) -> list[int]:
    """Measure `text` in each unit that other tools use for offsets."""
    lf_text = text.replace("\r\n", "\n")
    return [
        len(text.encode("utf-16-le")) // 2,
        len(lf_text.encode("utf-16-le")) // 2,  # a browser's text field
        len(text.encode()),
        len(lf_text),
        len(lf_text) + lf_text.count("\n"),
        len(unicodedata.normalize("NFC", text)),
        len(unicodedata.normalize("NFD", text)),
    ]
