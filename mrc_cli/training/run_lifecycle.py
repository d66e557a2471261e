"""Starting, resuming and finalising a run: the part of a training job that imports torch."""

import logging
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from msgspec import convert
from msgspec.structs import replace

from mrc_cli import runs
from mrc_cli.datasets.labelled import find_main_languages
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.files import sync_files, translate_write_errors
from mrc_cli.models import hub, loading
from mrc_cli.models.loading import ModelComponents
from mrc_cli.models.migration import migrate_settings
from mrc_cli.models.settings import VectorSettings
from mrc_cli.models.weights import load_weights, read_metadata, verify_checksum
from mrc_cli.records import Record
from mrc_cli.runs.passage_hashes import load_inherited_hashes, save_passage_hashes
from mrc_cli.runtimes.hardware import is_main_process
from mrc_cli.settings import Calibration, Settings, build_settings, get_teacher
from mrc_cli.tasks import TASKS
from mrc_cli.training import checkpoints
from mrc_cli.training.components import initialise_components
from mrc_cli.training.distillation import Teacher
from mrc_cli.training.plan import TrainingInputs, TrainingPlan, create_plan
from mrc_cli.training.process_group import ProcessGroup
from mrc_cli.training.recipes import get_settings_class, is_paper_recipe
from mrc_cli.training.splits import DataSplits
from mrc_cli.training.state import TrainingState
from mrc_cli.training.teacher_labels import resolve_teacher
from mrc_cli.training.time_budget import TimeBudget
from mrc_cli.training.trainer import Trainer, run_worker
from mrc_cli.training.validation import validate_network

log = logging.getLogger(__name__)


def start_training(
    manifest: runs.Manifest,
    recipes: dict[str, Settings],
    encoder_directory: Path | None,
    splits: DataSplits,
    budget: TimeBudget,
    create_directory: Callable[[], Path],
) -> runs.Run:
    """Train with the first of `recipes` that fits `budget`, or with the last if none does."""
    settings = next(iter(recipes.values()))
    components = initialise_components(manifest, settings, encoder_directory, splits)
    inputs = _build_inputs(manifest, settings, components, splits)
    manifest.multilingual = (
        list(components.layers) == ["encoder"] and components.layers["encoder"].is_multilingual
    )
    unsupported_languages = set(find_main_languages(splits.dev)).difference(manifest.languages)
    if unsupported_languages and not manifest.multilingual:
        raise UsageError(
            f"dev has questions in {', '.join(sorted(unsupported_languages))}, but the training "
            f"data is in {', '.join(manifest.languages)} and --model {manifest.model} is not "
            "multilingual with this encoder. If both are one language, pass it as --lang."
        )
    if not is_main_process():
        settings = build_settings(type(settings), inputs.process_group.broadcast_object())
        run_worker(create_plan(inputs, settings, budget))
    for name, settings in recipes.items():
        manifest.recipe = name
        if name == "fast":
            settings = inputs.dataset.adapt_fast_recipe(settings, manifest.overrides)
        if isinstance(settings, VectorSettings):
            settings = replace(settings, vector_width=components.layers["vectors"].width)
        plan = create_plan(inputs, settings, budget)
        if plan.estimate_remaining_seconds() <= budget.remaining:
            break
    if is_paper_recipe(manifest.model, manifest.recipe):
        plan.schedule.fix_total_steps()
    plan.update_schedule()
    manifest.settings = inputs.process_group.broadcast_object(plan.state.sync_settings())

    run = runs.Run(create_directory(), manifest)
    run.save_manifest()  # first, because only a directory with a manifest can be resumed
    _save_initial_files(run, inputs, plan.settings)
    _train_and_finalise(run, plan)
    return run


