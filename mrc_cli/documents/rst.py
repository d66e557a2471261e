"""reStructuredText. Directives are never interpreted, so none runs code or includes a file."""

import re
from itertools import pairwise
from pathlib import Path

from mrc_cli.documents.document import Document
from mrc_cli.documents.text import read_text_file
from mrc_cli.documents.text_blocks import TextBlockBuilder, match_underlined_heading

_INLINE_MARKUP = re.compile(r":[\w:-]+:`[!~]?|`+_*|\*+(?=\w)|(?<=\w)\*+")
_CONTENTS_DIRECTIVE = re.compile(r"\s*\.\. (?:toctree|contents)::")
_TARGET = re.compile(r"\.\. _.*:\s*")
_GRID_BORDER = re.compile(r"\s*\+(?:[-=]+\+){2,}\s*")
_SIMPLE_BORDER = re.compile(r"\s*=+(?: +=+)+\s*")
_COLUMN_RULE = re.compile("[-=]+")


def parse_rst(path: Path, encoding: str) -> Document:
    builder = TextBlockBuilder(read_text_file(path, encoding))
    lines = builder.lines
    contents_indent: int | None = None
    for start, end in builder.iter_paragraphs():
        indent = len(lines[start]) - len(lines[start].lstrip())
        if _CONTENTS_DIRECTIVE.match(lines[start]):
            contents_indent = indent
        elif contents_indent is not None and indent <= contents_indent:
            contents_indent = None
        if contents_indent is not None:
            builder.add_block(start, end, "contents")
            continue
        while start < end and _TARGET.fullmatch(lines[start]):
            start += 1
        while heading := match_underlined_heading(lines[start : min(start + 3, end)]):
            title = _INLINE_MARKUP.sub("", heading.title)
            start = builder.add_styled_heading(start, heading._replace(title=title))
        if start < end and not _add_table(builder, start, end):
            builder.add_paragraph(start, end)
    return builder.build()


def _add_table(builder: TextBlockBuilder, start_line: int, end_line: int) -> bool:
    """Add the body cells of a grid or simple table, one block per line of a cell.

    Returns:
        False if the lines are not a table with a header, or a grid's cells are not aligned.
    """
    lines = builder.lines
    is_grid = _GRID_BORDER.fullmatch(lines[start_line]) is not None
    border = _GRID_BORDER if is_grid else _SIMPLE_BORDER
    if not border.fullmatch(lines[start_line]):
        return False
    columns = [match.span() for match in _COLUMN_RULE.finditer(lines[start_line])]
    borders = [i for i in range(start_line, end_line) if border.fullmatch(lines[i])]
    header_end = next((i for i in borders[1:] if "=" in lines[i] and i < end_line - 1), None)
    row_lines = [i for a, b in pairwise([*borders, end_line]) for i in range(a + 1, b)]
    if header_end is None or (
        is_grid and any(lines[i][end : end + 1] != "|" for i in row_lines for _, end in columns)
    ):
        return False
    header_lines = [lines[i] for i in row_lines if i < header_end]
    headers = [" ".join(" ".join(line[a:b] for line in header_lines).split()) for a, b in columns]
    row_header = ""
    for line_index in row_lines[len(header_lines) :]:
        line = lines[line_index]
        row_header = line[slice(*columns[0])].strip() or row_header
        for (start, end), header in zip(columns, headers, strict=True):
            if start >= len(line):
                break
            # The last column of a simple table may extend past its border.
            is_open = not is_grid and end == columns[-1][1]
            end = len(line) if is_open else min(end, len(line))
            builder.add_span(line_index, start, end, "table_cell", (row_header, header))
    return True
