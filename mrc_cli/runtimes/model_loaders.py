"""Loaders for the values of `--model`: a run, a question-answering checkpoint or a rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mrc_cli import runs
from mrc_cli.errors import MrcError, UsageError, suggest_name
from mrc_cli.features.pinyin import load_subword_tokenizer
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.features.windows import (
    DEFAULT_WINDOW,
    Featuriser,
    QuestionFeaturiser,
    WindowConfig,
    compute_max_question,
)
from mrc_cli.models import MODELS, hub
from mrc_cli.models.featurisers import (
    build_featuriser,
    list_model_files,
    load_settings,
    load_tokenizer,
)
from mrc_cli.runtimes.engine import Engine, Runtime
from mrc_cli.runtimes.rule_runtime import RuleRuntime
from mrc_cli.settings import Calibration, EncoderSettings, QuestionSettings
from mrc_cli.tasks import TASKS, Task

if TYPE_CHECKING:
    from mrc_cli.models.network import Network

_CHECKPOINT_SUFFIXES = {".safetensors", ".bin", ".json", ".txt", ".model", ".md"}
# The lengths are in words.
_RULE_SETTINGS = QuestionSettings(window=2048, overlap=128, max_question=64, max_answer=15)


@dataclass(frozen=True)
class LoadedModel:
    network: "Network"
    featuriser: Featuriser
    languages: tuple[str, ...]


class ModelLoader:
    """Describes a model without loading its weights, and loads them on demand.

    Attributes:
        name: The name shown in predictions and messages.
        identity: The model's key in the export cache.
        fingerprint: The settings whose change invalidates an export.
        files: The files whose change invalidates an export.
    """

    name: str
    identity: str
    fingerprint: Sequence[object] = ()
    files: Sequence[Path] = ()
    allows_bf16 = True
    threshold = 0.0
    calibration = Calibration()

    def load(self) -> LoadedModel:
        raise NotImplementedError

    def load_featuriser(self, directory: Path, window_config: Any) -> Featuriser:
        """Load the featuriser from an export's tokenizer files and stored `window_config`."""
        tokenizer = load_subword_tokenizer(directory)
        return QuestionFeaturiser(tokenizer, WindowConfig.from_settings(window_config))

    def build_engine(
        self, featuriser: Featuriser, runtime: Runtime, languages: tuple[str, ...]
    ) -> Engine:
        return Engine(self.name, featuriser, runtime, self.threshold, self.calibration, languages)


class RunLoader(ModelLoader):
    def __init__(self, run: runs.Run) -> None:
        self.run, self.name, self.identity = run, str(run.path), str(run.path.resolve())
        self.threshold, self.calibration = run.manifest.threshold, run.manifest.calibration
        self._settings = load_settings(run.manifest)
        self._languages = () if run.manifest.multilingual else tuple(run.manifest.languages)
        self.allows_bf16 = self._settings.precision != "float32"
        self.fingerprint = [self._settings, self._languages]
        self.files = [run.path / name for name in list_model_files(self._settings)]
        if missing := " or ".join(file.name for file in self.files if not file.is_file()):
            if run.manifest.finished:
                raise MrcError(f"the run {run.path} has no {missing}.")
            raise MrcError(
                f"the run {run.path} is unfinished and has no {missing}. "
                f"To finish it: mrc train --resume {run.path}"
            )

    def load_featuriser(self, directory: Path, window_config: Any = None) -> Featuriser:
        tokenizer = load_tokenizer(directory, self._settings, self.run.manifest.languages)
        return build_featuriser(TASKS[self.run.manifest.task], tokenizer, self._settings)

    def load(self) -> LoadedModel:
        from mrc_cli.models import loading

        network = loading.load_network(self.run).eval()
        return LoadedModel(network, self.load_featuriser(self.run.path), self._languages)


class RuleLoader(ModelLoader):
    """An engine selector: a rule has one engine per language, for its word segmentation."""

    def __init__(self, name: str) -> None:
        self.name = self.identity = name
        self._get_engine = cache(self._create_engine)

    def __call__(self, lang: str, task: Task) -> Engine:
        return self._get_engine(lang)

    def _create_engine(self, lang: str) -> Engine:
        from mrc_cli.features.words import WordTokenizer

        model = MODELS[self.name]
        featuriser = build_featuriser(model.task, WordTokenizer(None, [lang]), _RULE_SETTINGS)
        return self.build_engine(featuriser, RuleRuntime(model.load()), model.task.languages)


