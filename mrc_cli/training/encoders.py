"""Selection and download of the encoder that a run is initialised from."""

from pathlib import Path

from mrc_cli.datasets import CATALOGUE
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.languages.detection import UNDETERMINED_LANGUAGE
from mrc_cli.models import hub


def get_default_encoder(languages: list[str]) -> str:
    lang = languages[0] if len(languages) == 1 else UNDETERMINED_LANGUAGE
    return hub.select_for_language(hub.DEFAULT_ENCODERS, lang)


def fetch_encoder(name: str, lang: str) -> Path:
    try:
        return hub.fetch_checkpoint(name)
    except hub.DownloadError as error:
        fallback = hub.select_for_language(hub.FALLBACK_ENCODERS, lang)
        hint = "" if fallback == name else f"try --encoder {fallback}, or "
        raise MrcError(
            f"the encoder {error}. To train, {hint}pass a checkpoint directory as --encoder."
        ) from error


def append_encoder_error(error: MrcError, data: str | Path, encoder: str | None) -> MrcError:
    """Extend a catalogue data set's load error if its encoder is unavailable too."""
    name = str(data).partition(":")[0]
    if name in CATALOGUE and not isinstance(error, UsageError):
        lang = CATALOGUE[name].lang
        try:
            fetch_encoder(encoder or get_default_encoder([lang]), lang)
        except MrcError as encoder_error:
            return MrcError(f"{error}\nAlso, {encoder_error}")
    return error
