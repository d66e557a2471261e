"""Accuracy of the question, answer and reasoning type rules, and their agreement across languages.

    MRC_DATA_DIR=... python benchmarks/type_rules.py

The rules were developed on CMRC 2018 train, SQuAD train, MLQA's Vietnamese dev set, and every
other article of XQuAD. The samples come from none of those. Their labels are model-labelled, by
the ViNewsQA paper's definitions and without sight of the rules' output. Rules that are changed
with a sample in view need a new sample: change SEED and label again.
"""

import csv
import random
from collections import Counter
from pathlib import Path
from statistics import fmean

from mrc_cli.analysis.types import TYPE_LABELS, get_type_label
from mrc_cli.commands.output import write_rows
from mrc_cli.datasets import load

SEED = 2027
SAMPLE_SIZE = 100
MODEL_LABELS = Path(__file__).with_name("type_rules_model_labelled.csv")


def measure_accuracy(lang, records):
    with MODEL_LABELS.open(encoding="utf-8", newline="") as file:
        labels = {row["id"]: row for row in csv.DictReader(file) if row["lang"] == lang}
    sample = random.Random(SEED).sample(records, SAMPLE_SIZE)
    if {record["id"] for record in sample} != set(labels):
        raise SystemExit(f"the {lang} sample is not the one that {MODEL_LABELS.name} labels")
    for label_type in TYPE_LABELS:
        accuracy = fmean(
            get_type_label(record, label_type)[0] == labels[record["id"]][label_type]
            for record in sample
        )
        majority_count = max(Counter(row[label_type] for row in labels.values()).values())
        yield {
            "measure": "accuracy, model-labelled",
            "lang": lang,
            "type": label_type,
            "count": len(sample),
            "percent": round(100 * accuracy, 1),
            "majority_baseline": round(100 * majority_count / len(sample), 1),
        }


def measure_agreement(lang, english, translated, subset):
    translation = {record["id"]: record for record in translated}
    agreement = fmean(
        get_type_label(record, "question") == get_type_label(translation[record["id"]], "question")
        for record in english
    )
    return {
        "measure": "agreement with English on XQuAD",
        "lang": lang,
        "subset": subset,
        "count": len(english),
        "percent": round(100 * agreement, 1),
    }


def main():
    xquad = {lang: list(load(f"xquad-{lang}")) for lang in ("en", "zh", "vi")}
    development_titles = set(list(dict.fromkeys(record["title"] for record in xquad["en"]))[::2])

    def filter_held_out(records):
        return [record for record in records if record["title"] not in development_titles]

    rows = [
        *measure_accuracy("en", filter_held_out(load("squad:dev"))),
        *measure_accuracy("zh", list(load("cmrc2018:dev"))),
        *measure_accuracy("vi", filter_held_out(xquad["vi"])),
    ]
    for subset, english in [("held-out half", filter_held_out(xquad["en"])), ("all", xquad["en"])]:
        rows += [measure_agreement(lang, english, xquad[lang], subset) for lang in ("zh", "vi")]
    write_rows(rows, group_by="measure")


if __name__ == "__main__":
    main()
