"""Rows of the speed table: `mrc predict` compared with the transformers pipeline."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from common import MODEL, PREDICT, Row, compute_f1, run_predict, sample_records, write_records
from peers import (
    WARM_UP,
    build_pipeline_command,
    query_records,
    start_co_process,
    time_first_answer,
)

import mrc_cli
from mrc_cli.records import Record

QUESTION_COUNT, ROUND_COUNT = 5000, 5
PEER_STRIDE = 10
LATENCY_QUESTION_COUNT, START_COUNT = 100, 5
MRC_COMMAND = [*PREDICT, "--model", MODEL]


def benchmark_prediction(temporary_directory: Path, _: Path) -> Iterator[Row]:
    tuning_ids = {record["id"] for record in mrc_cli.load("xquad-en")}
    records = sample_records(
        [record for record in mrc_cli.load("squad:dev") if record["id"] not in tuning_ids],
        QUESTION_COUNT,
    )
    yield from measure_throughput(records, temporary_directory)
    yield measure_first_answer(records[0])
    yield measure_latency(records[:: QUESTION_COUNT // LATENCY_QUESTION_COUNT])


def measure_throughput(records: list[Record], temporary_directory: Path) -> Iterator[Row]:
    """Measure throughput in interleaved rounds. Only the `mrc` times include start-up."""
    predictions, seconds = defaultdict(list), defaultdict(float)
    size = len(records) // ROUND_COUNT
    with start_co_process(build_pipeline_command()) as query_process:
        query_process(WARM_UP)
        for start in range(0, len(records), size):
            batch = records[start : start + size]
            questions = write_records(batch, temporary_directory / "questions.jsonl")
            results = {
                "int8": run_predict(questions),
                "peer": query_records(query_process, batch[::PEER_STRIDE]),
                "exact": run_predict(questions, "--exact"),
            }
            for name, (batch_predictions, elapsed) in results.items():
                predictions[name] += batch_predictions
                seconds[name] += elapsed
    speed = {name: len(predictions[name]) / seconds[name] for name in seconds}
    for name, label in [("int8", "paragraphs"), ("exact", "`--exact`")]:
        yield Row(
            label,
            f"{speed[name]:.1f} questions per second, F1 {compute_f1(predictions[name]):.2f}",
            f"the pipeline: {speed['peer']:.1f}",
            f"{speed[name] / speed['peer']:.1f} times as fast",
        )


def measure_first_answer(record: Record) -> Row:
    commands = [MRC_COMMAND, build_pipeline_command()]
    rounds = [
        [time_first_answer(command, record) for command in commands] for _ in range(START_COUNT)
    ]
    return _build_latency_row("one question, from process start", rounds)


def measure_latency(records: list[Record]) -> Row:
    with (
        start_co_process(MRC_COMMAND) as query_mrc,
        start_co_process(build_pipeline_command()) as query_pipeline,
    ):
        query_mrc(WARM_UP), query_pipeline(WARM_UP)
        # Alternate in batches of 10, because torch's threads keep spinning after each answer.
        rounds = []
        for start in range(0, len(records), 10):
            batch = records[start : start + 10]
            mrc_seconds = [query_mrc(record)[1] for record in batch]
            peer_seconds = [query_pipeline(record)[1] for record in batch]
            rounds += zip(mrc_seconds, peer_seconds, strict=True)
    return _build_latency_row("one question in an open co-process", rounds)


def _build_latency_row(label: str, rounds: list) -> Row:
    mrc_seconds, peer_seconds = map(median, zip(*rounds, strict=True))
    figures = f"{mrc_seconds * 1e3:,.0f} ms", f"the pipeline: {peer_seconds * 1e3:,.0f} ms"
    return Row(label, *figures, f"{peer_seconds / mrc_seconds:.1f} times as fast")
