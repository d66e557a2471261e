"""Helpers that parse a generated file and summarise its blocks."""

from mrc_cli.documents import find_parser


def parse_path(path, encoding="utf-8"):
    return find_parser(path)(path, encoding)


def parse_content(path, content, encoding="utf-8"):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return parse_path(path, encoding)


def list_blocks(document):
    return [(block.type, document.text[block.start : block.end]) for block in document.blocks]


def find_block(document, text):
    [block] = [b for b in document.blocks if document.text[b.start : b.end] == text]
    return block
