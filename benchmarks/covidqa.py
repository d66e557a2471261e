"""Score `mrc predict --docs` on COVID-QA, with all articles as one directory of text files.

    python benchmarks/covidqa.py [--split test|tuning] [--count N]

The questions are shuffled with a fixed seed. The first 100 were used for tuning; the test split
is the next 150.
"""

import argparse
import os
import resource
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from common import compute_f1, print_table, run_predict, write_records

import mrc_cli
from mrc_cli.records import Record

SPLITS = {"tuning": slice(0, 100), "test": slice(100, 250)}


def write_articles(directory: Path, split: str) -> list[Record]:
    """Write each article to `directory`, and return the split's records with their `article`."""
    records = list(mrc_cli.load(str(Path(os.environ["MRC_DATA_DIR"], "covidqa", "part.json"))))
    contexts = dict.fromkeys(record["context"] for record in records)
    paths = {context: directory / f"{index:03}.txt" for index, context in enumerate(contexts)}
    directory.mkdir(exist_ok=True)
    for context, path in paths.items():
        path.write_text(context, newline="")
    Random(0).shuffle(records)
    return [
        record | {"article": str(paths[record["context"]])} for record in records[SPLITS[split]]
    ]


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, default="test")
    parser.add_argument("--count", type=int, help="use only the first COUNT questions")
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        articles = Path(directory, "articles")
        records = write_articles(articles, arguments.split)[: arguments.count]
        questions = write_records(records, Path(directory, "questions.jsonl"))
        outputs, seconds = run_predict(questions, "--docs", str(articles))
    documents = [output["prediction"]["document"] for output in outputs]
    row = {
        "questions": len(outputs),
        "F1": f"{compute_f1(outputs):.1f}",
        "right article": sum(
            map(lambda record, path: record["article"] == path, records, documents)
        ),
        "abstentions": documents.count(None),
        "seconds": f"{seconds:.0f}",
        "CPU seconds": f"{get_child_cpu_seconds():.0f}",
    }
    print_table([row])


if __name__ == "__main__":
    main()
