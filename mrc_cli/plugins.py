"""Registry entries that other packages provide through entry points. See docs/extending.md."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from mrc_cli.errors import MrcError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


_NAME_PATTERN = r"[\w.-]+"


class EntryPointGroup[T]:
    """One group of entry points. A package is imported only when its entry is loaded."""

    def __init__(self, group: str, entry_type: type[T]) -> None:
        self._group, self._entry_type = group, entry_type
        self._entries: dict[str, T] = {}

    @cached_property
    def _entry_points(self) -> dict[str, list["EntryPoint"]]:
        from importlib.metadata import entry_points  # slow to import, and slower to scan

        points_by_name: dict[str, list[EntryPoint]] = {}
        for point in entry_points(group=self._group):
            points_by_name.setdefault(point.name, []).append(point)
        return points_by_name

    def list_names(self) -> list[str]:
        return sorted(self._entry_points)

    def __contains__(self, name: str) -> bool:
        # Paths and hub names fail the pattern, so `predict` skips the entry point scan for them.
        return bool(re.fullmatch(_NAME_PATTERN, name)) and name in self._entry_points

    def describe_plugin(self, name: str) -> str:
        packages = sorted(point.dist.name for point in self._entry_points[name] if point.dist)
        return f"the plug-in '{name}' of {' and '.join(packages)}"

    def load_plugin(self, name: str) -> T:
        if name not in self._entries:
            self._entries[name] = self._load_and_validate(name)
        return self._entries[name]

    def _load_and_validate(self, name: str) -> T:
        def create_error(reason: str) -> MrcError:
            return MrcError(f"{self.describe_plugin(name)} cannot be used: {reason}")

        point, *duplicates = self._entry_points[name]
        if duplicates:
            raise create_error("its name is registered more than once. Uninstall all but one.")
        if name not in self:
            raise create_error("a name may contain only letters, digits, '-', '_' and '.'")
        try:
            entry = point.load()
        except (Exception, SystemExit) as error:
            raise create_error(f"{point.value} raised {type(error).__name__}: {error}") from error
        if not isinstance(entry, self._entry_type):
            expected_type = f"{self._entry_type.__module__}.{self._entry_type.__name__}"
            raise create_error(f"{point.value} is not an instance of {expected_type}")
        if (declared_name := getattr(entry, "name", name)) != name:
            raise create_error(
                f"{point.value} has the name '{declared_name}', which must be '{name}'"
            )
        return entry
