"""Plain text files, and the decoding of every text-based format."""

import re
import unicodedata
from functools import partial
from pathlib import Path
from typing import IO

from mrc_cli.documents.charsets import has_undecoded_bytes, read_text_chunks
from mrc_cli.documents.contents import has_page_references, is_contents_title
from mrc_cli.documents.document import Document
from mrc_cli.documents.text_blocks import Heading, TextBlockBuilder, match_underlined_heading
from mrc_cli.errors import MrcError

_CHUNK_BYTES = 2**20
_MAX_HEADING_CHARACTERS = 80
_MAX_HEADING_WORDS = 12
# Wrapped prose never starts a line like this, so no blank line is required around it.
_DIVISION = re.compile(
    r"第[\d一二三四五六七八九十百零〇]{1,6}([编編篇章节節条條])(?:\s[^，。；：]*)?"
    r"|(?i:(phần|chương|mục|điều)) (?:\d+|[IVXLC]+)(?:[.:] .*[^.,;:])?"
)
_NAMED_NUMBER = re.compile(
    r"(?i:(part|chapter|article|section|appendix|annex|schedule|exhibit))\s+"
    r"(?:[\d.]+|[IVXLC]+|[A-Z])(?:[\s.:–—-]+[A-Z].*)?"
)
_NUMBER = re.compile(r"(\d{1,2}(?:\.\d{1,2})+\.?|\d{1,2}\.)\s+(\w.*)|[一二三四五六七八九十]+、(.+)")
_CLAUSE = re.compile(r"\s*((\d{1,2})\.(?:\s+[A-Z][^.]{1,60}\.)?)\s")
_CLAUSE_STYLE = "number 0"
_CAPITALS = re.compile(r"[^\W\d_]{2}[^\W\d_]*(?:[ ,&'/-]{1,3}[^\W\d_]+)*")


def parse_text(path: Path, encoding: str) -> Document:
    builder = TextBlockBuilder(read_text_file(path, encoding))
    lines, paragraphs = builder.lines, list(builder.iter_paragraphs())
    candidates = [_match_heading(lines[s]) if e - s == 1 else None for s, e in paragraphs]
    styles = ["", *(heading.style if heading else "" for heading in candidates), ""]
    next_clause = None
    for index, (start, end) in enumerate(paragraphs):
        heading = candidates[index]
        # Adjacent candidates of one style are a list. One at the end has no section to head.
        if index == len(paragraphs) - 1 or styles[index + 1] in (styles[index], styles[index + 2]):
            heading = None
        if heading := heading or match_underlined_heading(lines[start : min(start + 3, end)]):
            start = builder.add_styled_heading(start, heading)
            if heading.style == _CLAUSE_STYLE:
                next_clause = int(heading.title.partition(".")[0]) + 1
            elif not heading.style.startswith("number"):
                next_clause = None
        elif next_clause and (clause := _CLAUSE.match(lines[start])):
            # After a numbered heading, the next number starts a section, unless it is in a list.
            if int(clause[2]) == next_clause:
                builder.start_run_in_section(clause[1], _CLAUSE_STYLE)
            next_clause = next_clause + 1 if int(clause[2]) == next_clause else None
        for line_index in range(start, end):
            if heading := _match_division(lines[line_index]):
                builder.add_paragraph(start, line_index)
                start = builder.add_styled_heading(line_index, heading)
        builder.add_paragraph(start, end)
    return builder.build()


def _match_division(line: str) -> Heading | None:
    """Match the heading of a chapter or an article in Chinese or Vietnamese."""
    if line.isascii() or len(line := line.strip()) > 2 * _MAX_HEADING_CHARACTERS:
        return None
    match = _DIVISION.fullmatch(unicodedata.normalize("NFC", line))
    if not match or has_page_references([line]):
        return None
    return Heading(line, match[1] or match[2].lower(), 1)


def _match_heading(line: str) -> Heading | None:
    """Match a numbered or upper-case heading on a line that stands between blank lines."""
    title = line.strip()
    if len(title) > _MAX_HEADING_CHARACTERS or has_page_references([title]):
        return None
    if len(title.split()) > _MAX_HEADING_WORDS or title.endswith((",", ";", "。", "，", "；")):
        return None
    if match := _NAMED_NUMBER.fullmatch(title):
        return Heading(title, match[1].lower(), 1)
    if match := _NUMBER.fullmatch(title):
        words = (match[2] or match[3]).split()
        is_sentence = title.endswith((".", ":")) and any(len(w) > 4 and w.islower() for w in words)
        if is_sentence or not words or words[0][0].islower() or words[0][0].isdigit():
            return None
        depth = match[1].rstrip(".").count(".") if match[1] else "han"
        return Heading(title, f"number {depth}", 1)
    is_upper_case = len(title) > 3 and title.isupper() and _CAPITALS.fullmatch(title)
    return Heading(title, "capitals", 1) if is_upper_case or is_contents_title(title) else None


def read_text_file(path: Path, encoding: str) -> str:
    with path.open("rb") as stream:
        return read_text(stream, encoding)


def read_text(stream: IO[bytes], encoding: str) -> str:
    """Decode all of `stream`, and raise `MrcError` at the first chunk that is not text."""
    message = (
        f"cannot decode the file as {encoding} text. Save it as UTF-8, or pass its encoding "
        "with --docs-encoding (for prepare, --encoding), such as gb18030"
    )
    chunks, texts = iter(partial(stream.read, _CHUNK_BYTES), b""), []
    try:
        for text in read_text_chunks(chunks, encoding, use_lookahead=True):
            if "\x00" in text or has_undecoded_bytes(text):
                raise MrcError(message)
            texts.append(text)
    except UnicodeError as error:
        raise MrcError(message) from error
    return "".join(texts)
