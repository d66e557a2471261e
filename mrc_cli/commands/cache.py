from typing import Annotated

import typer

from mrc_cli.commands.options import FormatOption
from mrc_cli.commands.output import write_rows


def run_command(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete the listed cache sections.")
    ] = False,
    format: FormatOption = None,
) -> None:
    """Show the path and size of each cache section. The Hugging Face cache is not included.

    Example: mrc cache --clear
    """
    from mrc_cli.cache import list_cache_sections

    write_rows(list_cache_sections(clear), format)
