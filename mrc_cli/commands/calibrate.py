from pathlib import Path
from typing import Annotated

import typer

from mrc_cli.commands.options import EncodingOption, FormatOption, LangOption
from mrc_cli.commands.output import write_rows


def run_command(
    model: Annotated[
        str,
        typer.Option("--model", metavar="MODEL", help="Run directory or Hugging Face checkpoint."),
    ],
    data: Annotated[
        str,
        typer.Option(metavar="SOURCE", help="Labelled questions not used to train the model."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="Output run directory. Default: runs/MODEL-DATA."),
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Calibrate with float32 weights.")] = False,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
) -> None:
    """Fit a reader's no-answer threshold and confidence to labelled data, and save a new run.

    Example: mrc calibrate --model deepset/roberta-base-squad2 --data labelled.csv --out runs/mine
    """
    from mrc_cli.calibration.job import calibrate

    run = calibrate(model, data, out=out, exact=exact, lang=lang, encoding=encoding)
    write_rows([{"run": str(run.path), **row} for row in run.manifest.scores], format)
