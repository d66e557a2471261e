"""Build the tokenizer and featuriser for a reader's settings, without importing torch."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, cast

from mrc_cli import runs
from mrc_cli.errors import MrcError
from mrc_cli.features.pinyin import load_subword_tokenizer
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.features.windows import Featuriser, Tokenizer
from mrc_cli.models import MODELS
from mrc_cli.settings import Needs, Settings, build_settings
from mrc_cli.tasks import Task

if TYPE_CHECKING:
    from mrc_cli.features.words import Vocabulary


def load_settings(manifest: runs.Manifest) -> Settings:
    if manifest.model not in MODELS:
        raise MrcError(
            f"this run needs the reader '{manifest.model}', which is not installed. "
            "Install its plug-in package."
        )
    return build_settings(MODELS[manifest.model].settings or Settings, manifest.settings)


def list_model_files(settings: Settings) -> list[str]:
    """List the files, besides the manifest, that a run needs for prediction."""
    names = [runs.WEIGHTS_FILE]
    if Needs.ENCODER in settings.needs:
        names += [runs.TOKENIZER_FILE, runs.ENCODER_CONFIG_FILE]
    if Needs.VECTORS in settings.needs:
        names.append(runs.VOCABULARY_FILE)
    return names


def build_tokenizer(
    settings: Settings,
    languages: Sequence[str],
    subword_tokenizer: SubwordTokenizer | None,
    vocabulary: "Vocabulary | None",
) -> Tokenizer:
    if subword_tokenizer and not vocabulary:
        return subword_tokenizer
    from mrc_cli.features.words import SubwordAndWordTokenizer, WordTokenizer

    word_tokenizer = WordTokenizer(vocabulary, languages, Needs.TAGS in settings.needs)
    return (
        SubwordAndWordTokenizer(subword_tokenizer, word_tokenizer)
        if subword_tokenizer
        else word_tokenizer
    )


def load_tokenizer(directory: Path, settings: Settings, languages: Sequence[str]) -> Tokenizer:
    has_encoder, vocabulary = Needs.ENCODER in settings.needs, None
    subword_tokenizer = load_subword_tokenizer(directory) if has_encoder else None
    if Needs.VECTORS in settings.needs:
        from mrc_cli.features.words import Vocabulary

        vocabulary = Vocabulary.load(directory)
    return build_tokenizer(settings, languages, subword_tokenizer, vocabulary)


def build_featuriser(task: Task, tokenizer: Tokenizer, settings: Settings) -> Featuriser:
    return cast(Featuriser, resolve_name(task.featuriser)(tokenizer, settings))
