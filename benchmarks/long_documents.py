"""Compare ranked reading with `--read-all` and with the transformers pipeline.

Early stopping was tuned on the odd-numbered articles of SQuAD dev. This uses the even-numbered.
"""

import argparse
import os
import subprocess
import tempfile
import time
from itertools import groupby
from pathlib import Path
from statistics import fmean

from common import (
    MODEL,
    PREDICT,
    compute_f1,
    describe_machine,
    load_test_articles,
    run_predict,
    sample_records,
    write_records,
)
from peers import run_pipeline

import mrc_cli
from mrc_cli.records import MAX_CONTEXT_CHARACTERS, Record


def list_paragraphs(records: list[Record]) -> list[str]:
    return list(dict.fromkeys(record["context"] for record in records))


def replace_context(records: list[Record], context: str) -> list[Record]:
    return [record | {"context": context} for record in records]


def print_row(name: str, records: list[Record], seconds: float) -> float:
    read_fraction = fmean(record["prediction"].get("read", 1) for record in records)
    speed = len(records) / seconds
    f1_score = compute_f1(records)
    print(
        f"| {name} | {len(records)} | {speed:.2f} | {read_fraction:.1%} | {f1_score:.2f} |",
        flush=True,
    )
    return speed


def compare_with_read_all(records: list[Record], model: str, temporary_directory: Path) -> float:
    questions = write_records(records, temporary_directory / "questions.jsonl")
    ranked_speed = print_row(model, *run_predict(questions, "--always-answer", model=model))
    read_all_speed = print_row(
        "--read-all", *run_predict(questions, "--always-answer", "--read-all", model=model)
    )
    print(f"{ranked_speed / read_all_speed:.1f} times as fast as --read-all")
    return ranked_speed


def benchmark_articles(model: str, temporary_directory: Path) -> None:
    """Use each complete article as the context."""
    long_records = [
        record
        for article in load_test_articles("squad:dev")
        for record in replace_context(article, "\n\n".join(list_paragraphs(article)))
    ]
    records = sample_records(long_records, 500)
    speed = compare_with_read_all(records, model, temporary_directory)
    if model == MODEL:
        pipeline_speed = print_row("pipeline", *run_pipeline(records[20::40]))
        print(f"{speed / pipeline_speed:.0f} times as fast as the pipeline")


def benchmark_chinese(model: str, temporary_directory: Path) -> None:
    """Use CMRC 2018 dev, with 20 passages per context. Pass a Chinese run as --model."""
    passages = [
        list(group)
        for _, group in groupby(mrc_cli.load("cmrc2018:dev"), lambda record: record["context"])
    ]
    records: list[Record] = []
    for start in range(0, len(passages) - 19, 20):
        joined = [record for passage in passages[start : start + 20] for record in passage]
        records += replace_context(joined, "\n".join(list_paragraphs(joined)))
    compare_with_read_all(sample_records(records, 200), model, temporary_directory)


def benchmark_collection(model: str, temporary_directory: Path) -> None:
    """Use SQuAD dev's paragraphs as --docs, then a collection 10 times as large, from train."""
    records = sample_records(
        [record for article in load_test_articles("squad:dev") for record in article], 500
    )
    questions = write_records(records, temporary_directory / "questions.jsonl")
    dev_paragraphs = list(
        {record["context"]: record["title"] for record in mrc_cli.load("squad:dev")}.items()
    )
    train = Path(os.environ["MRC_DATA_DIR"], "squad", "train-part.json")
    train_paragraphs = list(
        {record["context"]: record["title"] for record in mrc_cli.load(train)}.items()
    )
    mrc_cli.Collection.open(
        write_records([{"text": "Warm up the imports."}], temporary_directory / "one")
    )
    for count in (len(dev_paragraphs), 10 * len(dev_paragraphs)):
        pairs = (dev_paragraphs + train_paragraphs * 10)[:count]
        docs = write_records(
            ({"title": title, "text": text} for text, title in pairs),
            temporary_directory / f"{count}.jsonl",
        )
        start = time.perf_counter()
        mrc_cli.Collection.open(docs)
        name = f"{count:,} paragraphs, indexed in {time.perf_counter() - start:.2f} s"
        print_row(name, *run_predict(questions, "--docs", str(docs), model=model))


def benchmark_memory(model: str, temporary_directory: Path) -> None:
    """Measure peak memory on a context of the maximum length. Requires Linux."""
    train = Path(os.environ["MRC_DATA_DIR"], "squad", "train-part.json")
    records = [*mrc_cli.load("squad:dev"), *mrc_cli.load(train)]
    context = "\n\n".join(list_paragraphs(records))[:MAX_CONTEXT_CHARACTERS]
    questions = write_records(
        replace_context(records[:1], context), temporary_directory / "questions.jsonl"
    )
    del records
    for flags in ([], ["--read-all"]):
        start = time.perf_counter()
        command = [*PREDICT, "--model", model, *flags, questions]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6
        print(f"{len(context):,} characters", *flags, f"{seconds:.1f} s, {megabytes:.0f} MB")


def main() -> None:
    benchmarks = {
        "articles": benchmark_articles,
        "chinese": benchmark_chinese,
        "collection": benchmark_collection,
        "memory": benchmark_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--model", default=MODEL)
    options = parser.parse_args()
    print(f"{describe_machine()}\n\n| | questions | per second | read | F1 |\n{'| --- ' * 5}|")
    with tempfile.TemporaryDirectory() as temporary_directory:
        benchmarks[options.benchmark](options.model, Path(temporary_directory))


if __name__ == "__main__":
    main()
