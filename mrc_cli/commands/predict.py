import logging
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mrc_cli.commands.options import (
    EncodingOption,
    ForceOption,
    Format,
    FormatOption,
    LangOption,
    OutOption,
)
from mrc_cli.commands.output import check_not_indexed, check_output_file, choose_format, write_rows
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.records import ErrorRecord, Record, SourceRecord, get_error
from mrc_cli.tasks import has_inline_query

if TYPE_CHECKING:
    from mrc_cli.retrieval.collection import Collection

log = logging.getLogger(__name__)


def run_command(
    source: Annotated[
        str | None,
        typer.Argument(metavar="FILE", help="Records or any data source. Default: stdin."),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="Run directory, Hugging Face checkpoint or rule-based reader. Default: MRC_MODEL, "
            "else the newest run for the record's language and task, else the default checkpoint.",
        ),
    ] = None,
    question: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Question to answer from --context or --docs."),
    ] = None,
    context: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Context for --question, or a text with <ZP> markers."),
    ] = None,
    top_k: Annotated[int, typer.Option(min=1, metavar="N", help="Return the N best spans.")] = 1,
    always_answer: Annotated[
        bool, typer.Option("--always-answer", help="Return the best span; never abstain.")
    ] = False,
    exact: Annotated[
        bool, typer.Option("--exact", help="Use float32 instead of int8 (CPU) or fp16 (GPU).")
    ] = False,
    min_confidence: Annotated[
        float, typer.Option(metavar="P", help="Return no answer if the confidence is below P.")
    ] = 0.0,
    docs: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Documents to search: a directory or one file (text, Markdown, RST, HTML, PDF, "
            "DOCX, PPTX, CSV, XLSX), or a JSONL file with title and text fields.",
        ),
    ] = None,
    each: Annotated[
        bool, typer.Option("--each", help="With --docs, return one answer per document.")
    ] = False,
    docs_encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Encoding of the --docs files that are not UTF-8."),
    ] = None,
    read_all: Annotated[
        bool, typer.Option("--read-all", help="Read every passage: disable early stopping.")
    ] = False,
    max_passages: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Maximum number of passages to read per question. Default: 30 with --docs, "
            "else unlimited.",
        ),
    ] = None,
    shard: Annotated[
        str,
        typer.Option(
            metavar="K/N", help="Process every Nth record, from the Kth.", show_default=False
        ),
    ] = "1/1",
    explain: Annotated[
        bool, typer.Option("--explain", help="For zp-memnet, add each hop's attention weights.")
    ] = False,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
    out: OutOption = None,
    force: ForceOption = False,
) -> None:
    """Answer each question with a span of its context, or with no answer.

    Example: mrc predict --question "Where is the key?" --context "The key is in the drawer."
    """
    from mrc_cli.inference.output import PredictOptions, ReaderOutput
    from mrc_cli.inference.reader import Reader

    check_output_file(out, force, inputs=[source or "-", *filter(None, [docs])])
    check_not_indexed(out, docs)
    first_index, stride = _parse_shard(shard)
    records = _read_input(source, question, context, docs is not None, lang, encoding)
    records = islice(_require_records(records), first_index, None, stride)
    # With --question there is no input file, so --encoding applies to the documents.
    docs_encoding = docs_encoding or ("utf-8" if question is None else encoding)
    options = PredictOptions(
        top_k=top_k,
        always_answer=always_answer,
        min_confidence=min_confidence,
        read_all=read_all,
        max_passages=max_passages,
        docs=None if docs is None else _open_collection(docs, docs_encoding),
        each=each,
        explain=explain,
    )
    results = Reader.load(model, exact=exact, lang=lang).read_records(records, options)
    counts: Counter[str] = Counter()
    output_records = _count_records(
        (
            result.build_prediction() if isinstance(result, ReaderOutput) else result.to_record()
            for result in results
        ),
        counts,
    )
    format = choose_format(format, out)
    if question is None and sys.stderr.isatty() and (out or not sys.stdout.isatty()):
        from tqdm import tqdm

        output_records = iter(tqdm(output_records, unit=" questions", delay=2, leave=False))
    if format is Format.JSONL:
        write_rows(output_records, format, out, force=force, flush=True)
    else:
        from mrc_cli.commands.answer_view import write_answers

        write_answers(output_records, format, out, force)
    if explain and not counts["explained"]:
        log.warning("--explain added nothing: it requires zp-memnet and a gap with candidates")
    if counts["failed"]:
        raise MrcError(f"{counts['failed']:,} of {counts['read']:,} records could not be answered")
    if options.docs:
        options.docs.check_complete()


def _read_input(
    source: str | None,
    question: str | None,
    context: str | None,
    has_docs: bool,
    lang: str | None,
    encoding: str,
) -> Iterable[Record | SourceRecord | ErrorRecord]:
    from mrc_cli.datasets import read_source

    if question is None and context is None:
        if source is None and sys.stdin.isatty():
            raise UsageError("no input. Pass a file, pipe records to stdin, or use --question.")
        return read_source(source or "-", lang=lang, encoding=encoding, needs_text=not has_docs)
    if has_docs and source is not None:
        raise UsageError(f"unexpected argument '{source}': --docs takes one directory or file")
    is_inline_query = question is None and not has_docs and has_inline_query(context or "")
    if (
        (question is None and not is_inline_query)
        or has_docs == (context is not None)
        or source is not None
    ):
        raise UsageError("pass --question with either --context or --docs, and no input file")
    try:
        f"{question}{context}".encode()
    except UnicodeEncodeError:
        raise UsageError("--question and --context must be in the terminal's encoding") from None
    fields = {"question": question, "context": context}
    return [{name: text for name, text in fields.items() if text is not None}]


def _open_collection(path: Path, encoding: str) -> "Collection":
    from mrc_cli.retrieval.collection import Collection  # deferred: slow to import

    return Collection.open(path, encoding)


def _parse_shard(text: str) -> tuple[int, int]:
    """Parse `K/N` into the zero-based index of the first record and the stride."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard cannot be '{text}'. Pass K/N, such as 1/4 to 4/4.")
    return int(match[1]) - 1, int(match[2])


def _require_records[T](records: Iterable[T]) -> Iterator[T]:
    record = None
    for record in records:
        yield record
    if record is None:
        raise MrcError("the input has no records")


def _count_records(records: Iterable[Record], counts: Counter[str]) -> Iterator[Record]:
    """Yield `records`, updating `counts` and logging the first error."""
    for record in records:
        counts["read"] += 1
        counts["explained"] += "attention" in record["prediction"]
        if error := get_error(record):
            counts["failed"] += 1
            if counts["failed"] == 1:
                log.warning("line %s: %s", record["prediction"]["line"], error)
        yield record
