"""Resolve a Hugging Face checkpoint on disk or on the hub, without importing torch."""

import fnmatch
import logging
import os
import re
import sys
from pathlib import Path

import orjson

from mrc_cli.cache import build_entry, get_cache_directory, is_intact, lock_entry
from mrc_cli.errors import MrcError, UsageError, describe_exception
from mrc_cli.files import translate_write_errors
from mrc_cli.runs import is_run

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the hub's client reads this when it is imported

DEFAULT_CHECKPOINTS = {
    "en": "deepset/roberta-base-squad2",
    "zh": "hfl/chinese-pert-base-mrc",
    None: "deepset/xlm-roberta-base-squad2",
}
DEFAULT_ENCODERS = {
    "en": "FacebookAI/roberta-base",
    "zh": "hfl/chinese-roberta-wwm-ext",
    None: "FacebookAI/xlm-roberta-base",
}
# Suggested when the default cannot be downloaded.
FALLBACK_ENCODERS = {
    "en": "google-bert/bert-base-cased",
    "zh": "google-bert/bert-base-chinese",
    None: "google-bert/bert-base-multilingual-cased",
}

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_METADATA_TIMEOUT_SECONDS = 10
_MAX_TIMEOUT_SECONDS = 86_400  # the HTTP client overflows on a timeout of more than 24 days
_METADATA_SUFFIXES = (".json", ".txt", ".model", ".codes", "README.md")

log = logging.getLogger(__name__)


class DownloadError(MrcError):
    """A checkpoint could not be downloaded."""


def select_for_language(table: dict[str | None, str], lang: str) -> str:
    return table.get(lang, table[None])


def is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and not Path(name).exists()


def fetch_checkpoint(name: str) -> Path:
    """Return the checkpoint's directory. A hub name is downloaded unless it is cached."""
    if is_hub_name(name):
        directory = _download_checkpoint(name)
    elif not (directory := Path(name)).is_dir():
        raise UsageError(f"no such model directory: {name}")
    _require_config(name, (directory / "config.json").is_file() or is_run(directory))
    return directory


def read_card_languages(directory: Path) -> list[str]:
    """Return the language codes in the model card; empty unless all have two letters."""
    from huggingface_hub import metadata_load

    path = directory / "README.md"
    if not path.is_file():
        return []
    try:
        languages = (metadata_load(path) or {}).get("language", [])
    except Exception as error:  # hand-written YAML fails in the parser or in the hub's client
        log.warning("ignoring the model card %s: %s", path, describe_exception(error))
        return []
    codes = [
        str(code).split("-")[0]
        for code in (languages if isinstance(languages, list) else [languages])
    ]
    return codes if all(len(code) == 2 for code in codes) else []


def _require_config(name: str, has_config: bool) -> None:
    if not has_config:
        raise UsageError(f"{name} is not a Hugging Face checkpoint: it has no config.json")


def _download_checkpoint(name: str) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    # The hub's cache does not record whether a snapshot is complete, so an index lists its files.
    index_path = get_cache_directory("checkpoints") / name.replace("/", "--")
    if is_intact(index_path) and (directory := _find_complete_snapshot(name, index_path)):
        return directory
    if not sys.stderr.isatty():
        disable_progress_bars()
    hub.logging.set_verbosity(logging.ERROR)
    hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _MAX_TIMEOUT_SECONDS)
    with lock_entry(index_path):
        try:
            info = hub.model_info(name, timeout=_METADATA_TIMEOUT_SECONDS)
            required_files = _select_required_files(
                [file.rfilename for file in info.siblings or []]
            )
            _require_config(name, "config.json" in required_files)
            with build_entry(index_path) as temporary_path:
                temporary_path.write_bytes(orjson.dumps([info.sha, required_files]))
            log.info("fetching %s from the Hugging Face hub", name)
            with translate_write_errors(hub.constants.HF_HUB_CACHE):
                hub.snapshot_download(name, allow_patterns=required_files)
            reason = "the snapshot is incomplete"
        except MrcError:
            raise
        except Exception as error:  # the HTTP client's errors share no base class with the hub's
            reason = _describe_download_error(error)
        if directory := _find_complete_snapshot(name, index_path):
            return directory
    raise DownloadError(f"{name} could not be downloaded ({reason})")


def _select_required_files(files: list[str]) -> list[str]:
    from mrc_cli.features.pinyin import LETTER_IDS_FILE, SYLLABLE_IDS_FILE

    root_files = [file for file in files if "/" not in file]
    weights = fnmatch.filter(root_files, "model*.safetensors") or fnmatch.filter(
        root_files, "pytorch_model*.bin"
    )
    metadata = [file for file in root_files if file.endswith(_METADATA_SUFFIXES)]
    pinyin_tables = [file for file in files if file in (LETTER_IDS_FILE, SYLLABLE_IDS_FILE)]
    return metadata + pinyin_tables + weights


def _find_complete_snapshot(name: str, index_path: Path) -> Path | None:
    """Return the cached snapshot's directory, or None if a required file is missing.

    Without an index, another program downloaded the snapshot, and any weights file is accepted.
    """
    from huggingface_hub import try_to_load_from_cache

    revision, required_files = (
        orjson.loads(index_path.read_bytes()) if is_intact(index_path) else (None, None)
    )
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    directory = Path(config).parent
    if required_files:
        is_complete = all((directory / file).is_file() for file in required_files)
    else:
        is_complete = any(file.suffix in {".safetensors", ".bin"} for file in directory.iterdir())
    return directory if is_complete else None


def _describe_download_error(error: Exception) -> str:
    from huggingface_hub.errors import GatedRepoError

    if isinstance(error, GatedRepoError):
        return (
            "the model is gated: request access on its hub page, then log in with "
            "`hf auth login` or set HF_TOKEN"
        )
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in {401, 404}:
        return "the hub has no public model of that name"
    return f"the hub returned HTTP {status}" if status else f"the hub cannot be reached: {error}"
