from collections.abc import Iterator
from typing import Annotated

import typer

from mrc_cli.commands.options import FormatOption
from mrc_cli.commands.output import write_rows
from mrc_cli.errors import create_unknown_name_error
from mrc_cli.records import Record

_ENTRY_TYPES = ("model", "setting", "dataset", "metric", "facet", "experiment")


def run_command(
    entry_type: Annotated[
        str | None,
        typer.Argument(
            metavar="TYPE",
            help="List only models, settings, datasets, metrics, facets or experiments. A model "
            "name lists that model's settings for each recipe.",
        ),
    ] = None,
    format: FormatOption = None,
) -> None:
    """List the models, their settings, and the data sets, metrics, facets and experiments.

    Example: mrc list datasets
    """
    from mrc_cli.models import MODELS
    from mrc_cli.training.recipes import build_recipe_table

    if entry_type is not None and entry_type in MODELS:
        write_rows(build_recipe_table(entry_type), format)
        return
    if entry_type is not None and entry_type.removesuffix("s") not in _ENTRY_TYPES:
        plural_names = [f"{name}s" for name in _ENTRY_TYPES]
        raise create_unknown_name_error("type", entry_type, [*plural_names, *MODELS])
    rows = [row for row in _iter_rows() if entry_type in (None, row["kind"], f"{row['kind']}s")]
    write_rows(rows, format, group_by="kind")


def _iter_rows() -> Iterator[Record]:
    from mrc_cli.analysis import FACETS
    from mrc_cli.datasets import CATALOGUE
    from mrc_cli.experiments.definition import list_built_in_definitions, load_definition
    from mrc_cli.metrics import METRICS
    from mrc_cli.models import MODELS
    from mrc_cli.training.recipes import build_defaults_table

    for name, model in MODELS.iter_installed():
        yield {"kind": "model", "name": name, "summary": model.summary}
    yield from build_defaults_table()
    for name, dataset in CATALOGUE.iter_installed():
        yield {
            "kind": "dataset",
            "name": name,
            "lang": dataset.lang,
            "splits": list(dataset.splits),
            "metric": dataset.metric,
            "summary": dataset.summary,
            "terms": dataset.terms,
            "citation": dataset.citation,
        }
    for entry_type, registry in (("metric", METRICS), ("facet", FACETS)):
        for name, entry in registry.iter_installed():
            yield {"kind": entry_type, "name": name, "summary": entry.summary}
    for name in list_built_in_definitions():
        yield {"kind": "experiment", "name": name, "summary": load_definition(name).title}
