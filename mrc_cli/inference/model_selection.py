"""Selection of the model for a language, and of the runtime for a model."""

import logging
from pathlib import Path

from mrc_cli.errors import ExportError, MrcError, RecordError, suggest_name
from mrc_cli.export.cache import open_exported_engine
from mrc_cli.inference.default_run import select_default_run
from mrc_cli.languages import SUPPORTED_LANGUAGES
from mrc_cli.models import hub
from mrc_cli.runtimes.engine import Engine
from mrc_cli.runtimes.hardware import choose_device
from mrc_cli.runtimes.model_loaders import (
    CheckpointLoader,
    LanguageModelLoader,
    ModelLoader,
    RuleLoader,
    RunLoader,
    list_known_models,
    resolve_model,
)
from mrc_cli.tasks import Task

_OFFLINE_GAP_HINT = "To predict without a download, pass --model zp-first."

log = logging.getLogger(__name__)


def open_engine(loader: ModelLoader, exact: bool) -> Engine:
    """Open a model in ONNX Runtime on a CPU, or in torch on a GPU or if the export fails."""
    device, export_failure = choose_device(), None
    if device == "cpu":
        try:
            return open_exported_engine(loader, exact)
        except ExportError as error:
            export_failure = str(error)
    if device == "cpu":
        model = loader.load()
    else:
        from mrc_cli.export.torch_cache import load_converted_model

        model = load_converted_model(loader)
    if export_failure:
        log.warning(
            "%s runs in torch, more slowly, because its ONNX export failed: %s",
            *(loader.name, export_failure),
        )
    from mrc_cli.runtimes.torch_runtime import TorchRuntime, has_bf16, report_model_out_of_memory

    with report_model_out_of_memory(f"the weights of {loader.name}"):
        network = model.network.to(device)
    allows_bf16 = loader.allows_bf16 and not exact and device != "cpu"
    runtime = TorchRuntime(network, allows_bf16 and has_bf16(next(network.parameters()).device))
    return loader.build_engine(model.featuriser, runtime, model.languages)


def _warn_if_unfinished(loader: ModelLoader) -> None:
    if not isinstance(loader, RunLoader):
        return
    if not (loader.run.manifest.finished or loader.run.is_awaiting_dev_scores()):
        log.warning(
            "the run %s is unfinished: using the best checkpoint that it has saved. "
            "To finish it: mrc train --resume %s",
            *(loader.name, loader.name),
        )


def open_named_engine(model: str | Path, exact: bool) -> Engine | RuleLoader:
    """Open the value of `--model`. For a rule, return its loader, which is an engine selector."""
    try:
        loader = resolve_model(model)
        _warn_if_unfinished(loader)
        return loader if isinstance(loader, RuleLoader) else open_engine(loader, exact)
    except hub.DownloadError as error:
        if isinstance(resolve_model(model), LanguageModelLoader):
            raise MrcError(f"--model {model}: {error}. {_OFFLINE_GAP_HINT}") from error
        known_names = [name for name in list_known_models() if name != str(model)]
        default_hint = "--model also takes a run or checkpoint directory."
        hint = suggest_name(str(model), known_names) or default_hint
        raise MrcError(f"--model {model} is not a directory, and {error}. {hint}") from error


class DefaultEngineSelector:
    """Selects the newest usable run for a language and task, or else the default checkpoint."""

    def __init__(self, exact: bool) -> None:
        self._exact = exact
        self._selections: dict[tuple[str, Task], Engine | MrcError] = {}
        self._engines_by_identity: dict[str, Engine] = {}

    def __call__(self, lang: str, task: Task) -> Engine:
        if (lang, task) not in self._selections:
            try:
                self._selections[lang, task] = self._select_engine(lang, task)
            except MrcError as error:
                self._selections[lang, task] = error  # cached, so that later records do not retry
        selection = self._selections[lang, task]
        if isinstance(selection, MrcError):
            raise selection.with_traceback(None)
        return selection

    def _select_engine(self, lang: str, task: Task) -> Engine:
        if task.languages and lang not in task.languages:
            raise RecordError(
                f"the {task.name} task supports {', '.join(task.languages)}, and this record is in "
                f"'{lang}'"
            )
        run = select_default_run(lang, task.name)
        checkpoint = hub.select_for_language(hub.DEFAULT_CHECKPOINTS, lang)
        loader: ModelLoader
        if run:
            loader, summary = RunLoader(run), run.format_summary()
        elif task.default_model:
            loader, summary = resolve_model(task.default_model), task.default_model
        else:
            loader, summary = CheckpointLoader(checkpoint), f"the default checkpoint {checkpoint}"
        try:
            if loader.identity not in self._engines_by_identity:
                self._engines_by_identity[loader.identity] = open_engine(loader, self._exact)
        except hub.DownloadError as error:
            if task.default_model:
                raise MrcError(
                    f"no {task.name} reader: ./runs has no usable run, and the checkpoint of "
                    f"{task.default_model}, {error}. {_OFFLINE_GAP_HINT}"
                ) from error
            data = f"sample-{lang}" if lang in SUPPORTED_LANGUAGES else "YOUR_DATA"
            encoder = hub.select_for_language(hub.FALLBACK_ENCODERS, lang)
            raise MrcError(
                f"no reader for '{lang}': ./runs has no usable run for it, and the default "
                f"checkpoint {error}. Pass a checkpoint directory as --model, or train a reader, "
                f"preferably on your data: mrc train --model bert --data {data} --encoder {encoder}"
            ) from error
        log.info("%s: using %s", lang, summary)
        return self._engines_by_identity[loader.identity]
