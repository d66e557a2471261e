"""Measure PDF parsing on the CUAD contracts that exist both as PDF and as text.

    python benchmarks/pdf_documents.py speed    pages per second, on one and on two cores
    python benchmarks/pdf_documents.py law      agreement of the governing law between the formats

`$MRC_DATA_DIR/cuad` must contain `pdf/NAME.pdf` and `text/NAME.txt`.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import orjson
from common import MODEL, PREDICT, describe_machine, print_table

from mrc_cli.documents.pdf import parse_pdf

QUESTION = "Which state's or country's law governs the agreement?"
IGNORED_WORDS = {"the", "of", "state", "commonwealth", "law", "laws"}


def count_parsed_pages(path: Path) -> int:
    return len(parse_pdf(path, "utf-8").page_starts)


def measure_speed(paths: list[Path]) -> None:
    rows = []
    for process_count in (1, 2):
        start = time.perf_counter()
        with ProcessPoolExecutor(process_count) as executor:
            page_count = sum(executor.map(count_parsed_pages, paths))
        rate = round(page_count / (time.perf_counter() - start))
        rows.append({"processes": process_count, "pages": page_count, "pages per second": rate})
    print(describe_machine(), end="\n\n")
    print_table(rows)


def predict_laws(directory: Path) -> dict[str, str]:
    command = [*PREDICT, "--model", MODEL, "--docs", directory, "--each", "--question", QUESTION]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    answers = [orjson.loads(line)["prediction"] for line in output.splitlines()]
    return {Path(answer["document"]).stem: answer["text"] or "" for answer in answers}


def is_same_law(first: str, second: str) -> bool:
    """Return whether both are empty, or the Jaccard index of their words is at least 0.5."""
    words, other_words = (
        set(re.findall(r"\w+", text.lower())) - IGNORED_WORDS for text in (first, second)
    )
    return 2 * len(words & other_words) >= len(words | other_words)


def compare_laws(paths: list[Path], text_directory: Path) -> None:
    with tempfile.TemporaryDirectory() as directory:
        for path in paths:
            shutil.copy(text_directory / f"{path.stem}.txt", directory)
        text_laws = predict_laws(Path(directory))
    pdf_laws = predict_laws(paths[0].parent)
    rows = [
        {"contract": name, "text": repr(law), "PDF": repr(pdf_laws[name])}
        | {"same": is_same_law(law, pdf_laws[name])}
        for name, law in sorted(text_laws.items())
    ]
    print_table(rows)
    print(f"same governing law: {sum(row['same'] for row in rows)} of {len(rows)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measurement", choices=["speed", "law"])
    measurement = parser.parse_args().measurement
    directory = Path(os.environ["MRC_DATA_DIR"], "cuad")
    paths = sorted(directory.glob("pdf/*.pdf"))
    if measurement == "speed":
        measure_speed(paths)
    else:
        compare_laws(paths, directory / "text")


if __name__ == "__main__":
    main()
