"""Expansion of a definition into validated configurations, before any data is loaded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from msgspec.structs import replace

from mrc_cli.errors import UsageError, create_unknown_name_error
from mrc_cli.experiments.definition import Definition, Row, SettingValue
from mrc_cli.models import MODELS
from mrc_cli.training.recipes import resolve_settings

ALL_QUESTIONS = "all"  # the `train_size` that selects the whole training split
_MAX_RUNS = 10_000


@dataclass(frozen=True)
class Configuration:
    """One row at one grid point. It has a run for each seed."""

    row: Row
    grid_point: dict[str, SettingValue]
    data: str
    recipe: str | None
    settings: dict[str, Any]

    @property
    def label(self) -> str:
        assignments = (f"{name}={value}" for name, value in self.grid_point.items())
        return " ".join([self.row.name, *assignments])


def override_definition(
    definition: Definition,
    fields: Mapping[str, Any],
    settings: Mapping[str, SettingValue],
    row_names: Sequence[str] = (),
) -> Definition:
    """Apply command-line options, which take precedence over the rows and the grid.

    Args:
        definition: The definition as loaded.
        fields: New values of its top-level fields. `grid` replaces only the axes that it has.
        settings: Setting values for every reader that has the setting.
        row_names: The rows to keep, besides those that they start from; empty keeps all.
    """
    all_names = [row.name for row in definition.rows]
    selected_names = set(row_names or all_names)
    for name in selected_names.difference(all_names):
        raise create_unknown_name_error("row", name, all_names)
    rows: list[Row] = []
    for row in reversed(definition.rows):
        if row.name in selected_names:
            selected_names.update(filter(None, [row.start_from]))
            row_settings = {k: v for k, v in row.settings.items() if k not in settings}
            recipe = None if "recipe" in fields else row.recipe
            rows.insert(0, replace(row, recipe=recipe, settings=row_settings))
    grid = {name: values for name, values in definition.grid.items() if name not in settings}
    changes = {"buckets": None, "unit": "word"} if "by" in fields else {}
    changes |= fields
    try:
        return replace(
            definition,
            **{name: value for name, value in changes.items() if name != "grid"},
            rows=rows,
            baseline=definition.baseline if definition.baseline in selected_names else None,
            settings={**definition.settings, **settings},
            grid=grid | fields.get("grid", {}),
        )
    except ValueError as error:
        raise UsageError(str(error)) from error


def expand_configurations(definition: Definition) -> list[Configuration]:
    """Return each row at each grid point, and raise `UsageError` for an invalid setting."""
    grid = definition.grid
    run_count = len(definition.rows) * len(definition.seeds) * prod(map(len, grid.values()))
    if run_count > _MAX_RUNS:
        raise UsageError(
            f"the experiment has {run_count:,} runs, above the limit of {_MAX_RUNS:,}. "
            "Reduce `grid` or `seeds`."
        )
    shared_names = {*definition.settings, *grid}
    if "seed" in shared_names.union(*(row.settings for row in definition.rows)):
        raise UsageError("'seed' cannot be a setting of an experiment. Use `seeds` or --seeds.")
    known_names = {name for row in definition.rows for name in _list_setting_names(row)}
    for name in sorted(shared_names - known_names) if known_names else ():
        raise create_unknown_name_error("setting", name, known_names)
    return [
        _build_configuration(definition, row, dict(zip(grid, values, strict=True)))
        for values in product(*grid.values())
        for row in definition.rows
    ]


def _list_setting_names(row: Row) -> tuple[str, ...]:
    settings_class = MODELS[row.model].settings if row.model and not row.unavailable else None
    return settings_class.__struct_fields__ if settings_class else ()


def _build_configuration(
    definition: Definition, row: Row, grid_point: dict[str, SettingValue]
) -> Configuration:
    names = _list_setting_names(row)
    settings = {name: value for name, value in definition.settings.items() if name in names}
    settings |= row.settings | {name: grid_point[name] for name in grid_point if name in names}
    if settings.get("train_size") == ALL_QUESTIONS:
        del settings["train_size"]
    data, recipe = row.data or definition.data, row.recipe or definition.recipe
    if row.model and not row.unavailable and (names or settings):
        try:
            for seed in definition.seeds:
                resolve_settings(row.model, data, recipe or "full", settings | {"seed": seed})
        except UsageError as error:
            raise UsageError(f"row '{row.name}': {error}") from error
    return Configuration(row, grid_point, data, recipe, settings)
