"""The `mrc` command: subcommand dispatch, logging and exit status."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperCommand, TyperGroup

from mrc_cli import __version__
from mrc_cli.commands.escapes import escape_controls
from mrc_cli.errors import MrcError, UsageError

# Each name is a module of this package, whose `run_command` function is the subcommand.
COMMANDS = (
    *("prepare", "train", "predict", "eval", "analyze", "annotate-stats"),
    *("experiment", "calibrate", "list", "cache"),
)

# These commands create no reference cycles and multiply no large matrices. Cyclic garbage
# collection and starting OpenBLAS threads would take a quarter of their run time.
_LIGHTWEIGHT_COMMANDS = {"--help", "prepare", "eval", "analyze"}
_GC_THRESHOLD = 500_000
_BROKEN_PIPE_STATUS = 141  # 128 + SIGPIPE, as a shell reports it

log = logging.getLogger("mrc_cli")


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"mrc {__version__}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug", help="Show a traceback on failure; works with any command.")
    ] = False,
) -> None:
    """Answer questions with exact spans of Chinese, Vietnamese or English text.

    Example: mrc prepare sample-en | mrc predict | mrc eval
    """


class _CommandGroup(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:
            if _is_broken_pipe(error):
                raise SystemExit(_BROKEN_PIPE_STATUS) from None
            # A usage error quotes arguments, which may be untrusted file names.
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = escape_controls(message)
            raise


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Reject a repeated single-value option, whose first value would be silently ignored."""
        options: list[Any] = self.make_parser(ctx).parse_args(list(args))[2]
        for option in options:
            is_single_value = not (option.multiple or getattr(option, "is_flag", True))
            if is_single_value and options.count(option) > 1 and not ctx.resilient_parsing:
                raise UsageError(f"{option.opts[0]} takes one value, and was passed more than once")
        return super().parse_args(ctx, args)


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_CommandGroup,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_parse_global_options)
    for name in names:
        module = import_module(f"{__package__}.{name.replace('-', '_')}")
        app.command(name, cls=_Command)(module.run_command)
    return app


class _StderrHandler(logging.Handler):
    """Writes messages to stderr, above any progress bar, with control characters escaped."""

    def emit(self, record: logging.LogRecord) -> None:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        clear_line = "\r\x1b[K" if sys.stderr.isatty() else ""
        sys.stderr.write(f"{clear_line}mrc: {level}{escape_controls(record.getMessage())}\n")


def run_command(arguments: list[str]) -> int:
    """Run one command line and return its exit status."""
    command_arguments = [
        argument
        for previous, argument in pairwise(["", *arguments])
        if argument != "--debug" or previous in ("--question", "--context")
    ]
    debug, arguments = command_arguments != arguments, command_arguments
    # Only the subcommand in use is imported.
    names = tuple(name for name in arguments[:1] if name in COMMANDS) or COMMANDS
    try:
        build_app(names)(arguments, prog_name="mrc")
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if debug:
            raise
        log.error("%s", _format_error(error))
        return error.exit_status if isinstance(error, MrcError) else 1
    return 0


def _is_broken_pipe(error: Exception) -> bool:
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and not error.filename
    return isinstance(error, BrokenPipeError) or (is_invalid and sys.platform == "win32")


def _format_error(error: Exception) -> str:
    if isinstance(error, MrcError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error} (run with --debug for the traceback)"


def _reopen_closed_streams() -> None:
    """Open the null device on each closed standard descriptor, so that no file reuses it.

    stdout is opened read-only: writing data to it must still fail.
    """
    for name, flags, mode in (
        ("stdin", os.O_RDONLY, "r"),
        ("stdout", os.O_RDONLY, "w"),
        ("stderr", os.O_WRONLY, "w"),
    ):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, flags), mode))


def _flush_streams(status: int) -> int:
    """Flush stdout and stderr, and return the exit status: 1 if buffered data was lost."""
    try:
        sys.stdout.flush()
    except OSError as error:
        if not status and not _is_broken_pipe(error):
            log.error("could not write stdout: %s", error.strerror)
            status = 1
    with suppress(OSError):  # there is no stream left to report it on
        sys.stderr.flush()
    return status


def main() -> NoReturn:
    _reopen_closed_streams()
    if _LIGHTWEIGHT_COMMANDS.intersection(sys.argv[1:2]):
        gc.set_threshold(_GC_THRESHOLD)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    elif sys.argv[1:2] == ["predict"]:  # garbage collections would rescan torch and each batch
        gc.set_threshold(_GC_THRESHOLD)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.platform == "win32":
        from colorama import just_fix_windows_console

        just_fix_windows_console()
    # Raising SystemExit on SIGTERM lets context managers remove partial output files.
    signal.signal(signal.SIGTERM, lambda signal_number, _: sys.exit(128 + signal_number))
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    status = run_command(sys.argv[1:])
    # `os._exit` skips the handlers that remove libraries' locks and temporary files, and `atexit`
    # has no public function to run them.
    atexit._run_exitfuncs()
    status = _flush_streams(status)
    # `predict` may leave a thread blocked on stdin, which would break interpreter shutdown.
    os._exit(status)
