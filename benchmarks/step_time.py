"""Median seconds per training step on the current device.

The readers alternate step by step, so that a change in machine load affects them equally.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

import torch
import transformers
from common import describe_machine, print_table

from mrc_cli import runs
from mrc_cli.datasets.labelled import LabelledData, find_main_languages, load_labelled_records
from mrc_cli.models import MODELS
from mrc_cli.training.components import initialise_components
from mrc_cli.training.encoders import fetch_encoder, get_default_encoder
from mrc_cli.training.plan import TrainingInputs, TrainingPlan, create_plan
from mrc_cli.training.process_group import ProcessGroup
from mrc_cli.training.question_dataset import QuestionDataset
from mrc_cli.training.recipes import resolve_settings
from mrc_cli.training.splits import split_data
from mrc_cli.training.time_budget import TimeBudget

_WARMUP_STEP_COUNT = 5
_PROFILED_STEP_COUNT = 3
_MAX_QUESTION_COUNT = 2500


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["bidaf", "bidaf-cnn"])
    parser.add_argument("--data", default="xquad-en:dev", help="a data source with gold answers")
    parser.add_argument("--encoder", help="a checkpoint directory or hub id")
    parser.add_argument(
        "--random-weights",
        action="store_true",
        help="initialise --encoder randomly; its directory needs only a config and a tokenizer",
    )
    parser.add_argument("--steps", type=int, default=60, help="timed steps per reader")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--profile", action="store_true", help="print the slowest operators")
    return parser.parse_args()


def create_random_encoder(source_directory: Path, output_directory: Path) -> Path:
    shutil.copytree(
        source_directory, output_directory, ignore=shutil.ignore_patterns("*.safetensors", "*.bin")
    )
    config = transformers.AutoConfig.from_pretrained(output_directory)
    transformers.AutoModelForQuestionAnswering.from_config(config).save_pretrained(output_directory)
    return output_directory


def create_benchmark_plan(
    model: str, data: LabelledData, encoder_directory: Path, overrides: dict[str, str]
) -> TrainingPlan:
    """Set up training as `mrc train --recipe full` does, without a run directory."""
    settings = resolve_settings(model, "", "full", overrides)
    splits, languages = split_data(data, settings), find_main_languages(data.train)
    manifest = runs.Manifest(
        task=MODELS[model].task.name, model=model, languages=languages, data="", settings={}
    )
    components = initialise_components(manifest, settings, encoder_directory, splits)
    dataset = QuestionDataset(splits.train, components)
    inputs = TrainingInputs(model, components, splits, dataset, ProcessGroup(), None)
    return create_plan(inputs, settings, TimeBudget(None))


def time_step(plan: TrainingPlan, step: int) -> float:
    start = perf_counter()
    plan.train_step.step(plan.sampler[step], step, rate=0.1)
    if plan.process_group.device.type != "cpu":
        torch.accelerator.synchronize()
    return perf_counter() - start


def print_profile(model: str, plan: TrainingPlan) -> None:
    with torch.profiler.profile() as profile:
        for step in range(_PROFILED_STEP_COUNT):
            time_step(plan, step)
    events = profile.key_averages()
    for device in ("cpu", "device") if plan.process_group.device.type == "cuda" else ("cpu",):
        print(f"{model}: {_PROFILED_STEP_COUNT} steps, by {device} time")
        print(events.table(sort_by=f"self_{device}_time_total", row_limit=20))


def main() -> None:
    arguments = parse_arguments()
    overrides = dict(assignment.split("=", 1) for assignment in arguments.set)
    records = load_labelled_records(
        arguments.data, "train", MODELS[arguments.models[0]].task, None, "utf-8"
    )
    data = LabelledData(records[:_MAX_QUESTION_COUNT], dev=records[:1])
    languages = find_main_languages(data.train)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if arguments.random_weights:
            output_directory = Path(temporary_directory, "encoder")
            encoder_directory = create_random_encoder(Path(arguments.encoder), output_directory)
        else:
            encoder = arguments.encoder or get_default_encoder(languages)
            encoder_directory = fetch_encoder(encoder, languages[0])
        plans = {
            model: create_benchmark_plan(model, data, encoder_directory, overrides)
            for model in arguments.models
        }

    durations: dict[str, list[float]] = {model: [] for model in plans}
    for step in range(_WARMUP_STEP_COUNT + arguments.steps):
        for model, plan in plans.items():
            durations[model].append(time_step(plan, step))
    medians = {model: median(values[_WARMUP_STEP_COUNT:]) for model, values in durations.items()}

    baseline = arguments.models[0]
    print(
        torch.cuda.get_device_name()
        if plans[baseline].process_group.device.type == "cuda"
        else describe_machine(),
        "\n",
    )
    print_table(
        [
            {
                "reader": model,
                "batch": plan.settings.batch_size,
                "tokens per step": round(plan.costs.tokens_per_step),
                "tokens_per_pass": plan.settings.tokens_per_pass,
                "precision": plan.settings.precision,
                "median seconds": f"{medians[model]:.4f}",
                f"ratio to {baseline}": f"{medians[model] / medians[baseline]:.2f}",
            }
            for model, plan in plans.items()
        ]
    )
    if arguments.profile:
        for model, plan in plans.items():
            print_profile(model, plan)


if __name__ == "__main__":
    main()
