"""Vietnamese word segmentation and tagging with pyvi, with offsets into the original text."""

import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import regex

from mrc_cli.languages import OffsetRange, regex_segmenter

_PARTS_OF_SPEECH = {
    **dict.fromkeys(["N", "Nc", "Nu", "Nb"], "noun"),
    **dict.fromkeys(["Np", "Ny"], "name"),
    "P": "pronoun",
    "V": "verb",
    "A": "adjective",
    "R": "adverb",
    "E": "preposition",
    "C": "conjunction",
    "L": "determiner",
    "M": "number",
}


@cache
def _import_pyvi(name: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # invalid escapes, and pickles from an old scikit-learn
        return getattr(import_module(f"pyvi.{name}"), name)


def segment_words(text: str) -> list[OffsetRange]:
    spans: list[OffsetRange] = []
    for offset, chunk in regex_segmenter.iter_chunks(text):
        composed, starts, ends = _compose_with_offsets(chunk)
        for first, last, continues_word in _iter_syllables(composed):
            start, end = offset + starts[first], offset + ends[last]
            # pyvi splits off a combining mark that has no composed form; merge it with its letter.
            if spans and (continues_word or start < spans[-1][1]):
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def _compose_with_offsets(text: str) -> tuple[str, Sequence[int], Sequence[int]]:
    """Return the NFC form that pyvi requires, and its characters' starts and ends in `text`."""
    letters, starts, ends = [], [], []
    for cluster in regex.finditer(r"[\s\x1c-\x1f]|(?:(?=\p{Hangul})\X|.)\p{M}*", text):
        letter = unicodedata.normalize("NFC", cluster[0])
        letters.append(letter)
        starts += [cluster.start()] * len(letter)
        ends += [cluster.end()] * len(letter)
    return "".join(letters), starts, ends


def _iter_syllables(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield each syllable's first and last index, and whether it continues the previous word."""
    tokenizer = _import_pyvi("ViTokenizer")
    # pyvi separates syllables with `_` or a space. `text` may itself contain underscores, so
    # separators are located by offset.
    joined = tokenizer.tokenize(text)
    text_offset = joined_offset = 0
    previous = "\n"
    for syllable in tokenizer.sylabelize(text)[1]:
        first = text.find(syllable, text_offset)
        if first >= 0 and syllable != "\n":
            text_offset = first + len(syllable)
            yield first, text_offset - 1, previous != "\n" and joined[joined_offset - 1] == "_"
        joined_offset += len(syllable) + 1
        previous = syllable


def tag_text(text: str) -> list[tuple[str, str]]:
    """Segment a short text into `(word, part_of_speech)` pairs."""
    text = unicodedata.normalize("NFC", text)
    words = [text[start:end] for start, end in segment_words(text)]
    return list(zip(words, tag_words(words), strict=True))


def tag_words(words: list[str]) -> list[str]:
    joined = ["_".join(unicodedata.normalize("NFC", word).split()) for word in words]
    _, tags = _import_pyvi("ViPosTagger").postagging_tokens(joined)
    return [_PARTS_OF_SPEECH.get(tag, "other") for tag in tags]
