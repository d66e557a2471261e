"""Experiment definitions: the TOML schema, and the definitions that ship with the package."""

import os
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from mrc_cli.errors import UsageError, create_unknown_name_error
from mrc_cli.settings import PositiveInt

SettingValue = bool | int | float | str
PublishedScores = dict[str, float]

_BUILT_IN_DIRECTORY = Path(__file__).parent / "definitions"
_DATA_DIRECTORY_VARIABLE = "MRC_DATA_DIR"
_PATH_SETTINGS = ("encoder", "vectors", "teacher")


class Row(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """One reader configuration. docs/experiments.md describes the fields."""

    name: str
    model: str | None = None
    data: str | None = None
    recipe: str | None = None
    settings: dict[str, SettingValue] = {}
    start_from: str | None = None
    published: dict[str, float | PublishedScores] = {}
    unavailable: str | None = None

    def __post_init__(self) -> None:
        if not (self.model or self.unavailable):
            raise ValueError(f"row '{self.name}' needs `model`, or a reason in `unavailable`")

    def get_published_scores(self, group: str | None) -> PublishedScores:
        """Return the published scores of one group, or the overall scores if `group` is None."""
        scores = self.published if group is None else self.published.get(group)
        items = scores.items() if isinstance(scores, dict) else ()
        return {name: value for name, value in items if not isinstance(value, dict)}


class Definition(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """The contents of a definition file. docs/experiments.md describes the fields."""

    title: str = ""
    notes: str = ""
    data: str
    dev: str
    dev_size: PositiveInt | None = None
    metric: str | None = None
    seeds: Annotated[list[int], Meta(min_length=1)] = msgspec.field(default_factory=lambda: [0])
    recipe: str | None = None
    settings: dict[str, SettingValue] = {}
    grid: dict[str, Annotated[list[SettingValue], Meta(min_length=1)]] = {}
    baseline: str | None = None
    by: str | None = None
    unit: Literal["word", "char"] = "word"
    buckets: str | None = None
    rows: Annotated[list[Row], Meta(min_length=1)]

    def __post_init__(self) -> None:
        names = [row.name for row in self.rows]
        lists: dict[str, list[Any]] = {"row names": names, "seeds": self.seeds}
        for field, values in (lists | self.grid).items():
            value, count = Counter(values).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{value!r} occurs {count} times in {field}. Keep one")
        if self.baseline is not None and self.baseline not in names:
            raise ValueError(f"baseline='{self.baseline}' must be the name of a row")
        for index, row in enumerate(self.rows):
            if row.start_from is not None and row.start_from not in names[:index]:
                raise ValueError(f"start_from='{row.start_from}' must name an earlier row")


def list_built_in_definitions() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN_DIRECTORY.glob("*.toml"))}


def load_definition(source: str) -> Definition:
    """Load a built-in definition by name, or a TOML file, and resolve the paths in it."""
    built_in_paths = list_built_in_definitions()
    path = built_in_paths.get(source, Path(source))
    if not path.is_file():
        if path.suffix.lower() == ".toml":
            raise UsageError(
                f"{source}: no such file. Pass a TOML file, or a name from `mrc list`."
            )
        raise create_unknown_name_error("experiment", source, built_in_paths)
    try:
        definition = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Definition)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, msgspec.ValidationError) as error:
        raise UsageError(f"{source} is not a valid experiment definition: {error}") from error
    return _resolve_paths(definition, path.parent)


def _resolve_paths(definition: Definition, directory: Path) -> Definition:
    """Expand $MRC_DATA_DIR, and prefix `directory` to each relative path that exists in it."""

    def resolve_path(value: str) -> str:
        if data_directory := os.environ.get(_DATA_DIRECTORY_VARIABLE):
            value = value.replace(f"${_DATA_DIRECTORY_VARIABLE}", data_directory)
        names = filter(None, (value, value.rpartition(":")[0]))  # it may end in `:SPLIT`
        is_path = any((directory / name).exists() for name in names)
        return str(directory / value) if is_path else value

    def resolve_setting_paths(settings: dict[str, SettingValue]) -> dict[str, SettingValue]:
        names = settings.keys() & _PATH_SETTINGS
        return settings | {name: resolve_path(str(settings[name])) for name in names}

    rows = [
        replace(
            row,
            data=row.data and resolve_path(row.data),
            settings=resolve_setting_paths(row.settings),
        )
        for row in definition.rows
    ]
    return replace(
        definition,
        data=resolve_path(definition.data),
        dev=resolve_path(definition.dev),
        settings=resolve_setting_paths(definition.settings),
        rows=rows,
    )
