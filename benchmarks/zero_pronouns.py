"""Train and score the tables of docs/zero-pronouns.md. Finished runs are skipped."""

import argparse
import subprocess
from pathlib import Path
from statistics import fmean

from common import MRC, describe_machine, ensure_trained_run, format_interval, print_table

import mrc_cli
from mrc_cli import runs
from mrc_cli.datasets.pseudo_labels import detect_gap_records
from mrc_cli.metrics.zp import is_hit
from mrc_cli.records import Record
from mrc_cli.tasks.zero_pronoun import MAX_CANDIDATES

CHINESE_ENCODER = "google-bert/bert-base-chinese"
DEV_DATA = Path(__file__).with_name("zero_pronouns_dev_model_labelled.jsonl")
TEST_DATA = Path(__file__).with_name("zero_pronouns_test_model_labelled.jsonl")
_READERS = ["zp-nearest", "zp-first", "zp-mlm", "zp-memnet"]
_MEMNET = {"encoder": CHINESE_ENCODER, "language_model": "off"}
_SCORED_MEMNET = {
    **{"encoder": CHINESE_ENCODER, "train_size": 250},
    **{"held_out_sample": 25, "threshold_sample": 25, "dev_sample": 10},
}
_SMALL_BUDGET = {"steps": 250, "score_every": 250, "dev_sample": 10}
_VARIANTS = [
    *({"hops": hops} for hops in range(1, 7)),
    *(
        {"hops": 1} | ablation
        for ablation in ({"gap_context": False}, {"candidates": "mean"}, {"candidates": "head"})
    ),
]


def prepare_pseudo_labels(split: str, directory: Path, *sample_flags: str) -> Path:
    if not (path := directory / f"{split}{''.join(sample_flags)}.jsonl").exists():
        flags = ["--task", "zero-pronoun", "--out", path, *sample_flags]
        subprocess.run([*MRC, "prepare", f"cmrc2018:{split}", *flags], check=True)
    return path


def evaluate_model(model: str | Path, source: Path) -> Record:
    return mrc_cli.evaluate(mrc_cli.Reader.load(model).predict(mrc_cli.load(source)), ci=True)[0]


def compute_oracle_recall(source: Path) -> str:
    """Return the percentage of gaps that have a correct candidate."""
    records = mrc_cli.Reader.load("zp-first").predict(mrc_cli.load(source), top_k=MAX_CANDIDATES)
    reachable = [
        record["prediction"]["text"] is not None
        and any(
            is_hit(record, candidate["text"], candidate["start"])
            for candidate in (record["prediction"], *record["prediction"]["alternatives"])
        )
        for record in records
    ]
    return f"{100 * fmean(reachable):.1f}"


def format_scores(scores: Record) -> Record:
    cells = {name: f"{scores[name]:.1f}" for name in ("precision", "recall")}
    return cells | {f"F on {scores['count']:,}": format_interval(scores, "f1")}


def build_reader_table(directory: Path, models: list[str]) -> list[Record]:
    rows = []
    for name in models:
        model: str | Path = name
        if name == "zp-memnet":
            train = prepare_pseudo_labels("train", directory, "--limit=500")
            if not runs.is_run(model := directory / name):
                mrc_cli.train(name, train, out=model, recipe="fast", settings=_SCORED_MEMNET)
        scores = evaluate_model(model, TEST_DATA)
        rows.append({"reader": f"`{name}`", "F on test": format_interval(scores, "f1")})
    return [*rows, {"reader": "the best candidate", "F on test": compute_oracle_recall(TEST_DATA)}]


def build_detection_table() -> list[Record]:
    """Compare the detected gaps of the dev sentences with the marked ones."""
    detected_count = hit_count = 0
    for record in (records := list(mrc_cli.load(DEV_DATA))):
        gaps = [detected["gap"] for detected in detect_gap_records(record["context"], "")]
        detected_count += len(gaps)
        hit_count += record["gap"] in gaps
    totals = {"precision": detected_count, "recall": len(records)}
    return [{name: f"{100 * hit_count / total:.1f}" for name, total in totals.items()}]


def build_variant_table(directory: Path) -> list[Record]:
    train, dev = (prepare_pseudo_labels(split, directory) for split in ("train", "dev"))
    rows = []
    for variant in _VARIANTS:
        name = " ".join(f"{setting}={value}".lower() for setting, value in variant.items())
        settings = _MEMNET | _SMALL_BUDGET | variant
        run = ensure_trained_run(
            directory / name.replace(" ", ","), "zp-memnet", train, dev, settings
        )
        rows.append({"settings": f"`{name}`", **format_scores(evaluate_model(run, dev))})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["readers", "detection", "variants"])
    parser.add_argument("--models", nargs="+", choices=_READERS, default=_READERS)
    parser.add_argument("--out", type=Path, default=runs.RUNS_DIRECTORY / "zero-pronouns")
    arguments = parser.parse_args()
    tables = {
        "readers": lambda: build_reader_table(arguments.out, arguments.models),
        "detection": build_detection_table,
        "variants": lambda: build_variant_table(arguments.out),
    }
    print(describe_machine(), "\n")
    for name, build_table in tables.items():
        if arguments.only in (None, name):
            print_table(build_table())


if __name__ == "__main__":
    main()
