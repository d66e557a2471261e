"""Markdown, by the CommonMark rules."""

import re
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt

from mrc_cli.documents.builder import MAX_HEADING_CHARACTERS
from mrc_cli.documents.document import Document
from mrc_cli.documents.text import read_text_file
from mrc_cli.documents.verbatim import VerbatimBuilder

_FRONT_MATTER_KEY = re.compile(r"[\w-]+ ?[:=]")
_FRONT_MATTER_TITLE = re.compile(r"""title ?[:=] *["']?(.*?)["']?""")
_ANCHOR_ITEM = re.compile(r"[\d. *]*\[.{1,200}\]\([^()\s#]*#[^()\s]*\)\**")
_HEADING_ID = re.compile(r" ?\{ ?#[\w-]+ ?\}\Z")


def parse_markdown(path: Path, encoding: str) -> Document:
    builder = VerbatimBuilder(read_text_file(path, encoding))
    offset = _count_front_matter_lines(builder.lines)
    tokens = _create_block_parser().parse("\n" * offset + "".join(builder.lines[offset:]))
    list_depth = 0
    for index, token in enumerate(tokens):
        list_depth += token.nesting if token.tag == "li" else 0
        if token.map is None:
            continue
        start, end = token.map
        if token.type in ("fence", "code_block", "html_block"):
            builder.add_block(start, end, "paragraph")
        elif token.type in ("heading_open", "paragraph_open"):
            content = tokens[index + 1].content
            if token.type == "heading_open" and len(content) <= MAX_HEADING_CHARACTERS:
                builder.add_heading(start, end, _strip_markup(content), int(token.tag[1]))
            elif list_depth and _ANCHOR_ITEM.fullmatch(content):
                builder.add_block(start, end, "contents")
            else:
                builder.add_prose(start, end, "list_item" if list_depth else "paragraph")
    titles = (_FRONT_MATTER_TITLE.fullmatch(line.rstrip()) for line in builder.lines[:offset])
    return builder.build(next((match[1] for match in titles if match), ""))


@cache
def _create_block_parser() -> MarkdownIt:
    return MarkdownIt().disable(["inline", "text_join"])


@cache
def _create_inline_parser() -> MarkdownIt:
    return MarkdownIt()


def _count_front_matter_lines(lines: list[str]) -> int:
    """Count the lines of a YAML or TOML header, whose last line would underline a heading."""
    if len(lines) < 3 or (fence := lines[0].rstrip()) not in ("---", "+++"):
        return 0
    if not _FRONT_MATTER_KEY.match(lines[1]):
        return 0
    return next((i + 1 for i in range(2, len(lines)) if lines[i].rstrip() == fence), 0)


def _strip_markup(content: str) -> str:
    tokens = _create_inline_parser().parseInline(_HEADING_ID.sub("", content))[0].children or []
    return "".join(
        " " if token.type == "softbreak" else token.content
        for token in tokens
        if token.type in ("text", "code_inline", "softbreak")
    )