def resume_training(
    run: runs.Run, splits: DataSplits, budget: TimeBudget, is_new_budget: bool
) -> None:
    """Continue from the run's checkpoint, or from step 0 if it has none."""
    manifest, checkpoint_path = run.manifest, run.path / runs.CHECKPOINT_FILE
    for path in (checkpoint_path, run.path / runs.WEIGHTS_FILE):
        verify_checksum(path)
    metadata = read_metadata(checkpoint_path)
    state = TrainingState(**metadata) if metadata else TrainingState(settings=manifest.settings)
    settings_class = get_settings_class(manifest.model)
    settings = build_settings(settings_class, migrate_settings(settings_class, state.settings))
    if is_new_budget and budget.limit <= state.seconds:
        raise UsageError(
            f"--max-minutes {budget.limit / 60:g} is for the whole run, and {run.path} has "
            f"already used {state.seconds / 60:.1f} minutes. Pass a larger value."
        )
    budget.add_elapsed(state.seconds)
    if metadata:
        components = loading.build_empty_components(run)
    else:
        encoder_directory = hub.fetch_checkpoint(settings.encoder) if settings.encoder else None
        components = initialise_components(manifest, settings, encoder_directory, splits)
    inputs = _build_inputs(manifest, settings, components, splits)
    plan = create_plan(inputs, settings, budget, state)
    if metadata:
        checkpoints.restore_checkpoint(
            plan.train_step.network, plan.train_step.optimiser, checkpoint_path
        )
    if not is_main_process():
        run_worker(plan)
    for temporary_path in [*run.path.glob(".*.partial"), *run.path.glob(".tmp*")]:
        temporary_path.unlink()
    if not metadata:
        _save_initial_files(run, inputs, plan.settings)
    log.info("resuming %s after step %s", run.path, plan.state.step)
    if plan.state.step < plan.schedule.last_step:
        plan.update_schedule()
    _train_and_finalise(run, plan)


def _build_inputs(
    manifest: runs.Manifest, settings: Settings, components: ModelComponents, splits: DataSplits
) -> TrainingInputs:
    process_group = ProcessGroup()
    if process_group.broadcast_object(manifest.data_digest) != manifest.data_digest:
        raise MrcError(
            f"process {process_group.rank} loaded different data from process 0. "
            "Give every process identical --data and --dev files."
        )
    dataset = resolve_name(TASKS[manifest.task].training_dataset)(splits.train, components)
    teacher = None
    if teacher_name := get_teacher(settings):
        model = resolve_teacher(teacher_name).load()
        unsupported = set(manifest.languages).difference(model.languages or manifest.languages)
        if unsupported and not manifest.read_as["lang"]:
            raise UsageError(
                f"--teacher {teacher_name} supports {', '.join(model.languages)}, but --data is in "
                f"{', '.join(sorted(unsupported))}. Choose another, or override with --lang."
            )
        teacher = Teacher(model, components.tokenizer, process_group.device)
    return TrainingInputs(manifest.model, components, splits, dataset, process_group, teacher)


def _save_initial_files(run: runs.Run, inputs: TrainingInputs, settings: Settings) -> None:
    save_passage_hashes(run.path, inputs.splits.train, load_inherited_hashes(settings, run.path))
    with translate_write_errors(run.path):
        inputs.components.save(run.path)
        sync_files(run.path)


def _train_and_finalise(run: runs.Run, plan: TrainingPlan) -> None:
    state, schedule = plan.state, plan.schedule
    plan.log_summary(run.manifest.recipe)
    log.info("writing to %s", run.path)
    Trainer(run, plan).train()
    if schedule.last_step < schedule.planned_steps * 0.9:
        log.warning(
            "--max-minutes reached after %s of %s steps", state.step, schedule.planned_steps
        )

    metadata = read_metadata(run.path / runs.WEIGHTS_FILE) or {}
    fit = _refit_threshold(run, plan) if state.needs_threshold_refit else metadata
    schedule.fix_total_steps()
    run.manifest.settings = state.sync_settings()
    run.manifest.threshold = threshold = fit["threshold"]
    run.manifest.calibration = convert(fit["calibration"], Calibration)
    run.write_jsonl(runs.LOG_FILE, state.log)
    run.save_manifest()
    log.info("selected step %s, with a no-answer threshold of %.2f", metadata["step"], threshold)
    if metadata["headline"] <= metadata["always_abstaining"]:
        log.warning(
            "this run is no better than always abstaining, which scores %.1f on the held-out "
            "questions. Train for longer or on more data.",
            metadata["always_abstaining"],
        )


def _refit_threshold(run: runs.Run, plan: TrainingPlan) -> Record:
    network, records = plan.train_step.network, plan.splits.held_out[: plan.state.threshold_sample]
    load_weights(network, run.path / runs.WEIGHTS_FILE)
    result = validate_network(network, plan.featuriser, plan.train_step.bf16, records, dev=[])
    return result.to_metadata()
