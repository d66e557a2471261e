"""The training, held-out (checkpoint selection) and dev (reporting) splits of a run."""

import logging
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path
from random import Random

from mrc_cli import datasets
from mrc_cli.datasets.labelled import LabelledData, load_labelled_records
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.languages import fold_text, is_word, segment_words
from mrc_cli.languages.detection import detect_language
from mrc_cli.records import Record, get_texts, is_labelled
from mrc_cli.runs.passage_hashes import hash_passage
from mrc_cli.settings import Settings
from mrc_cli.tasks import Task

_MAX_HELD_OUT_QUESTIONS = 400  # more would cost training data for little gain in precision

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DataSplits:
    train: list[Record]
    held_out: list[Record]
    dev: list[Record]
    is_dev_from_train: bool


def load_data(
    source: str | Path,
    dev: str | Path | None,
    task: Task,
    lang: str | None,
    encoding: str,
    has_teacher: bool = False,
) -> LabelledData:
    """Load the training and dev records. Unlabelled ones are included only with a teacher."""
    if dev is None and "dev" in datasets.list_splits(source):
        dev = source
    train_records = load_labelled_records(source, "train", task, lang, encoding, has_teacher)
    dev_records = [] if dev is None else load_labelled_records(dev, "dev", task, lang, encoding)
    return LabelledData(train_records, dev_records)


def split_data(
    data: LabelledData, settings: Settings, inherited_hashes: Set[str] = frozenset()
) -> DataSplits:
    """Split by passage, so that no passage is used for both training and scoring.

    Args:
        data: The records. If `data.dev` is empty, a dev split is taken from `data.train`.
        settings: Provides `seed`, `held_out_share` and `train_size`.
        inherited_hashes: Passages that --encoder or --teacher was trained on. They are never
            split off as dev, and are held out only if there is no alternative.
    """
    passages: dict[str, list[Record]] = {}
    for record in data.train:
        passages.setdefault(hash_passage(record), []).append(record)
    min_passage_count = 2 if data.dev else 3
    if len(passages) < min_passage_count:
        raise MrcError(
            f"cannot hold out passages for scoring: --data has {len(passages)}, and training "
            f"needs at least {min_passage_count} different passages"
        )
    shuffled = list(passages.items())
    Random(settings.seed).shuffle(shuffled)
    remaining = dict(shuffled)
    target_size = min(settings.held_out_share * len(data.train), _MAX_HELD_OUT_QUESTIONS)

    def get_priority(key: str) -> tuple[bool, bool]:
        return key not in inherited_hashes, any(map(is_labelled, passages[key]))

    def extract_split(min_remaining: int) -> list[Record]:
        max_priority = max(map(get_priority, remaining))
        candidates = [key for key in remaining if get_priority(key) == max_priority]
        split: list[Record] = []
        for key in reversed(candidates):
            # A passage with most of the questions must stay in the training split.
            is_within_limit = len(split) + len(passages[key]) <= 2 * target_size
            if is_within_limit and len(split) < target_size and len(remaining) > min_remaining:
                split += remaining.pop(key)
        return split or remaining.pop(min(candidates, key=lambda key: len(passages[key])))

    if data.dev:
        held_out, dev = extract_split(min_remaining=1), data.dev
        dev_hashes = map(hash_passage, dev)
        if count := sum(key in passages or key in inherited_hashes for key in dev_hashes):
            origin = "of this or an earlier run" if inherited_hashes else "of this run"
            log.warning("%s dev questions are on training passages %s", f"{count:,}", origin)
    else:
        if passages.keys() <= inherited_hashes:
            raise UsageError(
                f"cannot create a dev split: all {len(passages):,} passages in --data were used to "
                "train --encoder or --teacher. Pass a separate data set with --dev."
            )
        held_out, dev = extract_split(min_remaining=2), extract_split(min_remaining=1)
        dev_key, held_out_key = hash_passage(dev[0]), hash_passage(held_out[0])
        if inherited_hashes and get_priority(dev_key) < get_priority(held_out_key):
            held_out, dev = dev, held_out
        log.info("no dev data: %s training questions are split off as dev", len(dev))
    if hash_passage(held_out[0]) in inherited_hashes:
        log.warning(
            "an earlier run trained on the held-out passages: `confidence` will be too high"
        )
    train = [record for records in remaining.values() for record in records]
    if settings.train_size and settings.train_size > len(train):
        raise MrcError(
            f"--train-size is {settings.train_size:,}, but only {len(train):,} questions remain "
            "after the held-out split. Pass a smaller value."
        )
    return DataSplits(train[: settings.train_size], held_out, dev, not data.dev)


def list_record_texts(record: Record) -> list[str]:
    """List a record's question, which may be empty, and its texts."""
    return [record.get("question") or "", *get_texts(record)]


def count_vocabulary(records: list[Record]) -> int:
    texts = {
        (text, detect_language(record)) for record in records for text in list_record_texts(record)
    }
    tokens = {
        fold_text(text[start:end])
        for text, lang in texts
        for start, end in segment_words(text, lang)
    }
    return sum(map(is_word, tokens))
