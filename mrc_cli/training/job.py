"""The Python API of `mrc train`. Arguments and data are validated before torch is imported."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from msgspec.structs import asdict, replace

from mrc_cli import runs
from mrc_cli.datasets.labelled import find_main_languages
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.models import MODELS
from mrc_cli.models.settings import RANDOM_VECTORS
from mrc_cli.records import ANSWERS_BY_FIELD
from mrc_cli.runs.passage_hashes import hash_passage, load_inherited_hashes, load_passage_hashes
from mrc_cli.runtimes.hardware import choose_device, is_main_process
from mrc_cli.settings import Needs, Settings, build_settings, get_teacher
from mrc_cli.tasks import TASKS
from mrc_cli.training.encoders import append_encoder_error, fetch_encoder, get_default_encoder
from mrc_cli.training.recipes import get_settings_class, resolve_settings
from mrc_cli.training.splits import DataSplits, count_vocabulary, load_data, split_data
from mrc_cli.training.teacher_labels import add_teacher_labels, resolve_teacher
from mrc_cli.training.time_budget import TimeBudget

_MIN_FULL_RECIPE_MINUTES = 60

log = logging.getLogger(__name__)


def train(
    model: str,
    data: str | Path,
    *,
    dev: str | Path | None = None,
    out: str | Path | None = None,
    recipe: str | Path | None = None,
    max_minutes: float | None = None,
    lang: str | None = None,
    encoding: str = "utf-8",
    tensorboard: bool = False,
    settings: Mapping[str, Any] | None = None,
    **keyword_settings: Any,
) -> runs.Run:
    """Train a reader and write it to a run directory.

    Args:
        model: The reader's name, as `mrc list` prints it.
        data: A data set name, file or directory with the training records.
        dev: The source of dev records. Defaults to the dev split of `data` or, if it has none, to
            passages split from the training data.
        out: The run directory, which must be new or empty. Defaults to one under `./runs`.
        recipe: `fast`, `full`, `paper`, or a run directory whose settings are reused. The default
            depends on the device and on `max_minutes`.
        max_minutes: A wall-clock limit for the complete job.
        lang: The language code of the data. Detected by default.
        encoding: The character encoding of the data files.
        tensorboard: Whether to write TensorBoard event files too.
        settings: Values of `--set` keys, such as `encoder`, `epochs` and `seed`.
        **keyword_settings: More `--set` values, which take precedence over `settings`.

    Returns:
        The finished run. `run.manifest.scores` has its dev scores.

    Raises:
        UsageError: An argument or a setting is invalid.
        MrcError: The data or the encoder is unusable, or training failed.
    """
    budget = TimeBudget(max_minutes)
    overrides = {**(settings or {}), **keyword_settings}
    for name in ("encoder", "vectors", "teacher"):
        if isinstance(overrides.get(name), Path):
            overrides[name] = str(overrides[name])
    recipes = {
        name: resolve_settings(model, str(data), name, overrides)
        for name in list_candidate_recipes(recipe, max_minutes)
    }
    base_settings = next(iter(recipes.values()))
    if out is not None:
        runs.check_output_directory(Path(out))
    needs_encoder, encoder = _needs_encoder(base_settings), base_settings.encoder
    _check_tensorboard(tensorboard)
    if teacher := get_teacher(base_settings):
        resolve_teacher(teacher)
        if not encoder or Path(encoder).resolve() == Path(teacher).resolve():
            encoder = teacher if needs_encoder else None

    try:
        labelled_data = load_data(data, dev, MODELS[model].task, lang, encoding, bool(teacher))
    except MrcError as error:
        raise (append_encoder_error(error, data, encoder) if needs_encoder else error) from None
    languages = find_main_languages(labelled_data.train)
    encoder = encoder or (get_default_encoder(languages) if needs_encoder else None)
    recipes = {name: replace(values, encoder=encoder) for name, values in recipes.items()}
    base_settings = replace(base_settings, encoder=encoder)
    splits = split_data(labelled_data, base_settings, load_inherited_hashes(base_settings))
    splits = add_teacher_labels(splits, teacher, lang)
    encoder_directory = fetch_encoder(encoder, languages[0]) if encoder else None
    manifest = runs.Manifest(
        task=MODELS[model].task.name,
        model=model,
        languages=languages,
        data=str(data),
        dev=None if dev is None else str(dev),
        data_digest=labelled_data.digest,
        train_questions=len(splits.train),
        vocabulary_size=count_vocabulary(splits.train) if base_settings.train_size else None,
        overrides=sorted(overrides),
        max_minutes=max_minutes,
        tensorboard=tensorboard,
        read_as={"lang": lang, "encoding": encoding},
        settings={},
    )
    from mrc_cli.training.run_lifecycle import start_training

    with ExitStack() as stack:

        def create_directory() -> Path:
            directory = Path(out or runs.create_run_directory(f"{model}-{runs.make_slug(data)}"))
            runs.check_output_directory(directory)
            directory.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_lock_directory(directory))
            return directory

        run = start_training(manifest, recipes, encoder_directory, splits, budget, create_directory)
        return _finish_run(run, splits, budget)


def resume_run(
    path: str | Path,
    *,
    model: str | None = None,
    data: str | Path | None = None,
    dev: str | Path | None = None,
    recipe: str | None = None,
    max_minutes: float | None = None,
    lang: str | None = None,
    tensorboard: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> runs.Run:
    """Resume the unfinished run in the directory `path`.

    `data` and `dev` give the new location of data that has moved. `model`, `recipe`, `lang` and
    `settings` may be repeated, but must equal the stored values.
    """
    run = runs.Run.open(Path(path))
    manifest = run.manifest
    if manifest.finished:
        raise UsageError(
            f"cannot resume {path}: it has finished. To repeat it: mrc train --recipe {path} ..."
        )
    settings_class = get_settings_class(manifest.model)
    stored_settings = build_settings(settings_class, manifest.settings)
    requested_settings = build_settings(settings_class, {**manifest.settings, **(settings or {})})
    stored = {"model": manifest.model, "lang": manifest.read_as["lang"], "recipe": manifest.recipe}
    arguments = {"model": model, "lang": lang, "recipe": recipe}
    requested = {name: value for name, value in arguments.items() if value is not None}
    stored |= asdict(stored_settings)
    for name, value in (requested | asdict(requested_settings)).items():
        if value != stored[name]:
            raise UsageError(
                f"cannot resume {path} with {name}={value}: it was started with "
                f"{name}={stored[name]}. Omit that option, or start a new run."
            )
    manifest.tensorboard |= tensorboard
    _check_tensorboard(manifest.tensorboard)
    if max_minutes is not None:
        manifest.max_minutes = max_minutes
    budget = TimeBudget(manifest.max_minutes)
    with _lock_directory(run.path) if is_main_process() else nullcontext():
        splits = _reload_splits(run, data or manifest.data, dev or manifest.dev, stored_settings)
        from mrc_cli.training.run_lifecycle import resume_training

        resume_training(run, splits, budget, is_new_budget=max_minutes is not None)
        return _finish_run(run, splits, budget)


def _reload_splits(
    run: runs.Run, data: str | Path, dev: str | Path | None, settings: Settings
) -> DataSplits:
    """Load and split a run's data again, and raise `MrcError` if it has changed."""
    manifest, teacher = run.manifest, get_teacher(settings)
    lang, encoding = manifest.read_as["lang"], manifest.read_as["encoding"]
    try:
        labelled_data = load_data(data, dev, TASKS[manifest.task], lang, encoding, bool(teacher))
    except UsageError as error:
        raise UsageError(
            f"cannot reload the data of {run.path}; pass its location as --data and --dev. {error}"
        ) from error
    digest = labelled_data.digest
    mismatch_error = MrcError(
        f"cannot resume {run.path}: {data} is not the data that it was started on (digest "
        f"{digest}, expected {manifest.data_digest}). Pass the original --data and --dev."
    )
    if digest != manifest.data_digest and manifest.format != 1:
        raise mismatch_error
    inherited_hashes = load_inherited_hashes(settings, run.path)
    splits = split_data(labelled_data, settings, inherited_hashes)
    if digest != manifest.data_digest:
        # The release that wrote format 1 detected languages, repaired offsets and formatted ids
        # differently, so the same files can have another digest. Compare the training split.
        passage_hashes = inherited_hashes.union(map(hash_passage, splits.train))
        has_same_passages = passage_hashes == load_passage_hashes(str(run.path))
        if not has_same_passages or len(splits.train) != manifest.train_questions:
            raise mismatch_error
        log.info("the data digest has changed, but the training passages and question count match")
        manifest.data_digest = digest
    return add_teacher_labels(splits, teacher, lang)


