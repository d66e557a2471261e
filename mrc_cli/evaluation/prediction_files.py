"""Loading of the PREDICTIONS argument of `mrc eval` and `mrc analyze`."""

import logging
import os
import stat
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from mrc_cli import datasets
from mrc_cli.datasets.submission import parse_answers_by_id
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.evaluation.contamination import attribute_to_run
from mrc_cli.evaluation.joining import (
    PredictionIndex,
    RecordIndex,
    SubmissionIndex,
    join_predictions,
)
from mrc_cli.metrics.base import drop_invalid_answers
from mrc_cli.records import Record, get_error

STDIN = "-"
_STDIN_CONFLICT_MESSAGE = "the predictions and --data cannot both come from stdin"

log = logging.getLogger(__name__)


def _is_stdin_interactive(include_null_device: bool) -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return True
    try:
        return include_null_device and stat.S_ISCHR(os.fstat(sys.stdin.fileno()).st_mode)
    except OSError:
        return False


def get_default_source(*, include_null_device: bool = False) -> str:
    """Return stdin or, if it is a terminal, the newest run's directory.

    With `include_null_device`, any character device, such as /dev/null, counts as a terminal.
    """
    if not _is_stdin_interactive(include_null_device):
        return STDIN
    from mrc_cli.runs import find_newest_run

    run = find_newest_run()
    if run is None:
        raise UsageError(
            "nothing to score: there is no input and no finished run under ./runs. "
            "Pass a predictions file, or pipe one to stdin."
        )
    log.info("using the dev predictions of the newest run, %s", run.format_summary())
    return str(run.path)


def get_source_name(source: str | Path) -> str:
    return "stdin" if str(source) == STDIN else str(source)


def _resolve_prediction_file(source: str | Path) -> str | Path:
    """Return the dev predictions file if `source` is a run directory, else `source`."""
    if str(source) == STDIN or not Path(source).is_dir():
        return source
    from mrc_cli.runs import Run, is_run

    if not is_run(Path(source)):
        return source
    run = Run.open(Path(source))
    predictions = run.dev_predictions_path
    if run.manifest.calibrated_on:
        log.warning("%s: its threshold and confidence were fitted on these same questions", source)
    if not predictions.is_file():
        raise UsageError(
            f"{source} has no dev predictions: it is unfinished. "
            f"To score it, run: mrc eval --model {source} --data GOLD"
        )
    return predictions


def _load_records(source: str | Path, lang: str | None, encoding: str) -> Iterator[Record]:
    return map(drop_invalid_answers, datasets.load(source, lang=lang, encoding=encoding))


def index_predictions(source: str | Path, *, encoding: str = "utf-8") -> PredictionIndex:
    """Index by id the predictions in a file of records or an official `{id: answer}` file."""
    name, source = get_source_name(source), _resolve_prediction_file(source)
    answers = datasets.read_submission(source, encoding)
    if answers is None:
        records = _load_records(source, None, encoding)
        first_record = next(records, None)
        if first_record is None:
            raise MrcError(f"{name} has no predictions")
        # A pipe cannot be reread, and `load` parses an official file as one error record.
        if get_error(first_record):
            answers = parse_answers_by_id(
                {k: v for k, v in first_record.items() if k != "prediction"}
            )
        if answers is None:
            return RecordIndex(attribute_to_run(chain([first_record], records), name), name)
    log.info("read %s: %s answers", name, f"{len(answers):,}")
    return SubmissionIndex(answers, name)


def load_predictions(
    source: str | Path,
    *,
    data: str | Path | None = None,
    lang: str | None = None,
    encoding: str = "utf-8",
) -> Iterator[Record]:
    """Load records with their `prediction` from a file, a run directory or `-` (stdin).

    With `data`, that source's records are joined to the predictions by id, and `source` may also
    be an official `{id: answer}` file. An unmatched record has no `prediction` field.
    """
    if data is None:
        return attribute_to_run(
            _load_records(_resolve_prediction_file(source), lang, encoding), str(source)
        )
    if str(source) == str(data) == STDIN:
        raise UsageError(_STDIN_CONFLICT_MESSAGE)
    gold = _load_records(data, lang, encoding)
    return join_predictions(
        index_predictions(source, encoding=encoding), gold, get_source_name(data)
    )


def load_prediction_sets(
    sources: Sequence[str], *, data: str | None, lang: str | None, encoding: str
) -> dict[str, Iterator[Record]]:
    """Call `load_predictions` for each source. `data` is read once, so it may be a pipe."""
    if data is None or len(sources) == 1:
        return {
            get_source_name(source): load_predictions(
                source, data=data, lang=lang, encoding=encoding
            )
            for source in sources
        }
    if data == STDIN and STDIN in sources:
        raise UsageError(_STDIN_CONFLICT_MESSAGE)
    indexes = [index_predictions(source, encoding=encoding) for source in sources]
    gold = list(_load_records(data, lang, encoding))
    return {index.name: join_predictions(index, gold, get_source_name(data)) for index in indexes}
