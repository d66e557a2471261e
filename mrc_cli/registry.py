"""Registries of named entries, which can be listed without importing their implementations."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from mrc_cli.errors import MrcError, create_unknown_name_error
from mrc_cli.plugins import EntryPointGroup

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lazy:
    """A reference to an object that is imported only when it is used.

    Args:
        target: The object's import path, as `module:attribute`.
        summary: The one-line description that `mrc list` shows.
    """

    target: str
    summary: str

    def load(self) -> Any:
        """Import the object.

        Returns:
            The object that `target` names.

        Raises:
            MrcError: The import failed. The message includes the original exception.
        """
        try:
            return resolve_name(self.target)
        except Exception as error:  # importing runs the module, which may be another package's
            reason = f"{type(error).__name__}: {error}"
            raise MrcError(f"{self.target} cannot be loaded: {reason}") from error


class Registry[T]:
    """Entries of one type, by name. An unknown name raises an error that suggests the closest.

    Plug-ins are loaded only on lookup by name and in `iter_installed`. Iteration covers only the
    built-in entries, so other commands neither scan for plug-ins nor fail on a broken one.
    """

    def __init__(
        self, entry_type_name: str, entries: dict[str, T], plugins: EntryPointGroup[T] | None = None
    ) -> None:
        self.entry_type_name = entry_type_name
        self._entries = dict(entries)
        self._plugins = plugins

    def get(self, name: str) -> T | None:
        if name in self._entries:
            return self._entries[name]
        return self._plugins.load_plugin(name) if self._plugins and name in self._plugins else None

    def __getitem__(self, name: str) -> T:
        if (entry := self.get(name)) is None:
            plugin_names = self._plugins.list_names() if self._plugins else []
            raise create_unknown_name_error(
                self.entry_type_name, name, {*self._entries, *plugin_names} - {name}
            )
        return entry

    def __contains__(self, name: str) -> bool:
        return name in self._entries or (self._plugins is not None and name in self._plugins)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def items(self) -> Iterator[tuple[str, T]]:
        return iter(self._entries.items())

    def iter_installed(self) -> Iterator[tuple[str, T]]:
        """Yield the built-in entries, then the plug-ins. Skip invalid plug-ins with a warning."""
        yield from self.items()
        if self._plugins is None:
            return
        for name in self._plugins.list_names():
            if name in self._entries:
                description = self._plugins.describe_plugin(name)
                log.warning(
                    "%s is not used: a built-in %s has that name", description, self.entry_type_name
                )
                continue
            try:
                yield name, self._plugins.load_plugin(name)
            except MrcError as error:
                log.warning("%s", error)
