#!/usr/bin/env python3
"""Label the cause of each incorrect prediction interactively.

    mrc analyze predictions.jsonl --errors > errors.jsonl
    python examples/label-causes.py errors.jsonl labelled.jsonl
    mrc analyze labelled.jsonl --by cause

The causes are from section 6.8 of the ViNewsQA paper. Each label is saved immediately, and
records that are already labelled are skipped.
"""

import argparse
import json
from pathlib import Path

CAUSES = {"a": "ambiguous answer", "b": "boundary", "i": "inference", "w": "world knowledge"}
PROMPT = ", ".join(f"[{key}]{cause[1:]}" for key, cause in CAUSES.items()) + ", [s]kip, [q]uit: "


def read_records(path):
    with path.open("rb") as file:
        return [json.loads(line) for line in file if line.strip()]


def get_record_key(record):
    return record.get("id"), record.get("question")


def print_record(record):
    print()
    for label, value in {
        "context": record.get("context", record.get("documents")),
        "question": record.get("question"),
        "gold": [answer["text"] for answer in record.get("answers") or []],
        "predicted": record.get("prediction"),
    }.items():
        text = value.get("text", value) if isinstance(value, dict) else value
        print(f"{label:>9}: {text!r}")  # repr escapes terminal control characters


def read_choice():
    while True:
        try:
            choice = input(PROMPT).strip().lower()
        except (EOFError, KeyboardInterrupt):
            return "q"
        if choice in (*CAUSES, "s", "q"):
            return choice


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("errors", type=Path)
    parser.add_argument("labelled", type=Path)
    arguments = parser.parse_args()
    labelled_records = read_records(arguments.labelled) if arguments.labelled.exists() else []
    labelled_keys = set(map(get_record_key, labelled_records))
    for record in read_records(arguments.errors):
        if get_record_key(record) in labelled_keys:
            continue
        print_record(record)
        choice = read_choice()
        if choice == "q":
            break
        if choice in CAUSES:
            line = json.dumps({**record, "cause": CAUSES[choice]}, ensure_ascii=False)
            with arguments.labelled.open("a", encoding="utf-8") as output_file:
                print(line, file=output_file)


if __name__ == "__main__":
    main()
