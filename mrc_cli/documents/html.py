"""HTML pages, without scripts, styles, hidden elements and navigation."""

import io
import re
from pathlib import Path

import webencodings
from lxml import etree

from mrc_cli import limits
from mrc_cli.documents.builder import MAX_HEADING_CHARACTERS, DocumentBuilder
from mrc_cli.documents.document import BlockType, Document
from mrc_cli.documents.formulas import format_superscript
from mrc_cli.documents.grid import MergeBudget
from mrc_cli.documents.html_filter import remove_non_content
from mrc_cli.documents.html_tables import (
    BLOCK_TAGS,
    HEADING_TAGS,
    add_html_table,
    flatten_text,
    is_data_table,
    parse_integer,
)
from mrc_cli.documents.list_numbers import format_list_number
from mrc_cli.documents.office_xml import Element
from mrc_cli.documents.text import read_text_file
from mrc_cli.errors import MrcError

_DECLARED_ENCODING = re.compile(rb"""<(?:meta|\?xml)\b[^<>]*?(?:charset|encoding)=["']?([\w-]+)""")
_DECLARATION_BYTES = 4096
_SPACES = re.compile(r"[ \t\n\f]+")
_CONTENTS_NAME = re.compile(r"(?<![a-z])(?:toc|toctree|table-?of-?contents)(?![a-z])", re.I)
_LIST_FORMATS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_VALUE_INPUT_TYPES = ("text", "number", "date", "email", "tel", "url")


def parse_html(path: Path, encoding: str) -> Document:
    if path.stat().st_size > limits.MAX_MARKUP_BYTES:
        raise MrcError(limits.MARKUP_TOO_LARGE)
    text = read_text_file(path, _find_declared_encoding(path) or encoding)
    builder = DocumentBuilder()
    roots, lines = _parse_tree(text, builder.errors)
    title = flatten_text(e) if roots and (e := roots[0].find("head/title")) is not None else ""
    has_scripts = any(root.find(".//script") is not None for root in roots)
    writer = _BlockWriter(builder, lines)
    for root in roots:
        remove_non_content(root)
        _rewrite_inline_elements(root)
        writer.add_tree(root)
    document = builder.build(title)
    if not document.text and has_scripts:
        document.errors.append("the page has scripts but no text. Save it from a browser")
    return document


def _find_declared_encoding(path: Path) -> str | None:
    """Return the legacy encoding that the page declares. Valid UTF-8 takes precedence over it."""
    with path.open("rb") as stream:
        match = _DECLARED_ENCODING.search(stream.read(_DECLARATION_BYTES).lower())
    codec = webencodings.lookup(match[1].decode()) if match else None
    return codec.name if codec and not codec.name.startswith(("utf", "replacement")) else None


def _parse_tree(text: str, errors: list[str]) -> tuple[list[Element], dict[Element, int]]:
    """Return the root elements (content after `</html>` has its own), and each element's line."""
    parser = etree.HTMLPullParser(
        ("start",), encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True
    )
    # libxml2's own line numbers stop at 65,535.
    lines: dict[Element, int] = {}
    line_number = 0
    parser.feed(b"<!DOCTYPE html>")
    for line_number, line in enumerate(io.StringIO(text, newline=None), 1):
        parser.feed(line.encode())
        lines.update((element, line_number) for _, element in parser.read_events())
    root = parser.close()
    lines.update((element, line_number) for _, element in parser.read_events())
    errors += [
        f"line {error.line}: the rest of the page was not read: {error.message}"
        for error in parser.feed_error_log.filter_from_fatals()[:1]
    ]
    return ([] if root is None else [root, *root.itersiblings()]), lines


def _rewrite_inline_elements(root: Element) -> None:
    """Add exponent marks, the values of form fields and the ends of listings to the text."""
    for element in root.iter("sup"):
        previous = element.getprevious()
        preceding_text = element.getparent().text if previous is None else previous.tail
        first = element if element.text or not len(element) else element[0]
        if first.text and preceding_text:
            first.text = format_superscript(preceding_text, first.text)
    for element in root.iterfind(".//pre/code"):  # adjacent listings are alternatives
        element.tail = element.tail or "\n"
    for element in root.iter("input"):
        if element.get("type", "text").lower() in _VALUE_INPUT_TYPES:
            element.text = f" {element.get('value', '')} "


