"""`mrc prepare`: conversion between data sources and records."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from enum import StrEnum
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import typer

from mrc_cli.commands.escapes import escape_controls
from mrc_cli.commands.options import (
    EncodingOption,
    ForceOption,
    Format,
    FormatOption,
    LangOption,
)
from mrc_cli.commands.output import (
    check_not_indexed,
    check_output_file,
    choose_format,
    write_chunks,
    write_rows,
)
from mrc_cli.errors import UsageError
from mrc_cli.files import write_atomically
from mrc_cli.records import Record, get_error, get_gold_answers, is_labelled
from mrc_cli.tasks import TASKS, format_query
from mrc_cli.tasks.zero_pronoun import UNMARKED_ZERO_PRONOUN

log = logging.getLogger(__name__)

_PREVIEW_ROWS = 20
_SUFFIXES = {Format.CSV: ".csv", Format.MARKDOWN: ".md", Format.LATEX: ".tex", Format.TABLE: ".txt"}


class ExportFormat(StrEnum):
    SQUAD = "squad"
    SUBMISSION = "submission"


def run_command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="Data set name, NAME:SPLIT, file, directory, or - for stdin (the default).",
        ),
    ] = None,
    docs: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Write the title and extracted text of each document, instead of reading SOURCE.",
        ),
    ] = None,
    to: Annotated[
        ExportFormat | None,
        typer.Option(help="Convert to SQuAD JSON, or predictions to an official submission."),
    ] = None,
    task: Annotated[
        Literal["question-answering", "zero-pronoun"],
        typer.Option(help="With zero-pronoun, generate pseudo-labelled gaps from Chinese text."),
    ] = "question-answering",
    find_gaps: Annotated[
        bool, typer.Option("--find-gaps", help="Find omitted subjects in unmarked Chinese text.")
    ] = False,
    strict: Annotated[
        bool,
        typer.Option("--strict", help="Fail on invalid data instead of repairing it."),
    ] = False,
    segment: Annotated[
        bool, typer.Option("--segment", help="Add word segmentation (jieba, pyvi) with offsets.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep a random sample of N questions.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Seed for --limit and --split.")] = 0,
    merge_annotators: Annotated[
        bool, typer.Option("--merge-annotators", help="Merge one source per annotator by id.")
    ] = False,
    split: Annotated[
        str | None,
        typer.Option(
            metavar="FRACTIONS",
            help="Split by passage into the --out directory, such as train=0.8,dev=0.1,test=0.1.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Output file; with --split, output directory."),
    ] = None,
    force: ForceOption = False,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
) -> None:
    """Convert a data set or file to records, repairing incorrect answer offsets.

    Reads JSONL, SQuAD, CMRC, DuReader, MRQA, Hugging Face, Label Studio and OntoNotes files, CSV,
    TSV, xlsx and Parquet, gzipped or not. A summary of repairs goes to stderr.

    Example: mrc prepare sample-zh:train --limit 5
    """
    from mrc_cli.datasets.preparation import Preparation
    from mrc_cli.datasets.splitting import parse_split_fractions, split_by_passage

    if docs is not None:
        has_record_options = any(
            [to, find_gaps, strict, segment, limit, merge_annotators, split, lang]
        )
        if sources or has_record_options or task != "question-answering":
            raise UsageError(
                f"--docs {docs} takes one path, and only --out, --force, --format and --encoding. "
                "Remove the other arguments."
            )
        _write_documents(docs, encoding, format, out, force)
        return
    if not sources and sys.stdin.isatty():
        raise UsageError("no input. Pass a data set (see `mrc list`) or a file, or pipe to stdin.")
    if to and format:
        raise UsageError("--to and --format are mutually exclusive. Pass one of them.")
    fractions = None if split is None else parse_split_fractions(split)
    paths = _get_split_paths(out, fractions, to, format) if fractions else {}
    for path in paths.values() or [out]:
        check_output_file(path, force, inputs=sources or ["-"])

    records = Preparation(
        sources or ["-"],
        lang=lang,
        encoding=encoding,
        strict=strict,
        merge=merge_annotators,
        limit=limit,
        seed=seed,
        segment=segment,
        task=UNMARKED_ZERO_PRONOUN if find_gaps else TASKS[task],
    )
    if fractions:
        splits = split_by_passage(list(records.iter_valid_records()), fractions, seed)
        with ExitStack() as stack:
            for name, split_records in splits.items():
                temporary_path = stack.enter_context(write_atomically(paths[name]))
                _write_records(split_records, to, format or Format.JSONL, temporary_path)
                log.info("%s: %s questions", paths[name], f"{len(split_records):,}")
    elif not (to or format or out) and sys.stdout.isatty():
        _write_preview(iter(records))
    else:
        output_records = records.iter_valid_records() if to else records
        _write_records(output_records, to, choose_format(format, out), out, force)
    if records.error_count:
        if to or fractions or limit:
            log.warning("records left out because they have an error: %d", records.error_count)
        raise typer.Exit(1)


def _write_documents(
    docs: Path, encoding: str, format: Format | None, out: Path | None, force: bool
) -> None:
    from mrc_cli.retrieval.collection import Collection

    check_output_file(out, force, inputs=[docs])
    check_not_indexed(out, docs)
    collection = Collection.open(docs, encoding)
    pairs = zip(collection.names, collection.index.texts, strict=True)
    if (format := choose_format(format, out)) is Format.TABLE:  # a cell would truncate the text
        pages = (escape_controls(f"==> {name} <==\n{text.rstrip()}\n\n") for name, text in pairs)
        write_chunks(map(str.encode, pages), out, force)
    else:
        write_rows(
            ({"title": name, "text": text} for name, text in pairs), format, out, force=force
        )
    collection.check_complete()


def _get_split_paths(
    out: Path | None,
    names: Iterable[str],
    export_format: ExportFormat | None,
    format: Format | None,
) -> dict[str, Path]:
    from mrc_cli.datasets.splitting import list_split_files

    if out is None or out.is_file():
        raise UsageError("--split writes one file per split, so it requires --out DIRECTORY")
    suffix = ".json" if export_format else _SUFFIXES.get(format or Format.JSONL, ".jsonl")
    paths = {name: out / f"{name}{suffix}" for name in names}
    if stale_names := [path.name for path in list_split_files(out) if path not in paths.values()]:
        raise UsageError(
            f"{out} also has {', '.join(stale_names)}, which may share passages with the "
            "new splits. Choose another --out, or remove the old files."
        )
    return paths


def _write_records(
    records: Iterable[Record],
    export_format: ExportFormat | None,
    format: Format,
    out: Path | None,
    force: bool = False,
) -> None:
    from mrc_cli.datasets.formats.squad import encode_squad
    from mrc_cli.datasets.submission import encode_submission

    if export_format is None:
        write_rows(records, format, out, force=force)
    else:
        encode = encode_squad if export_format is ExportFormat.SQUAD else encode_submission
        write_chunks(encode(records), out, force)


def _write_preview(records: Iterator[Record]) -> None:
    """Print the first records as a table. The rest are still read, for the repair summary."""
    rows = [
        {
            "id": record.get("id"),
            "question": format_query(record),
            "answers": _format_answers(record),
        }
        for record in islice(records, _PREVIEW_ROWS)
    ]
    remaining_count = sum(1 for _ in records)
    write_rows(rows, Format.TABLE)
    if remaining_count:
        log.info("%s more not shown. Redirect stdout, or pass --out FILE.", f"{remaining_count:,}")


def _format_answers(record: Record) -> str:
    if error := get_error(record):
        return f"(error: {error})"
    if not is_labelled(record):
        return "(unlabelled)"
    texts = dict.fromkeys(answer["text"] for answer in get_gold_answers(record))
    return " | ".join(texts) or "(no answer)"
