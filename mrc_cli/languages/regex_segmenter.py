"""Regex segmentation: sentences of any language, and words where no library segmenter applies."""

from collections.abc import Iterator

import regex

from mrc_cli.languages import OffsetRange

_TOKEN = regex.compile(
    r"\d+(?:[.,]\d+)+|(?<=\w)['’](?:s|t|d|m|re|ve|ll)\b"
    r"|[\w--\p{Han}]+|[^\s\x1c-\x1f]\p{M}*",
    regex.VERSION1,
)
_CHUNK = regex.compile(r".{1,4000}(?:[\s。！？，]|\Z)|.{1,4000}\p{M}*", regex.DOTALL)
_CLOSING_PUNCTUATION = r"""["'”’»)\]）」』》]*+"""
_SENTENCE_END = regex.compile(
    rf"[。！？]++{_CLOSING_PUNCTUATION}|[!?]++{_CLOSING_PUNCTUATION}(?=\p{{Han}})"
    rf"|(?<![.!?…])[.!?…]++{_CLOSING_PUNCTUATION}(?:\[[\w ]{{1,20}}\])*+(?=\s++[^\p{{Ll}}])|\n"
)
_INITIAL = r"\p{Lu}\p{M}*"
_ABBREVIATIONS = {
    "en": regex.compile(
        rf"(?<=\b(?:{_INITIAL}|Mrs?|Ms|Dr|Prof|St|Mt|Jr|Sr|Gen|Rev|No|vs?|c|ca|al|e\.g|i\.e))\.(?!\.)"
    ),
    "vi": regex.compile(r"(?<=\b(?:T[Pp]|P?GS|TS|ThS|BS|Mr|Dr|St|[A-Z]\.[A-Z]|[FHJQW]))\.(?!\.)"),
}


def segment_words(text: str) -> list[OffsetRange]:
    return [match.span() for match in _TOKEN.finditer(text)]


def iter_chunks(text: str) -> Iterator[tuple[int, str]]:
    """Yield `(offset, chunk)` pairs: jieba and pyvi take quadratic time on very long text."""
    return ((match.start(), match[0]) for match in _CHUNK.finditer(text))


def split_sentences(text: str, lang: str) -> tuple[OffsetRange, ...]:
    abbreviation = _ABBREVIATIONS.get(lang, _ABBREVIATIONS["en"])
    ends = [
        match.end()
        for match in _SENTENCE_END.finditer(text)
        if not abbreviation.match(text, match.start())
    ]
    spans = []
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        if sentence := text[start:end].strip():
            offset = text.index(sentence[0], start)
            spans.append((offset, offset + len(sentence)))
    return tuple(spans)
