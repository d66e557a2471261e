"""Rewrite label-value lines as sentences: readers are trained on prose and abstain on forms."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from mrc_cli.features.text_view import Edit
from mrc_cli.languages import HAN_RANGES
from mrc_cli.languages.detection import detect_text_language

_MAX_LINE_LENGTH = 200
_MAX_LABEL_WORDS, _MAX_VALUE_WORDS = 6, 16
_HAN_CHARACTERS_PER_WORD = 2
_LANGUAGE_SAMPLE_LENGTH = 1000


class _Template(NamedTuple):
    article: str
    copula: str
    terminator: str


_TEMPLATES = {
    "en": _Template("The ", " is ", "."),
    "vi": _Template("", " là ", "."),
    "zh": _Template("", "是", "。"),
}
_SHORT_LINE = re.compile(rf"^.{{3,{_MAX_LINE_LENGTH}}}$", re.MULTILINE)
_DELIMITER = re.compile(r"[:：\t©]|Copyright|COPYRIGHT")
# Patterns with Han ranges are slow to compile, so they are compiled on first use.
_HAN = f"[{HAN_RANGES}]"
_LABEL = r"[^\W\d_][\w .'’/&#()（）%-]{0,48}?"
# A colon that has no space after it and no Han label before it belongs to a time or a URL.
_COLON = rf"[ \t]?(?:：[ \t]?|:[ \t]|(?<=[{HAN_RANGES}]):)"
_PREFIX = r"[ \t]?(?:(?:[-*•·]|\d{1,2}[.)、])[ \t]?)?"
_COLON_FIELD = rf"{_PREFIX}(?P<label>{_LABEL}){_COLON}(?P<value>\S.*?)[ \t]?"
_TAB_FIELD = re.compile(rf"{_PREFIX}(?P<label>{_LABEL})\t(?P<value>[^\t]*\S)[ \t]?")
_FIELD_SEPARATOR = rf"(?<![:：])(?:\t| ?[|;；，] ?|, | (?=[{HAN_RANGES}]{{2}}))(?={_LABEL}{_COLON})"
# Another field, another cell or a second sentence.
_VALUE_BREAK = re.compile(r"：|:\s|\t|[。！？].|[a-z]{4}[.!?] [A-Z]")
_SENTENCE_IN_LABEL = re.compile(
    r"(?i:\b(?:is|are|was|were|has|have|said|says|wrote|following)\b)|\w{5}\. |如下|[说說]$"
)
_NUMBER_ABBREVIATION = re.compile(r"(?i)(?<=\w )(?:no|nr|num)\.?$|(?<=\w) ?#$")
_PREPOSITION_AT_END = re.compile(r"(?i)(?:^| )(?:by|to|from|on|at|in|for|until|with)$")
_QUESTION_END = re.compile(r"\w ?[?？]\s*$")
_PERSONAL_PRONOUN = re.compile(r"\b(?:I|(?i:you|your|my|we|tôi|bạn|mình))\b|[我你您]")
_EMAIL_LABELS = {"From": "sender", "To": "recipient"}
_PREDICATE = re.compile(r"(?!the )[a-z]+(?: [a-z]+){2,}\.?")  # a sentence, not a holder's name
_COPYRIGHT_NOTICE = re.compile(
    r"[ \t#*/]*(?:(?:Copyright|COPYRIGHT|©|\([cC]\)):? ?)+"
    r"(?:(?P<years>\d{4}(?: ?[-–,] ?(?:\d{2,4}|present))*),? (?:by )?|(?<=[©)] ))"
    r"(?P<holder>[^\W\d].*?)(?:[.,]? (?i:all rights reserved)\.?)? ?"
)


def generate_sentence_edits(text: str, start: int, end: int) -> Iterator[Edit]:
    """Yield the edits that turn lines such as `Total: 40` into `The Total is 40.`.

    Args:
        text: Text in which each run of spaces is one space or one tab.
        start: The offset of the first line to rewrite.
        end: The offset after the last.
    """
    if not _DELIMITER.search(text, start, end):
        return
    lines = _SHORT_LINE.finditer(text, start, end)
    for has_delimiter, group in groupby(lines, lambda line: bool(_DELIMITER.search(line[0]))):
        block = list(group)
        if has_delimiter and not _is_dialogue([line[0] for line in block]):
            yield from _rewrite_lines(text, block)


def _is_dialogue(lines: list[str]) -> bool:
    """Return whether the labels of consecutive `lines` are speakers, as in a transcript or FAQ."""
    labels = {_DELIMITER.split(line, maxsplit=1)[0] for line in lines}
    has_question = any(map(_QUESTION_END.search, lines))
    return has_question or (len(labels) < len(lines) and any(map(_PERSONAL_PRONOUN.search, lines)))


def _rewrite_lines(text: str, lines: list[re.Match[str]]) -> Iterator[Edit]:
    is_email = any(line[0].startswith("Subject:") for line in lines)
    for line in lines:
        notice = _COPYRIGHT_NOTICE.fullmatch(text, *line.span())
        if notice and not _PREDICATE.fullmatch(notice["holder"]):
            yield from _rewrite_copyright_notice(notice)
            continue
        for field in _parse_fields(text, *line.span()):
            is_chinese = re.search(_HAN, field["label"])
            lang = "zh" if is_chinese else detect_text_language(text[:_LANGUAGE_SAMPLE_LENGTH])
            if lang in _TEMPLATES:
                yield from _rewrite_field(field, lang, is_email)


def _parse_fields(text: str, start: int, end: int) -> list[re.Match[str]]:
    """Return the fields of a line, or none unless the whole line consists of fields."""
    separators = [match.span() for match in re.compile(_FIELD_SEPARATOR).finditer(text, start, end)]
    starts = [start, *(separator_end for _, separator_end in separators)]
    ends = [*(separator_start for separator_start, _ in separators), end]
    fields = []
    for span in zip(starts, ends, strict=True):
        field = re.compile(_COLON_FIELD).fullmatch(text, *span) or _TAB_FIELD.fullmatch(text, *span)
        if not field or _is_prose(field["label"], field["value"]):
            return []
        fields.append(field)
    return fields


def _is_prose(label: str, value: str) -> bool:
    return (
        _count_words(label) > _MAX_LABEL_WORDS
        or _count_words(value) > _MAX_VALUE_WORDS
        or bool(_SENTENCE_IN_LABEL.search(label) or _VALUE_BREAK.search(value))
    )


def _count_words(text: str) -> float:
    remainder, han_count = re.subn(_HAN, "", text)
    return len(remainder.split()) + han_count / _HAN_CHARACTERS_PER_WORD


def _rewrite_field(field: re.Match[str], lang: str, is_email: bool) -> Iterator[Edit]:
    article, copula, terminator = _TEMPLATES[lang]
    (label_start, label_end), (value_start, value_end) = field.span("label"), field.span("value")
    email_label = _EMAIL_LABELS.get(field["label"]) if is_email and lang == "en" else None
    if lang == "en" and not email_label and _PREPOSITION_AT_END.search(field["label"]):
        article, copula = "It is ", " "
    elif field["label"].lower().startswith("the "):
        article = ""
    yield Edit(label_start, label_start, article)
    if email_label:
        yield Edit(label_start, label_end, email_label)
    if lang == "en" and (abbreviation := _NUMBER_ABBREVIATION.search(field["label"])):
        word = "number" if abbreviation[0][0].isalpha() else " number"
        yield Edit(label_start + abbreviation.start(), label_end, word)
    yield Edit(label_end, value_start)
    yield Edit(value_start, value_start, copula)
    if field["value"][-1] not in ".!?。！？":
        yield Edit(value_end, value_end, terminator)


def _rewrite_copyright_notice(notice: re.Match[str]) -> Iterator[Edit]:
    holder_start, holder_end = notice.span("holder")
    prefix = "The copyright holder is "
    if notice["years"]:
        years_start, years_end = notice.span("years")
        yield Edit(years_start, years_start, "year is ")
        yield Edit(years_end, holder_start)
        prefix = f". {prefix}"
    yield Edit(holder_start, holder_start, prefix)
    if "." not in notice.string[holder_end - 1 : holder_end + 1]:
        yield Edit(holder_end, holder_end, ".")
