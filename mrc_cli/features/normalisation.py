"""Build the view of a text that tokenizers and the passage index read.

A text that needs no change is returned as it is, with no offset map.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from mrc_cli.features.label_values import generate_sentence_edits
from mrc_cli.features.table_passages import generate_header_edits
from mrc_cli.features.table_sentences import generate_table_edits
from mrc_cli.features.tables import iter_tables
from mrc_cli.features.text_view import Edit, TextView
from mrc_cli.languages import HAN_RANGES, ZERO_WIDTH_RANGES

_UNICODE_SPACE = re.compile("[\xa0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_LINE_SEPARATOR = re.compile("[\r\v\f\x85\u2028\u2029]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_LATIN_MARK = re.compile("[\u0300-\u036f]")
# Joiners are part of the spelling after Arabic and Indic letters, and inside emoji.
_JOINING_RANGES = "\u0600-\u0dff\u2600-\u27bf\ufe0f\U0001f000-\U0001faff"
_IGNORABLE = re.compile(
    f"\xad\r?\n|\r(?=\n)|[{ZERO_WIDTH_RANGES}](?<![{_JOINING_RANGES}][\u200c\u200d])"
)
_SPACE_RUN = re.compile("[ \t]{2,}")
_CJK_RANGES = f"{HAN_RANGES}\u3001-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
# Patterns with Han ranges are slow to compile, so they are compiled on first use.
_SPACE_BETWEEN_HAN = f" (?<=[{_CJK_RANGES}] )(?=[{_CJK_RANGES}])"
_UNSPACED_HAN_PAIR = f"[{HAN_RANGES}](?=[{HAN_RANGES}])"
# Text with none of these characters and no double space is already normalised.
_NONSTANDARD_CHARACTER = re.compile(
    f"[\t\v\f\r\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufb00-\ufb06"
    f"{ZERO_WIDTH_RANGES}]"
)


def normalise_text(text: str) -> TextView:
    """Normalise spaces, zero-width characters, ligatures and combining marks.

    A long table repeats its header every few rows, so that each of its passages has one.
    """
    view = _normalise_characters(text)
    return _normalise_separators(view.apply_edits(generate_header_edits(view.text)))


def build_context_view(text: str) -> TextView:
    """Normalise `text` and rewrite its tables and label-value lines as sentences."""
    view = _normalise_characters(text)
    return _normalise_separators(view.apply_edits(_generate_prose_edits(view.text)))


def build_word_view(text: str) -> TextView:
    """Like `build_context_view`, but keep spaces between Han characters as word boundaries.

    They are still removed from letter-spaced text, in which they outnumber the unspaced pairs.
    """
    view = _normalise_characters(text)
    view = view.apply_edits(_generate_prose_edits(view.text))
    space_count = 0 if view.text.isascii() else len(re.findall(_SPACE_BETWEEN_HAN, view.text))
    if space_count and space_count <= 2 * len(re.findall(_UNSPACED_HAN_PAIR, view.text)):
        return TextView(view.text.replace("\t", " "), view.source_spans)
    return _normalise_separators(view)


def _generate_prose_edits(text: str) -> Iterator[Edit]:
    offset = 0
    for table in iter_tables(text):
        yield from generate_sentence_edits(text, offset, table.start)
        yield from generate_table_edits(text, table)
        offset = table.end
    yield from generate_sentence_edits(text, offset, len(text))


def _normalise_characters(text: str) -> TextView:
    view = TextView(text)
    if "  " in text or _NONSTANDARD_CHARACTER.search(text):
        view = view.apply_edits(Edit(*match.span()) for match in _IGNORABLE.finditer(text))
        view = _substitute_character(view, _UNICODE_SPACE, " ")
        view = _substitute_character(view, _LINE_SEPARATOR, "\n")
        view = view.apply_edits(
            Edit(*match.span(), "\t" if "\t" in match[0] else " ")
            for match in _SPACE_RUN.finditer(view.text)
        )
        view = view.apply_edits(
            Edit(*match.span(), unicodedata.normalize("NFKC", match[0]))
            for match in _LIGATURE.finditer(view.text)
        )
    return view.apply_edits(_generate_composition_edits(view.text))


def _normalise_separators(view: TextView) -> TextView:
    """Normalise the white space that delimits labels and values, so this step runs last."""
    view = TextView(view.text.replace("\t", " "), view.source_spans)
    if view.text.isascii():
        return view
    return view.apply_edits(
        Edit(*match.span()) for match in re.finditer(_SPACE_BETWEEN_HAN, view.text)
    )


def _substitute_character(view: TextView, pattern: re.Pattern[str], character: str) -> TextView:
    return TextView(pattern.sub(character, view.text), view.source_spans)


def _generate_composition_edits(text: str) -> Iterator[Edit]:
    """Replace each letter and its combining marks with their NFC form, as one unit."""
    if text.isascii() or (unicodedata.is_normalized("NFC", text) and not _LATIN_MARK.search(text)):
        return
    starts = [
        index for index, char in enumerate(text) if not (index and unicodedata.combining(char))
    ]
    for start, end in pairwise([*starts, len(text)]):
        composed = unicodedata.normalize("NFC", text[start:end])
        if end - start > 1 or composed != text[start]:
            yield Edit(start, end, composed)
