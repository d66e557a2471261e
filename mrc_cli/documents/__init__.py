"""Document parsers, one module per file type. Each returns a `Document`."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from mrc_cli.documents.detection import is_private_name, is_text_file
from mrc_cli.documents.document import Document
from mrc_cli.documents.text import parse_text

__all__ = ["DOCUMENT_PARSERS", "Document", "DocumentParser", "find_parser"]

# A parser takes a path and the fallback encoding of text files.
DocumentParser = Callable[[Path, str], Document]


def _defer_import(target: str) -> DocumentParser:
    """Wrap the parser `module:function`, so that its library is imported only on use."""

    def parse_file(path: Path, encoding: str) -> Document:
        parser: DocumentParser = resolve_name(f"{__name__}.{target}")
        return parser(path, encoding)

    return parse_file


# By lower-case file suffix.
DOCUMENT_PARSERS: dict[str, DocumentParser] = {
    ".txt": parse_text,
    **dict.fromkeys([".md", ".markdown"], _defer_import("markdown:parse_markdown")),
    ".rst": _defer_import("rst:parse_rst"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], _defer_import("html:parse_html")),
    ".pdf": _defer_import("pdf:parse_pdf"),
    **dict.fromkeys([".docx", ".docm"], _defer_import("docx:parse_docx")),
    **dict.fromkeys([".pptx", ".pptm", ".ppsx"], _defer_import("pptx:parse_pptx")),
    **dict.fromkeys([".csv", ".tsv"], _defer_import("delimited:parse_delimited")),
    **dict.fromkeys([".xlsx", ".xlsm"], _defer_import("xlsx:parse_xlsx")),
}


def find_parser(path: Path) -> DocumentParser | None:
    """Select a file's parser by its suffix, else by its first 4 KiB.

    Returns:
        None for a binary, JSON, key or credential file, and for a hidden file of unknown suffix.
    """
    if (parser := DOCUMENT_PARSERS.get(path.suffix.lower())) is not None:
        return None if is_private_name(path.name.lstrip(".")) else parser
    return parse_text if not is_private_name(path.name) and is_text_file(path) else None