class _BlockWriter:
    """Collects inline text, and adds it as a block at each block boundary."""

    def __init__(self, builder: DocumentBuilder, lines: dict[Element, int]) -> None:
        self._builder, self._lines, self._merge_budget = builder, lines, MergeBudget()
        self._texts: list[str] = []
        self._label = ""
        self._line = 1
        self._has_text = self._has_unlinked_text = False
        self._labels: dict[Element, str] = {}
        # The open elements that affect the text inside them. `a` is a link within the site.
        self._open: dict[str, list[Element]] = {"pre": [], "li": [], "a": [], "contents": []}

    def add_tree(self, root: Element) -> None:
        walker = etree.iterwalk(root, events=("start", "end"))
        for event, element in walker:
            if element.tag in BLOCK_TAGS:
                self._flush_text()
            if event == "end":
                for stack in self._open.values():
                    if stack and stack[-1] is element:
                        stack.pop()
                if element.tag == "li":
                    self._label = ""
                self._append_text(element.tail)
                continue
            self._line = self._lines.get(element, self._line)
            if self._add_structure(element):
                walker.skip_subtree()
            else:
                self._open_element(element)
                self._append_text(element.text)
        self._flush_text()

    def _add_structure(self, element: Element) -> bool:
        """Add a heading or a data table whole, and return whether `element` is one."""
        if element.tag in HEADING_TAGS:
            if len(title := flatten_text(element)) > MAX_HEADING_CHARACTERS:
                return False
            self._builder.line = self._line
            self._builder.add_heading(title, int(element.tag[1]))
            return True
        if element.tag == "table" and not self._open["contents"] and is_data_table(element):
            self._builder.line = self._line
            add_html_table(self._builder, element, self._lines, self._merge_budget)
            return True
        return False

    def _open_element(self, element: Element) -> None:
        tag = element.tag
        if tag in ("pre", "li") or (tag == "a" and ":" not in element.get("href", ":")):
            self._open[tag].append(element)
        if tag == "br":
            self._texts.append("\n")
        elif tag == "li":
            self._label = self._labels.pop(element, "")
        elif tag == "ol":
            number_format = _LIST_FORMATS.get(element.get("type"), "decimal")
            items = element.findall("li")
            step = 1 if element.get("reversed") is None else -1
            number = parse_integer(element, "start", 1 if step > 0 else len(items))
            for item in items:
                number = parse_integer(item, "value", number)
                self._labels[item] = f"{format_list_number(number, number_format)}. "
                number += step
        if (
            tag in BLOCK_TAGS
            and _CONTENTS_NAME.search(f"{element.get('id', '')} {element.get('class', '')}")
            and next(element.iter("h1", "main", "article"), None) is None
        ):
            self._open["contents"].append(element)

    def _append_text(self, text: str | None) -> None:
        if not text:
            return
        if not text.isspace():
            if not self._has_text:
                self._builder.line = self._line + text.count("\n", 0, -len(text.lstrip()))
            self._has_text = True
            self._has_unlinked_text |= not self._open["a"]
        self._line += text.count("\n")
        self._texts.append(text if self._open["pre"] else text.replace("\n", " "))

    def _flush_text(self) -> None:
        if self._has_text:
            text = "".join(self._texts)
            if not self._open["pre"]:
                text = "\n".join(_SPACES.sub(" ", line).strip() for line in text.split("\n"))
            block_type: BlockType = "list_item" if self._open["li"] else "paragraph"
            if self._open["contents"] or (self._open["li"] and not self._has_unlinked_text):
                block_type = "contents"
            self._builder.add_text(self._label + text.strip(), block_type)
            self._label = ""
        self._texts.clear()
        self._has_text = self._has_unlinked_text = False
