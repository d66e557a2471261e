"""`mrc annotate-stats`."""

import logging
import sys
from contextlib import nullcontext
from typing import Annotated

import typer

from mrc_cli.commands.options import (
    EncodingOption,
    ForceOption,
    Format,
    FormatOption,
    HtmlOption,
    LangOption,
    UnitOption,
)
from mrc_cli.commands.output import choose_format, open_output, write_rows
from mrc_cli.errors import UsageError
from mrc_cli.records import Record

log = logging.getLogger(__name__)

_MAX_EXAMPLES = 3  # per problem category, when --section is omitted


def run_command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Data set names, files, directories, or - for stdin (the default). A name or "
            "directory without :SPLIT selects every split. Each source gets a column.",
            show_default=False,
        ),
    ] = None,
    section: Annotated[
        list[str] | None,
        typer.Option(
            "--section",
            metavar="NAME",
            help="overview, lengths, vocabulary, types, human, agreement or problems. Repeatable. "
            "Default: every section that applies to the data.",
        ),
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            "--labels",
            metavar="FIELD",
            help="Field that the agreement section compares: one label per annotator, as a list "
            "or an object.",
        ),
    ] = None,
    unit: UnitOption = "word",
    top: Annotated[
        int, typer.Option("--top", metavar="N", min=1, help="Number of words per vocabulary list.")
    ] = 10,
    html: HtmlOption = None,
    force: ForceOption = False,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
) -> None:
    """Describe a corpus: sizes, lengths, words, types, annotator agreement and suspect answers.

    Types come from the records' question_type, answer_type and reasoning_type fields, and are
    otherwise estimated by rules.

    Example: mrc annotate-stats sample-zh sample-vi --section overview --section types
    """
    from mrc_cli.analysis.corpus import Options, choose_sections, statistics
    from mrc_cli.analysis.corpus.reading import read_corpora

    options = Options(unit, top, labels)
    section_names = choose_sections(section or [], options)
    if not sources and sys.stdin.isatty():
        raise UsageError(
            "no SOURCE, and stdin is a terminal. Pass a data set name or a file, "
            "as in: mrc annotate-stats sample-en"
        )

    with open_output(html, force) if html else nullcontext() as page_file:
        corpora = read_corpora(list(sources or ["-"]), lang=lang, encoding=encoding)
        rows = statistics(corpora, section or [], options)
        if page_file:
            from mrc_cli.analysis.corpus.page import build_corpus_page
            from mrc_cli.analysis.report import render_page

            markup = render_page(build_corpus_page(corpora, rows))
            page_file.write(markup.encode(errors="backslashreplace"))
    if html:
        log.info("wrote %s", html)
    _write_sections(rows, section_names, choose_format(format), None if section else _MAX_EXAMPLES)

    # Labels are compared whether or not a record has a question and a passage.
    exempt_field = labels if section_names == ["agreement"] else None
    invalid_counts = [corpus.log_invalid_records(exempt_field) for corpus in corpora]
    raise typer.Exit(int(any(invalid_counts)))


def _write_sections(
    rows: list[Record], sections: list[str], format: Format, max_examples: int | None
) -> None:
    from mrc_cli.analysis.corpus.tables import build_tables

    if format in (Format.JSONL, Format.CSV):
        write_rows(rows, format)
        return
    for section in sections:
        for table in build_tables(section, rows, max_examples):
            print(f"## {table.title}\n" if format is Format.MARKDOWN else table.title, flush=True)
            write_rows(table.rows, format)
