"""Exceptions that a user can act on. The CLI prints their message, without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class MrcError(Exception):
    """The base class of the exceptions that `mrc_cli` raises for invalid input or a failed job.

    `str(error)` is a complete message for the user.

    Args:
        *args: The message, as for `Exception`.

    Attributes:
        exit_status: The exit status of the `mrc` command: 2 for a usage error, else 1.
    """

    exit_status = 1


class UsageError(MrcError):
    """An argument is invalid: an option, a name or a path."""

    exit_status = 2


class RecordError(MrcError):
    """One record is invalid. Processing can continue with the next."""


class ExportError(MrcError):
    """A model has no usable ONNX export. The message is the cause."""


def describe_exception(error: BaseException) -> str:
    """Format an exception from a library as its type and the first line of its message."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


def suggest_name(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or "" if none is similar."""
    matches = get_close_matches(name.lower(), list(known_names), n=1)
    return f"Did you mean '{matches[0]}'?" if matches else ""


def create_unknown_name_error(
    entry_type_name: str, name: str, known_names: Iterable[str]
) -> UsageError:
    names = sorted(known_names)
    hint = suggest_name(name, names) or f"Choose from: {', '.join(names)}."
    return UsageError(f"unknown {entry_type_name} '{name}'. {hint}")
