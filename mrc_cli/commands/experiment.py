"""`mrc experiment`."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from mrc_cli.commands.options import (
    HUMAN_READABLE_FORMATS,
    ForceOption,
    FormatOption,
    HtmlOption,
    parse_assignments,
)
from mrc_cli.commands.output import choose_format, open_output, write_rows
from mrc_cli.errors import UsageError

log = logging.getLogger(__name__)


def run_command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="NAME|FILE", help="A name from `mrc list experiments`, or a TOML definition."
        ),
    ],
    max_minutes: Annotated[
        float | None, typer.Option("--max-minutes", metavar="N", help="Time budget of each run.")
    ] = None,
    seeds: Annotated[
        str | None, typer.Option("--seeds", metavar="LIST", help="Random seeds, such as 0,1,2.")
    ] = None,
    row_names: Annotated[
        list[str] | None,
        typer.Option("--row", metavar="NAME", help="Run only this row. Repeatable."),
    ] = None,
    data: Annotated[
        str | None, typer.Option("--data", metavar="SOURCE", help="Training data. Requires --dev.")
    ] = None,
    dev: Annotated[
        str | None, typer.Option("--dev", metavar="SOURCE", help="Questions to score.")
    ] = None,
    dev_size: Annotated[
        int | None,
        typer.Option("--dev-size", metavar="N", min=1, help="Score a fixed sample of N questions."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option("--encoder", metavar="MODEL", help="Encoder for every row.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option("--recipe", metavar="NAME", help="Recipe for every row.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Setting for every reader that has it. Repeatable."
        ),
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option("--grid", metavar="KEY=V1,V2", help="Add or replace a grid axis. Repeatable."),
    ] = None,
    by: Annotated[
        str | None,
        typer.Option("--by", metavar="FACET", help="Group by a facet, a record field or epoch."),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option("--metric", metavar="NAME", help="Metric name. Default: as for `mrc eval`."),
    ] = None,
    runs_directory: Annotated[
        Path, typer.Option("--runs", metavar="DIRECTORY", help="Parent directory of the runs.")
    ] = Path("runs/experiments"),
    no_train: Annotated[
        bool, typer.Option("--no-train", help="Report only the runs that have finished.")
    ] = False,
    html: HtmlOption = None,
    force: ForceOption = False,
    format: FormatOption = None,
) -> None:
    """Train and score a grid of readers, settings and seeds.

    Prints the mean and standard deviation over seeds, the paired difference from a baseline, and
    the published figures. Repeat the command to resume it: finished runs are reused.

    Example: mrc experiment at-crf-table-6 --max-minutes 30 --format latex
    """
    from mrc_cli.experiments.configurations import override_definition
    from mrc_cli.experiments.definition import load_definition
    from mrc_cli.experiments.run_store import RunStore
    from mrc_cli.experiments.runner import run_experiment
    from mrc_cli.experiments.summary import summarise_results
    from mrc_cli.experiments.table import build_table, list_notes, list_unavailable_rows

    if data is not None and dev is None:
        raise UsageError(f"--data {data} requires --dev. Pass the questions to score.")
    settings = parse_assignments(assignments or []) | ({"encoder": encoder} if encoder else {})
    axes = {key: text.split(",") for key, text in parse_assignments(grid or [], "--grid").items()}
    overrides: dict[str, object] = {
        "data": data,
        "dev": dev,
        "dev_size": dev_size,
        "recipe": recipe,
        "metric": metric,
    }
    fields = overrides | {"grid": axes, "seeds": _parse_seeds(seeds), "by": by}
    fields = {name: value for name, value in fields.items() if value}
    definition = override_definition(load_definition(source), fields, settings, row_names or ())
    overrides |= {"encoder": encoder, "set": assignments, "grid": grid, "max_minutes": max_minutes}
    options = [f"--{name.replace('_', '-')}" for name, value in overrides.items() if value]
    store = RunStore(runs_directory, max_minutes, allow_training=not no_train)

    with open_output(html, force) if html else nullcontext() as html_file:
        results = run_experiment(definition, store)
        rows = summarise_results(definition, results, options)
        table = build_table(rows, show_encoder="encoder" in settings)
        if html_file:
            from mrc_cli.analysis.report import render_page
            from mrc_cli.experiments.page import build_experiment_page

            page = build_experiment_page(definition, results, rows, table)
            html_file.write(render_page(page).encode(errors="backslashreplace"))
    log.info("%s", definition.title or source)
    write_rows(table if choose_format(format) in HUMAN_READABLE_FORMATS else rows, format)
    for note in list_notes(definition, rows):
        log.info("%s", note)
    for message in list_unavailable_rows(rows):
        log.warning("%s", message)
    if html:
        log.info("wrote %s", html)
    raise typer.Exit(int(any(result.has_failed for result in results)))


def _parse_seeds(text: str | None) -> list[int] | None:
    try:
        return None if text is None else list(map(int, text.split(",")))
    except ValueError:
        raise UsageError(f"invalid --seeds '{text}'. Pass integers, such as 0,1,2.") from None