def find_unfinished_run(model: str | None, data: str | None) -> Path:
    """Return the most recently saved unfinished run in ./runs. None matches any model or data."""
    paths = [
        run.path
        for run in runs.open_all_runs()
        if not run.manifest.finished
        and model in (None, run.manifest.model)
        and data in (None, run.manifest.data)
    ]
    if not paths:
        raise UsageError("./runs has no such unfinished run. Pass its directory: --resume RUN")
    return max(paths, key=lambda path: (path / runs.MANIFEST_FILE).stat().st_mtime_ns)


def _needs_encoder(settings: Settings) -> bool:
    """Return whether the reader uses an encoder's layers or, without `vectors`, its embeddings."""
    vectors = asdict(settings).get("vectors")  # a plug-in's settings class can define it too
    if vectors not in (None, RANDOM_VECTORS) and not Path(str(vectors)).is_file():
        raise UsageError(
            f"--vectors {vectors}: no such file. Pass a text file, or '{RANDOM_VECTORS}'."
        )
    return Needs.ENCODER in settings.needs or (Needs.VECTORS in settings.needs and not vectors)


def _check_tensorboard(is_enabled: bool) -> None:
    if is_enabled and not find_spec("tensorboard"):
        raise UsageError(
            "--tensorboard requires the tensorboard extra. In a clone, run: "
            "uv tool install --python 3.14 '.[tensorboard]'"
        )


def list_candidate_recipes(recipe: str | Path | None, max_minutes: float | None) -> list[str]:
    """List recipes in order of preference. On a CPU, `full` requires a large time budget."""
    if recipe is not None:
        return [str(recipe)]
    if choose_device() != "cpu":
        return ["full"]
    return ["full", "fast"] if (max_minutes or 0) >= _MIN_FULL_RECIPE_MINUTES else ["fast"]


def _finish_run(run: runs.Run, splits: DataSplits, budget: TimeBudget) -> runs.Run:
    from mrc_cli.training.validation import score_dev

    teacher = splits.dev[0].get(ANSWERS_BY_FIELD)
    label_origin = {ANSWERS_BY_FIELD: teacher} if teacher else {}
    run.manifest.scores = [row | label_origin for row in score_dev(run, splits, budget)]
    run.mark_finished()
    return run


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    lock = FileLock(directory / runs.LOCK_FILE, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise MrcError(f"another process is training {directory}") from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)
