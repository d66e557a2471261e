"""`mrc analyze`."""

import logging
from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from mrc_cli.commands.options import (
    HUMAN_READABLE_FORMATS,
    EncodingOption,
    ForceOption,
    FormatOption,
    HtmlOption,
    LangOption,
    UnitOption,
)
from mrc_cli.commands.output import choose_format, open_output, write_rows
from mrc_cli.errors import UsageError
from mrc_cli.records import Record

if TYPE_CHECKING:
    from mrc_cli.analysis.facet_analysis import FacetAnalysis
    from mrc_cli.analysis.report import Page

log = logging.getLogger(__name__)


class _AnalysisOutput(NamedTuple):
    rows: list[Record]  # for JSONL and CSV
    tables: list[list[Record]]  # for `HUMAN_READABLE_FORMATS`
    page: "Page | None"
    exit_status: int = 0


def run_command(
    predictions: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PREDICTIONS",
            help="Prediction files, run directories, or - for stdin; one for each reader. Default: "
            "stdin, or the newest run if nothing is piped in.",
            show_default=False,
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            "--by",
            metavar="FACET",
            help="Group by a facet from `mrc list`, or by a record field. Repeatable. Default: "
            "every applicable facet.",
        ),
    ] = None,
    buckets: Annotated[
        str | None,
        typer.Option("--buckets", metavar="EDGES", help="Inclusive upper bounds: 50,100 or 0.5."),
    ] = None,
    unit: UnitOption = "word",
    data: Annotated[
        str | None,
        typer.Option(
            "--data",
            metavar="GOLD",
            help="Gold answers to join by id. Required for official {id: answer} files.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option("--metric", metavar="NAME", help="Metric name. Default: as for `mrc eval`."),
    ] = None,
    errors: Annotated[
        bool, typer.Option("--errors", help="Write the records that no reader answers correctly.")
    ] = False,
    curve: Annotated[
        bool, typer.Option("--curve", help="Show runs' dev scores by epoch or by training size.")
    ] = False,
    html: HtmlOption = None,
    force: ForceOption = False,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
) -> None:
    """Break down scores by question group, or list incorrect predictions.

    Each group has a count, scores and 95% bootstrap confidence intervals. If questions have several
    annotators, it also has the human score and the gap: the human score minus the reader's.

    Example: mrc analyze predictions.jsonl --by answer-length --by error-type
    """
    from mrc_cli.analysis.facet_analysis import analyse_predictions
    from mrc_cli.analysis.facets import FacetOptions, parse_edges
    from mrc_cli.analysis.lengths import Unit
    from mrc_cli.evaluation.prediction_files import get_default_source, load_prediction_sets

    sources = predictions or []
    if curve and (by or buckets or data or metric or errors):
        raise UsageError(
            "--curve cannot be combined with --by, --buckets, --data, --metric or --errors"
        )
    if len(set(sources)) < len(sources):
        raise UsageError(f"duplicate input {max(sources, key=sources.count)}. Pass it only once.")
    options = FacetOptions(() if buckets is None else parse_edges(buckets), Unit(unit))

    with open_output(html, force) if html else nullcontext() as html_file:
        if curve:
            output = _build_curve_output(sources, with_page=bool(html))
        else:
            sources = sources or [get_default_source(include_null_device=True)]
            prediction_sets = load_prediction_sets(sources, data=data, lang=lang, encoding=encoding)
            facet_names = by or ([] if errors and not html else None)
            keep_records = errors or bool(html)
            analysis = analyse_predictions(
                prediction_sets, facet_names, options, metric=metric, keep_records=keep_records
            )
            output = _build_facet_output(analysis, errors, by or [], with_page=bool(html))
        if html_file and output.page:
            from mrc_cli.analysis.report import render_page

            html_file.write(render_page(output.page).encode(errors="backslashreplace"))
    if html:
        log.info("wrote %s", html)

    is_human_readable = choose_format(format) in HUMAN_READABLE_FORMATS
    for rows in output.tables if is_human_readable else [output.rows]:
        if rows:
            write_rows(rows, format)
    raise typer.Exit(output.exit_status)


def _build_facet_output(
    analysis: "FacetAnalysis", list_errors: bool, facet_names: list[str], with_page: bool
) -> _AnalysisOutput:
    from mrc_cli.analysis.breakdown import compute_group_rows, compute_total_rows
    from mrc_cli.analysis.comparison import iter_comparisons
    from mrc_cli.analysis.wrong_answers import check_comparable, find_wrong_answers

    if list_errors:
        check_comparable(analysis)
    wrong_answers = find_wrong_answers(analysis) if list_errors or with_page else []
    rows, tables, comparisons, page = [], [], {}, None
    if with_page or not list_errors:
        total_rows = compute_total_rows(analysis)
        if analysis.has_gold and not any("human_count" in row for row in total_rows):
            log.info("no human scores: no question has answers from two annotators")
        for name, facet in analysis.facets.items():
            group_rows = compute_group_rows(analysis, name)
            comparisons[name] = list(iter_comparisons(facet, group_rows, total_rows))
            rows += group_rows
            for comparison in comparisons[name]:
                tables += comparison.build_tables()
    if with_page:
        from mrc_cli.analysis.facet_page import build_facet_page

        page = build_facet_page(analysis, total_rows, comparisons, wrong_answers)
    if list_errors:
        scope = " for every reader" if len(analysis.outcomes) > 1 else ""
        log.info("wrong answers%s: %s", scope, f"{len(wrong_answers):,}")
        rows = [answer.to_record(facet_names) for answer in wrong_answers]
        tables = [[answer.to_table_row(facet_names) for answer in wrong_answers]]
    return _AnalysisOutput(rows, tables, page, exit_status=int(analysis.error_count > 0))


def _build_curve_output(directories: list[str], with_page: bool) -> _AnalysisOutput:
    from mrc_cli.analysis.curves import build_curve_table, compute_curve_rows, open_runs

    rows = compute_curve_rows(open_runs(directories))
    table, page = build_curve_table(rows), None
    if with_page:
        from mrc_cli.analysis.curve_page import build_curve_page

        page = build_curve_page(rows, table)
    return _AnalysisOutput(rows, [table], page)
