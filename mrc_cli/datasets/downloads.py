"""Atomic, checksum-verified download of data sets into the cache."""

import hashlib
import logging
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mrc_cli import limits
from mrc_cli.cache import get_cache_directory, get_or_build_entry
from mrc_cli.datasets.catalogue import Dataset
from mrc_cli.errors import MrcError
from mrc_cli.files import translate_write_errors

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = (5, 60)  # connect, read
_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!|\?xml|html|head|meta|script)", re.IGNORECASE)


def has_checksum(path: Path, checksum: str) -> bool:
    algorithm = "md5" if len(checksum) == 32 else "sha256"
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest() == checksum


def describe_local_directory(dataset: Dataset) -> str:
    """Describe where a manually obtained copy of `dataset` belongs, for error messages."""
    root = os.environ.get("MRC_DATA_DIR")
    if root:
        return f"{Path(root, dataset.directory_name)}{os.sep}"
    return f"DIR/{dataset.directory_name}/, then set MRC_DATA_DIR=DIR"


def fetch_split(dataset: Dataset, split: str, archive: Path | None = None) -> list[Path]:
    """Return the split's cached files, downloading or extracting them on a cache miss.

    Args:
        dataset: A data set with an `address`.
        split: A key of `dataset.files`.
        archive: A local copy of `dataset.archive`, used instead of downloading it.
    """
    directory = get_cache_directory("datasets") / dataset.directory_name

    def fetch_file(name: str) -> Path:
        return get_or_build_entry(directory / name, partial(_download_file, dataset, name))

    def extract_file(name: str, temporary_path: Path) -> None:
        _extract_member(archive or fetch_file(str(dataset.archive)), name, temporary_path)

    return [
        get_or_build_entry(directory / name, partial(extract_file, name))
        if dataset.archive
        else fetch_file(name)
        for name in dataset.files[split]
    ]


def _download_file(dataset: Dataset, name: str, path: Path) -> None:
    import pooch

    url, checksum = f"{dataset.address}/{name}", dataset.checksums.get(name)
    log.info("downloading %s (terms: %s)", url, dataset.terms)
    downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=_TIMEOUT_SECONDS)
    hint = f"Retry, or download it manually into {describe_local_directory(dataset)}"
    try:
        with translate_write_errors(f"the download of {name}"), path.open("wb") as stream:
            downloader(url, stream, None)
    except OSError as error:
        response = getattr(error, "response", None)
        reason = error.strerror or type(error).__name__
        reason = reason if response is None else f"HTTP {response.status_code}"
        raise MrcError(f"could not download {url} ({reason}). {hint}") from error
    if checksum and not has_checksum(path, checksum):
        raise MrcError(f"{url} does not have the official checksum {checksum}. {hint}")
    with path.open("rb") as stream:
        if not checksum and _HTML_START.match(stream.read(1000)):
            raise MrcError(f"{url} returned HTML, possibly a network login page. {hint}")


def _extract_member(archive: Path, file_name: str, path: Path) -> None:
    """Copy the member named `file_name` to `path`. Paths in the archive are never written to."""
    total_size = 0
    for name, size, open_member in _iter_members(archive):
        total_size += size
        if total_size > limits.MAX_ARCHIVE_BYTES:
            gib = limits.MAX_ARCHIVE_BYTES // 2**30
            raise MrcError(f"{archive} unpacks to more than the limit of {gib} GiB")
        if PurePosixPath(name).name == file_name:
            log.info("unpacking %s", file_name)
            with open_member() as member, path.open("wb") as output:
                shutil.copyfileobj(member, output)
            return
    raise MrcError(f"{archive} has no file named {file_name}")


def _iter_members(archive: Path) -> Iterator[tuple[str, int, Callable[[], IO[bytes] | Any]]]:
    """Yield each regular file's name, size and opener. Reads stop at the declared size."""
    import tarfile
    import zipfile

    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zip_file:
            for entry in zip_file.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, partial(zip_file.open, entry)
    else:
        with tarfile.open(archive) as tar_file:
            for member in tar_file:
                if member.isfile():
                    yield member.name, member.size, partial(tar_file.extractfile, member)
