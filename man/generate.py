"""Generate the manual pages of `mrc` and its commands from their help text."""

import argparse
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from mrc_cli import __version__
from mrc_cli.commands.app import build_app

EXIT_STATUS = (
    "0 on success, 1 if a record, a document or the job failed, 2 for a usage error, "
    "130 after Ctrl-C, 141 if the output pipe was closed."
)
ENVIRONMENT = {
    "MRC_MODEL": "The default value of --model.",
    "MRC_DATA_DIR": "A directory of data sets, searched before downloading.",
    "MRC_CACHE_DIR": "The location of the cache for downloads, exports and indexes.",
    "MRC_DEVICE": "cpu, cuda or mps. Overrides device detection.",
    "MRC_BATCH_TOKENS": "The maximum number of tokens per GPU batch in prediction.",
}
MAX_SUMMARY_LENGTH = 200


def escape_roff(text: str) -> str:
    return "\\&" + " ".join(text.split()).replace("\\", "\\e").replace("-", "\\-")


def render_definition_list(title: str, descriptions: dict[str, str]) -> Iterator[str]:
    yield f".SH {title}"
    for name, description in descriptions.items():
        yield from (".TP", f"\\fB{escape_roff(name)}\\fR", escape_roff(description))


def render_page(name: str, command: Any) -> Iterator[str]:
    context = command.context_class(command, info_name=name)
    summary, *paragraphs = inspect.cleandoc(command.help).split("\n\n")
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    yield f'.TH {name.upper().replace(" ", "-")} 1 "" "mrc {__version__}"'
    yield from (".SH NAME", escape_roff(f"{name.replace(' ', '-')} - {summary}"))
    yield from (".SH SYNOPSIS", escape_roff(usage))
    yield ".SH DESCRIPTION"
    for paragraph in (summary, *paragraphs):
        yield from (".PP", escape_roff(paragraph))
    help_records = (parameter.get_help_record(context) for parameter in command.params)
    yield from render_definition_list("OPTIONS", dict(filter(None, help_records)))
    if subcommands := getattr(command, "commands", None):
        summaries = {
            f"mrc-{subcommand_name}(1)": subcommand.get_short_help_str(MAX_SUMMARY_LENGTH)
            for subcommand_name, subcommand in subcommands.items()
        }
        yield from render_definition_list("COMMANDS", summaries)
        yield from render_definition_list("ENVIRONMENT", ENVIRONMENT)
    yield from (".SH EXIT STATUS", escape_roff(EXIT_STATUS))
    if not subcommands:
        yield from (".SH SEE ALSO", "\\fBmrc\\fR(1)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a page is out of date")
    should_check = parser.parse_args().check
    root: Any = get_command(build_app())
    commands = {"mrc": root} | {f"mrc {name}": command for name, command in root.commands.items()}
    for name, command in commands.items():
        path = Path(__file__).with_name(f"{name.replace(' ', '-')}.1")
        text = "\n".join(render_page(name, command)) + "\n"
        if not should_check:
            path.write_text(text, encoding="utf-8")
        elif not path.is_file() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"man/{path.name} is out of date. Run `make docs`.")


if __name__ == "__main__":
    main()
