"""Options common to several commands."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from mrc_cli.errors import UsageError


class Format(StrEnum):
    JSONL = "jsonl"
    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    LATEX = "latex"


HUMAN_READABLE_FORMATS = (Format.TABLE, Format.MARKDOWN, Format.LATEX)


def parse_assignments(assignments: list[str], option: str = "--set") -> dict[str, str]:
    """Parse the `KEY=VALUE` arguments of `option`."""
    settings = {}
    for assignment in assignments:
        name, separator, value = assignment.partition("=")
        if not separator:
            raise UsageError(f"{option} takes KEY=VALUE, not '{assignment}'")
        settings[name.strip().replace("-", "_")] = value.strip()
    return settings


def _validate_html_path(path: Path | None) -> Path | None:
    """Reject an existing non-HTML file: if its value is omitted, --html consumes the input path."""
    if path and path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"--html would overwrite {path}, which is not HTML. Pass a .html path.")
    return path


FormatOption = Annotated[
    Format | None,
    typer.Option("--format", help="Output format. Default: table on a terminal, else jsonl."),
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Output file. Default: stdout.")
]
ForceOption = Annotated[bool, typer.Option("--force", help="Overwrite an existing output file.")]
LangOption = Annotated[
    str | None,
    typer.Option("--lang", metavar="CODE", help="Language of the records: zh, vi, en, ..."),
]
EncodingOption = Annotated[
    str,
    typer.Option(
        "--encoding", metavar="NAME", help="Text encoding of the input, such as gb18030 or big5."
    ),
]
UnitOption = Annotated[Literal["word", "char"], typer.Option("--unit", help="Unit of length.")]
HtmlOption = Annotated[
    Path | None,
    typer.Option(
        "--html",
        metavar="FILE",
        callback=_validate_html_path,
        help="Also write a self-contained HTML report.",
    ),
]
