"""Teacher resolution, and pseudo-labels for held-out and dev records without gold answers."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

from mrc_cli.errors import MrcError, UsageError
from mrc_cli.inference.reader import Reader
from mrc_cli.records import ANSWERS_BY_FIELD, Record, get_error, is_labelled
from mrc_cli.runs.passage_hashes import load_passage_hashes
from mrc_cli.runtimes.model_loaders import (
    LanguageModelLoader,
    ModelLoader,
    RuleLoader,
    RunLoader,
    resolve_model,
)
from mrc_cli.tasks import TASKS
from mrc_cli.training.splits import DataSplits

log = logging.getLogger(__name__)


def resolve_teacher(name: str) -> ModelLoader:
    loader = resolve_model(name)
    if isinstance(loader, RuleLoader | LanguageModelLoader):
        raise UsageError(
            f"--teacher {name} is a rule or an untrained reader. "
            "Pass a run directory or a checkpoint."
        )
    if isinstance(loader, RunLoader) and not TASKS[task := loader.run.manifest.task].has_question:
        raise UsageError(f"--teacher {name} is a {task} run. Pass a question-answering model.")
    return loader


def add_teacher_labels(splits: DataSplits, teacher: str | None, lang: str | None) -> DataSplits:
    """Return `splits` with fully labelled held-out and dev records."""
    if not teacher:
        return splits
    if splits.is_dev_from_train and not load_passage_hashes(teacher):
        log.info("if %s was trained on this data, pass a separate data set with --dev", teacher)
    with ExitStack() as stack:
        # Loaded lazily, because labelled data needs no reader.
        get_reader = cache(lambda: stack.enter_context(Reader.load(teacher, lang=lang)))
        held_out = _label_records(splits.held_out, teacher, get_reader)
        dev = _label_records(splits.dev, teacher, get_reader)
    return replace(splits, held_out=held_out, dev=dev)


def _label_records(
    records: list[Record], teacher: str, get_reader: Callable[[], Reader]
) -> list[Record]:
    """Return the gold-labelled records or, if they are a minority, all with teacher labels."""
    gold_records = list(filter(is_labelled, records))
    if 2 * len(gold_records) >= len(records):
        return gold_records
    log.info("labelling %s held-out or dev questions with %s", len(records), teacher)
    labelled_records, errors = [], []
    for record in get_reader().predict(records):
        if error := get_error(record):
            errors.append(f"question {record.get('id')}: {error}")
            continue
        prediction = record.pop("prediction")
        answer = {
            key: prediction[key] for key in ("text", "start", "document") if key in prediction
        }
        answers = [] if prediction["text"] is None else [answer]
        labelled_records.append(record | {"answers": answers, ANSWERS_BY_FIELD: teacher})
    if not labelled_records:
        raise MrcError(f"--teacher {teacher} cannot answer {errors[0]}")
    if errors:
        log.warning("%s questions skipped, such as %s", len(errors), errors[0])
    return labelled_records