class CheckpointLoader(ModelLoader):
    def __init__(self, name: str) -> None:
        self.name = name
        if hub.is_hub_name(name):
            # Once exported, a hub checkpoint needs neither the hub nor its cache.
            self.identity = name
        else:
            directory = hub.fetch_checkpoint(name)
            self.identity = str(directory.resolve())
            paths = sorted(directory.iterdir())
            self.files = [path for path in paths if path.suffix in _CHECKPOINT_SUFFIXES]

    def load(self) -> LoadedModel:
        directory = hub.fetch_checkpoint(self.name)  # fail before the slow import of torch
        from mrc_cli.models import loading
        from mrc_cli.models.bert import Bert

        encoder, tokenizer = loading.load_checkpoint(directory, self.name)
        if not encoder.config.has_answer_head:
            raise MrcError(
                f"{self.name} is an encoder with no trained answer head. Train one: "
                f"mrc train --model bert --encoder {self.name} --data YOUR_DATA"
            )
        window = min(DEFAULT_WINDOW, encoder.max_positions)
        config = WindowConfig(window, window // 3, compute_max_question(window), max_answer=None)
        languages = () if encoder.is_multilingual else self._detect_languages(directory)
        network = Bert(encoder, EncoderSettings()).eval()
        return LoadedModel(network, QuestionFeaturiser(tokenizer, config), languages)

    def _detect_languages(self, directory: Path) -> tuple[str, ...]:
        default_languages = [
            lang for lang, name in hub.DEFAULT_CHECKPOINTS.items() if lang and name == self.name
        ]
        return tuple(default_languages or hub.read_card_languages(directory))


class LanguageModelLoader(CheckpointLoader):
    """Loads a checkpoint's masked-language head, as the zero-pronoun reader `name`."""

    def __init__(self, checkpoint: str, name: str | None = None) -> None:
        super().__init__(checkpoint)
        self.checkpoint, self.name = checkpoint, name or checkpoint
        # Not the span head's identity. A local one must be a path, or its export is never pruned.
        is_local = Path(self.identity).is_absolute()
        self.identity = (
            str(Path(self.identity, runs.ENCODER_CONFIG_FILE))
            if is_local
            else f"masked-language:{self.identity}"
        )

    def load_featuriser(self, directory: Path, window_config: Any) -> Featuriser:
        return _build_cloze_featuriser(SubwordTokenizer.load(directory))

    def load(self) -> LoadedModel:
        directory = hub.fetch_checkpoint(self.checkpoint)  # fail before the slow import of torch
        from mrc_cli.models.masked_language import load_scorer

        network, tokenizer = load_scorer(directory, self.checkpoint)
        featuriser = _build_cloze_featuriser(tokenizer)
        return LoadedModel(network, featuriser, featuriser.task.languages)


def _build_cloze_featuriser(tokenizer: SubwordTokenizer) -> Featuriser:
    from mrc_cli.features.cloze_windows import ClozeFeaturiser  # deferred: slow to import

    return ClozeFeaturiser(tokenizer)


def resolve_model(model: str | Path) -> ModelLoader:
    """Return the loader for a value of `--model`.

    Raises:
        MrcError: `model` is unknown, needs training, or is a run with missing files.
    """
    name, path = str(model), Path(model)
    if runs.is_run(path):
        return RunLoader(runs.Run.open(path))
    if path.exists():
        return CheckpointLoader(name)
    if name in MODELS and (checkpoint := MODELS[name].checkpoint):
        return LanguageModelLoader(checkpoint, name)
    if name in MODELS and MODELS[name].settings is None:
        return RuleLoader(name)
    if name in MODELS:
        raise UsageError(
            f"'{name}' has to be trained first: mrc train --model {name} --data YOUR_DATA. "
            "Then pass the run directory as --model."
        )
    # A mistyped run or reader name must not be sent to the hub.
    runs_directory = runs.RUNS_DIRECTORY
    is_run_name = path.parts[:1] == runs_directory.parts or runs.is_run(runs_directory / name)
    is_reader_name = get_close_matches(name.lower(), MODELS, cutoff=0.75)
    if is_run_name or is_reader_name or not hub.is_hub_name(name):
        run_names = ", ".join(map(str, runs.list_run_directories())) or "none"
        hint = suggest_name(name, list_known_models()) or f"The runs here: {run_names}."
        raise UsageError(f"--model '{name}' is not a directory or the name of a reader. {hint}")
    return CheckpointLoader(name)


def list_known_models() -> list[str]:
    return [*map(str, runs.list_run_directories()), *hub.DEFAULT_CHECKPOINTS.values(), *MODELS]
