"""Score readers on DuReader 2.0 dev against a first-paragraph baseline."""

import argparse
import tempfile
from pathlib import Path

from common import format_interval, run_predict, write_records

import mrc_cli
from mrc_cli.records import Record, get_texts


def predict_first_paragraph(record: Record) -> Record:
    text = next(iter(get_texts(record)), "").partition("\n")[0]
    return record | {"prediction": {"text": text}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    records = list(mrc_cli.load("dureader2:dev"))
    rows = {"first paragraph of the first document": list(map(predict_first_paragraph, records))}
    with tempfile.TemporaryDirectory() as temporary_directory:
        questions = write_records(records, Path(temporary_directory, "questions.jsonl"))
        rows |= {name: run_predict(questions, model=name)[0] for name in parser.parse_args().models}
    print("| | questions | ROUGE-L | BLEU-4 |\n| --- | --- | --- | --- |")
    for name, predictions in rows.items():
        (scores,) = mrc_cli.evaluate(predictions, ci=True)
        cells = (format_interval(scores, score) for score in ("rouge_l", "bleu4"))
        print(f"| {name} | {scores['count']} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
