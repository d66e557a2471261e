"""`mrc eval`."""

from typing import Annotated

import typer

from mrc_cli.commands.options import EncodingOption, Format, FormatOption, LangOption
from mrc_cli.commands.output import choose_format, write_rows
from mrc_cli.errors import UsageError
from mrc_cli.records import Record

_MAX_COLUMNS = 7


def run_command(
    predictions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PREDICTIONS",
            help="Prediction files, run directories, or - for stdin. Default: stdin, or the "
            "newest run if stdin is a terminal.",
            show_default=False,
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(
            "--data",
            metavar="GOLD",
            help="Gold answers to join by id. The predictions may then be an official "
            "{id: answer} file.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option("--model", metavar="MODEL", help="Run prediction with this reader first."),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="With --model, use float32 weights.")
    ] = False,
    metric: Annotated[
        str | None,
        typer.Option(
            "--metric",
            metavar="NAME",
            help="Metric name (see `mrc list`). Default: selected by data set, then by language.",
        ),
    ] = None,
    ci: Annotated[
        bool, typer.Option("--ci", help="Add 95% bootstrap confidence intervals.")
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(
            "--against",
            metavar="PREDICTIONS",
            help="Compare with these baseline predictions: add paired differences and p-values.",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option("--seed", metavar="N", min=0, help="Random seed for --ci and --against.")
    ] = 0,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
) -> None:
    """Score predictions with each benchmark's official metric.

    Prints one row per metric. Runs that differ only in their seed are aggregated into one row,
    with the mean and standard deviation.

    Example: mrc eval predictions.json --data cmrc2018:dev --ci
    """
    from mrc_cli.evaluation.prediction_files import STDIN, get_default_source, load_predictions
    from mrc_cli.evaluation.runner import EvaluationOptions, score_records, score_sources
    from mrc_cli.metrics import METRICS

    if metric is not None:
        METRICS[metric]  # raises for an unknown name, before any data is loaded
    if model is None and exact:
        raise UsageError("--exact requires --model")
    if model is not None and len(predictions or []) + (data is not None) > 1:
        raise UsageError(
            "--model takes one set of questions. Pass one file or --data, not several."
        )
    sources = predictions or [data if model is not None and data else get_default_source()]
    stdin_use_count = [*sources, against, data if model is None else None].count(STDIN)
    if stdin_use_count > 1 or (STDIN in (data, against) and len(sources) > 1):
        raise UsageError("stdin can be read only once. Pass the other inputs as files")

    options = EvaluationOptions(data, against, metric, lang, encoding, ci, seed)
    if model is None:
        rows = score_sources(sources, options)
    else:
        from mrc_cli.inference.reader import Reader

        questions = load_predictions(sources[0], lang=lang, encoding=encoding)
        records = Reader.load(model, exact=exact, lang=lang).predict(questions)
        rows = score_records(records, sources[0], options)

    write_rows(
        _transpose_wide_table(rows) if choose_format(format) is Format.TABLE else rows, format
    )
    if any("errors" in row or "against_errors" in row for row in rows):
        raise typer.Exit(1)


def _transpose_wide_table(rows: list[Record]) -> list[Record]:
    """Return one row per field if there are too many fields to fit a terminal's width."""
    fields = list(dict.fromkeys(field for row in rows for field in row))
    if len(fields) <= max(_MAX_COLUMNS, 3 * len(rows)):
        return rows
    fields.remove("metric")
    names = [row["metric"] for row in rows]
    if len(set(names)) < len(names):
        names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
    return [
        {"metric": field} | {name: row.get(field) for name, row in zip(names, rows, strict=True)}
        for field in fields
    ]
