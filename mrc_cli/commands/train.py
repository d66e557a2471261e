import logging
from pathlib import Path
from typing import Annotated

import typer

from mrc_cli.commands.options import EncodingOption, FormatOption, LangOption, parse_assignments
from mrc_cli.commands.output import write_rows
from mrc_cli.errors import UsageError

log = logging.getLogger(__name__)


def run_command(
    run_directory: Annotated[
        Path | None, typer.Argument(metavar="RUN", help="With --resume, the run directory.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Reader to train (see `mrc list`). Default with --teacher: bert.",
        ),
    ] = None,
    data: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE", help="Training data: a data set name, file, directory, or -."
        ),
    ] = None,
    dev: Annotated[
        str | None,
        typer.Option(metavar="SOURCE", help="Evaluation data. Default: the dev split of --data."),
    ] = None,
    encoder: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Hugging Face encoder, reader or run to fine-tune."),
    ] = None,
    teacher: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL",
            help="Run or checkpoint to distil, which also labels unlabelled questions. Without "
            "--encoder, the student is initialised from the teacher's layers.",
        ),
    ] = None,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Word vectors for a word-level reader: a GloVe, fastText or word2vec text file, "
            "or `random`. Default: the encoder's embedding table.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIRECTORY", help="Output run directory. Default: runs/NAME-DATA."),
    ] = None,
    epochs: Annotated[
        float | None,
        typer.Option(metavar="N", help="Number of epochs. Default: 3; 8 for word-level readers."),
    ] = None,
    max_minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Time budget for the entire job, in minutes.")
    ] = None,
    train_size: Annotated[
        int | None, typer.Option(metavar="N", help="Train on a random sample of N questions.")
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Random seed. Default: 0.")] = None,
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="fast, full, paper, or a run directory whose settings to reuse. Default: selected "
            "by hardware and --max-minutes.",
        ),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Resume RUN, or the newest unfinished run.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Override a setting (see `mrc list NAME`)."
        ),
    ] = None,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write TensorBoard event files.")
    ] = False,
    lang: LangOption = None,
    encoding: EncodingOption = "utf-8",
    format: FormatOption = None,
) -> None:
    """Train a reader into a run directory, and print its dev scores.

    Example: mrc train --model at-crf --data cmrc2018 --max-minutes 30
    """
    from mrc_cli.inference.default_run import find_baseline_failure
    from mrc_cli.runtimes.hardware import is_main_process
    from mrc_cli.training import job

    if not is_main_process():  # its messages would duplicate the main process's
        logging.getLogger("mrc_cli").setLevel(logging.ERROR)

    flags = {
        "encoder": encoder,
        "teacher": teacher,
        "vectors": vectors,
        "epochs": epochs,
        "seed": seed,
        "train_size": train_size,
    }
    settings = {name: value for name, value in flags.items() if value is not None}
    settings = parse_assignments(assignments or []) | settings
    if resume:
        path = run_directory or out or job.find_unfinished_run(model, data)
        run = job.resume_run(
            path,
            model=model,
            data=data,
            dev=dev,
            recipe=recipe,
            max_minutes=max_minutes,
            lang=lang,
            tensorboard=tensorboard,
            settings=settings,
        )
    elif run_directory is not None:
        raise UsageError(f"unexpected argument '{run_directory}'. RUN requires --resume.")
    elif not (model or teacher) or data is None:
        raise UsageError(
            "missing option. Pass --model and --data, such as --model bert --data sample-en"
        )
    else:
        run = job.train(
            model or "bert",
            data,
            dev=dev,
            out=out,
            recipe=recipe,
            max_minutes=max_minutes,
            lang=lang,
            encoding=encoding,
            tensorboard=tensorboard,
            settings=settings,
        )
    if reason := find_baseline_failure(run):
        log.warning("`mrc predict` uses this run only with --model %s: %s", run.path, reason)
    write_rows([{"run": str(run.path), **row} for row in run.manifest.scores], format)
