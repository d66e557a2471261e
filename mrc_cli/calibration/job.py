"""The Python API of `mrc calibrate`."""

import logging
import shutil
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import msgspec
from tqdm import tqdm

from mrc_cli import runs
from mrc_cli.calibration.fitting import fit_engine
from mrc_cli.datasets.labelled import LabelledData, find_main_languages, load_labelled_records
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.evaluation.scoring import evaluate
from mrc_cli.features.windows import QuestionFeaturiser
from mrc_cli.files import write_atomically
from mrc_cli.inference.model_selection import open_named_engine
from mrc_cli.inference.output import PredictOptions, ReaderOutput
from mrc_cli.inference.reader import Reader
from mrc_cli.records import Record
from mrc_cli.runs.passage_hashes import hash_passage, load_passage_hashes, save_passage_hashes
from mrc_cli.runtimes.engine import Engine
from mrc_cli.runtimes.model_loaders import (
    LanguageModelLoader,
    ModelLoader,
    RuleLoader,
    RunLoader,
    resolve_model,
)
from mrc_cli.runtimes.score_cache import CachingRuntime
from mrc_cli.settings import EncoderSettings
from mrc_cli.tasks import QUESTION_ANSWERING, TASKS

if TYPE_CHECKING:
    from mrc_cli.models.bert import Bert

_MIN_QUESTIONS, _RECOMMENDED_QUESTIONS = 10, 200

log = logging.getLogger(__name__)


def calibrate(
    model: str | Path,
    data: str | Path,
    *,
    out: str | Path | None = None,
    exact: bool = False,
    lang: str | None = None,
    encoding: str = "utf-8",
) -> runs.Run:
    """Copy a model to a new run, with its no-answer threshold and confidence fitted to `data`.

    Args:
        model: A run directory, a checkpoint directory or a hub id.
        data: A data set name, file or directory with labelled questions. Questions on passages
            that the model was trained on are excluded.
        out: The run directory, which must be new or empty. Defaults to one under `./runs`.
        exact: Whether to fit with float weights instead of quantised ones.
        lang: The language code of the data. Detected by default.
        encoding: The character encoding of the data files.

    Returns:
        The new run. `run.manifest.scores` are on the same questions, marked `fitted_on_these`.

    Raises:
        UsageError: `model` is a rule-based reader, or `out` is not empty.
        MrcError: `data` has fewer than 10 usable questions, or one cannot be read.
    """
    if out is not None:
        runs.check_output_directory(Path(out))
    loader = resolve_model(model)
    if isinstance(loader, RuleLoader | LanguageModelLoader):
        raise UsageError(
            f"cannot calibrate {model}, which is rule-based or untrained. "
            "Pass a run or checkpoint as --model."
        )
    task = TASKS[loader.run.manifest.task] if isinstance(loader, RunLoader) else QUESTION_ANSWERING
    records = load_labelled_records(data, "dev", task, lang, encoding)
    records = _exclude_training_passages(loader, records, data)
    engine = cast(Engine, open_named_engine(model, exact))  # rules are rejected above
    with Reader(engine):  # closes the runtime
        engine = replace(engine, runtime=CachingRuntime(engine.runtime))
        read_records = partial(_read_records, lang=lang)
        initial_outputs = read_records(engine, records, PredictOptions())
        fit = fit_engine(engine, records, read_records)
    predictions = [output.build_prediction() for output in fit.outputs]
    initial_scores = evaluate(map(ReaderOutput.build_prediction, initial_outputs))
    scores = evaluate(predictions)
    log.info("before the fit, on the calibration questions: %s", _format_scores(initial_scores))
    log.info("after the fit, on the calibration questions: %s", _format_scores(scores))

    default_name = f"{runs.make_slug(model)}-{runs.make_slug(data)}"
    directory = Path(out or runs.create_run_directory(default_name))
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        manifest = msgspec.structs.replace(
            _copy_model(loader, temporary_directory, find_main_languages(records)),
            calibrated_on=str(data),
            data_digest=LabelledData([], records).digest,
            threshold=fit.engine.threshold,
            calibration=fit.engine.calibration,
            scores=[row | {"fitted_on_these": True} for row in scores],
        )
        for record in predictions:
            record["prediction"]["model"] = str(directory)
        run = runs.Run(temporary_directory, manifest)
        run.write_jsonl(runs.DEV_PREDICTIONS_FILE, predictions)
        run.mark_finished()
    return runs.Run(directory, manifest)


def _exclude_training_passages(
    loader: ModelLoader, all_records: list[Record], data: str | Path
) -> list[Record]:
    """Drop questions on training passages, where accuracy is inflated; check that enough remain."""
    training_hashes = load_passage_hashes(loader.name)
    records = [record for record in all_records if hash_passage(record) not in training_hashes]
    if excluded_count := len(all_records) - len(records):
        log.warning(
            "%s questions excluded: %s trained on their passages", excluded_count, loader.name
        )
    if len(records) < _MIN_QUESTIONS:
        raise MrcError(
            f"calibration needs {_MIN_QUESTIONS} questions, and --data {data} has {len(records)}"
            + (" that are not on training passages" if excluded_count else "")
        )
    if len(records) < _RECOMMENDED_QUESTIONS:
        log.warning("a fit to %s questions is imprecise; use a few hundred", len(records))
    return records


def _read_records(
    engine: Engine, records: list[Record], options: PredictOptions, lang: str | None
) -> list[ReaderOutput]:
    outputs, stream = [], Reader(engine, lang).read_records(records, options)
    for output in tqdm(stream, "read", len(records), leave=False, disable=None):
        if not isinstance(output, ReaderOutput):
            raise MrcError(f"question {output.record.get('id')}: {output.message}")
        outputs.append(output)
    return outputs


def _format_scores(rows: list[Record]) -> str:
    names = ("f1", "rouge_l", "ece", "brier")
    return ", ".join(f"{name} {row[name]:.3g}" for row in rows for name in names if name in row)


def _copy_model(loader: ModelLoader, directory: Path, languages: list[str]) -> runs.Manifest:
    """Write the model files, so that the run is self-contained, and return its manifest."""
    if isinstance(loader, RunLoader):
        manifest = loader.run.manifest
        for name in runs.MODEL_FILES:
            if (path := loader.run.path / name).is_file():
                shutil.copyfile(path, directory / name)
        save_passage_hashes(directory, [], load_passage_hashes(loader.name))
        languages = list(dict.fromkeys([*languages, *manifest.languages]))
        return msgspec.structs.replace(manifest, languages=languages)

    model = loader.load()
    from mrc_cli.models.weights import save_weights

    encoder = cast("Bert", model.network).encoder
    featuriser = cast(QuestionFeaturiser, model.featuriser)
    featuriser.tokenizer.save(directory)
    encoder.config.to_json_file(directory / runs.ENCODER_CONFIG_FILE)
    save_weights(model.network, directory / runs.WEIGHTS_FILE, {})
    settings = EncoderSettings(encoder=loader.name, **asdict(featuriser.window_config))
    return runs.Manifest(
        model="bert",
        languages=languages,
        multilingual=encoder.is_multilingual,
        data="",
        settings=msgspec.structs.asdict(settings),
    )
