"""Scoring during and after training, with the same reader and metrics as the commands."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from random import Random
from statistics import fmean

import torch
from msgspec import to_builtins
from tqdm import tqdm

from mrc_cli import runs
from mrc_cli.calibration.fitting import build_abstention, compute_headline_score, fit_engine
from mrc_cli.evaluation.scoring import evaluate
from mrc_cli.features.windows import Featuriser
from mrc_cli.inference.output import PredictOptions, ReaderOutput
from mrc_cli.inference.reader import Reader
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Network
from mrc_cli.records import Record
from mrc_cli.runtimes.engine import Engine
from mrc_cli.runtimes.score_cache import CachingRuntime
from mrc_cli.runtimes.torch_runtime import TorchRuntime
from mrc_cli.settings import Calibration
from mrc_cli.training.splits import DataSplits
from mrc_cli.training.time_budget import TimeBudget

_MIN_DEV_QUESTIONS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ValidationResult:
    """The scores at one step. The field names are stored in the metadata of the weights file."""

    threshold: float
    calibration: Calibration
    held_out: Record
    dev: Record
    headline: float  # the mean held-out score, which selects the checkpoint
    always_abstaining: float  # the same score for a baseline that never answers

    def to_metadata(self) -> Record:
        return dict(to_builtins(self))


def shuffle_indexes(count: int, seed: int) -> list[int]:
    return Random(seed).sample(range(count), count)


def validate_network(
    network: Network,
    featuriser: Featuriser,
    bf16: bool,
    held_out: list[Record],
    dev: list[Record],
) -> ValidationResult:
    """Fit the threshold and calibration on `held_out`, then score both splits."""
    runtime = TorchRuntime(network.eval(), bf16, allows_fp16=False)
    with _limit_threads(network), closing(runtime):
        engine = Engine("training", featuriser, CachingRuntime(runtime))
        engine, outputs = fit_engine(engine, held_out, _read_usable_records)
        dev_outputs = _read_usable_records(engine, dev, PredictOptions())
    predictions = [output.build_prediction() for output in outputs]
    return ValidationResult(
        engine.threshold,
        engine.calibration,
        _summarise_scores(predictions),
        _summarise_scores(map(ReaderOutput.build_prediction, dev_outputs)) if dev_outputs else {},
        headline=fmean(map(compute_headline_score, predictions)),
        always_abstaining=fmean(map(compute_headline_score, map(build_abstention, outputs))),
    )


def _read_usable_records(
    engine: Engine, records: list[Record], options: PredictOptions
) -> list[ReaderOutput]:
    outputs = Reader(engine).read_records(records, options)  # the caller closes the runtime
    return [output for output in outputs if isinstance(output, ReaderOutput)]


@contextmanager
def _limit_threads(network: Network) -> Iterator[None]:
    """Use one thread without an encoder: synchronisation dominates a small network's time."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(thread_count if network.find_module(PretrainedEncoder) else 1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


def _summarise_scores(predictions: Iterable[Record]) -> Record:
    """Merge the rows of all metrics into one, with each score weighted by question count."""
    rows = evaluate(predictions)
    summary: Record = {"count": sum(row["count"] for row in rows)}
    for name in ("em", "f1", "rouge_l", "bleu4"):
        if matching_rows := [row for row in rows if name in row]:
            total = sum(row[name] * row["count"] for row in matching_rows)
            summary[name] = round(total / sum(row["count"] for row in matching_rows), 4)
    return summary | next(({"labels": row["labels"]} for row in rows if "labels" in row), {})


def score_dev(run: runs.Run, splits: DataSplits, budget: TimeBudget) -> list[Record]:
    """Score as `predict --exact | eval` does, in a seeded order, until `budget` is exhausted."""
    dev = splits.dev
    indexes = shuffle_indexes(len(dev), run.manifest.settings["seed"])
    predictions: dict[int, Record] = {}
    with (
        Reader.load(run.path, exact=True) as reader,
        closing(reader.predict(dev[index] for index in indexes)) as stream,
    ):
        progress_bar = tqdm(indexes, "dev", leave=False, disable=None)
        for index, record in zip(progress_bar, stream, strict=False):
            predictions[index] = record
            if budget.remaining <= 0 and len(predictions) >= _MIN_DEV_QUESTIONS:
                break
    records = [predictions[index] for index in sorted(predictions)]
    run.write_jsonl(runs.DEV_PREDICTIONS_FILE, records)
    rows = evaluate(records)
    if len(records) == len(dev):
        return rows
    source = run.manifest.dev or run.manifest.data
    if splits.is_dev_from_train:
        run.write_jsonl(runs.DEV_SPLIT_FILE, dev)
        source = str(run.path / runs.DEV_SPLIT_FILE)
    log.info(
        "--max-minutes reached: the dev scores are on a seeded sample of %s of %s questions. "
        "To score all of them: mrc eval --model %s --data %s",
        *(f"{len(records):,}", f"{len(dev):,}", run.path, source),
    )
    return [row | {"sample_of": len(dev)} for row in rows]
