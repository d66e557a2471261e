"""The cached segments of a collection, and their incremental update."""

import logging
import os
import shutil
import site
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from mrc_cli.cache import build_entry, compute_digest, is_intact, lock_entry
from mrc_cli.datasets.documents import DocumentFile
from mrc_cli.documents import DOCUMENT_PARSERS
from mrc_cli.files import WriteError, remove_path
from mrc_cli.retrieval.indexing import TIMEOUT_VARIABLE, index_files
from mrc_cli.retrieval.segments import IndexedFile, Segment, encode_segment

_VERSION = 5  # increment when the parsed text or the index of unchanged files changes
_SEGMENT_BYTES = 24 * 2**20  # bounds the memory of indexing, and the cost of one changed file
_SUFFIX = ".segment"
_PRIVATE_MODE = 0o700

log = logging.getLogger(__name__)


class SegmentStore:
    """A directory of segments.

    A segment is never modified: one that has an outdated file is replaced by a copy without it.
    If the directory cannot be written, new segments are held in memory.
    """

    def __init__(self, directory: Path, encoding: str) -> None:
        self._directory, self._encoding = directory, encoding
        self._version = compute_digest([_VERSION, sorted(DOCUMENT_PARSERS), encoding])
        self._environment = compute_environment_digest()
        self._write_error: Exception | None = None

    def update_segments(self, files: Mapping[str, DocumentFile]) -> list[Segment]:
        """Return segments that hold each of `files`, by key, exactly once and nothing else."""
        with ExitStack() as stack:
            try:
                self._create_directory()
                stack.enter_context(lock_entry(self._directory))
            except (OSError, WriteError) as error:  # a read-only cache can still be read
                self._write_error = error
            stored = self._load_segments()
            missing = dict(files)
            reusable = {path: self._claim_keys(item, missing) for path, item in stored.items()}
            current = {
                path: segment
                for path, segment in stored.items()
                if len(reusable[path]) == len(segment.keys)
            }
            transient: list[IndexedFile] = []
            indexed = stack.enter_context(closing(index_files(missing, self._encoding)))
            new_files = _divert_transient(indexed, transient)
            first_file = next(new_files, None)
            if first_file or len(current) < len(stored):  # also merge the small segments
                current = {p: item for p, item in current.items() if item.size > _SEGMENT_BYTES / 2}
            copied_files = (
                file
                for path, segment in stored.items()
                if path not in current and (keys := set(reusable[path]))
                for file in segment.iter_files()
                if file.key in keys
            )
            batches = _batch_files(chain(copied_files, filter(None, [first_file]), new_files))
            created = dict(map(self._write_segment, batches))
            if not self._write_error:
                self._delete_other_files([*current, *created])
            elif created:
                log.warning("cannot cache the index: %s", self._write_error)
        segments = [*current.values(), *created.values()]
        return [*segments, Segment(encode_segment(transient, "", ""))] if transient else segments

    def _create_directory(self) -> None:
        for directory in (self._directory.parent, self._directory):
            directory.mkdir(mode=_PRIVATE_MODE, parents=True, exist_ok=True)

    def _load_segments(self) -> dict[Path, Segment]:
        segments = {}
        for path in sorted(self._directory.glob(f"*{_SUFFIX}")):
            try:
                if is_intact(path) and (segment := Segment.open(path)).version == self._version:
                    segments[path] = segment
            except (OSError, ValueError, TypeError) as error:
                log.warning("rebuilding part of the index: cannot load %s: %s", path, error)
        return segments

    def _claim_keys(self, segment: Segment, missing: dict[str, DocumentFile]) -> list[str]:
        """Remove from `missing`, and return, the keys whose entry in `segment` is up to date."""
        keys = segment.keys
        if segment.environment != self._environment:
            failed = {index for index, notes in segment.notes.items() if notes.errors}
            keys = [key for index, key in enumerate(keys) if index not in failed]
        return [key for key in keys if missing.pop(key, None)]

    def _write_segment(self, files: Sequence[IndexedFile]) -> tuple[Path, Segment]:
        path = self._directory / f"{os.urandom(8).hex()}{_SUFFIX}"
        data = encode_segment(files, self._version, self._environment)
        if not self._write_error:
            try:
                self._create_directory()  # `mrc cache --clear` may have deleted it
                with build_entry(path) as temporary_path:
                    temporary_path.write_bytes(data)
                return path, Segment.open(path)
            except (OSError, WriteError) as error:
                self._write_error = error
        return path, Segment(data)

    def _delete_other_files(self, segment_paths: Iterable[Path]) -> None:
        prefixes = tuple(path.name for path in segment_paths)  # of their manifests too
        for path in self._directory.glob("*"):
            try:
                if not path.name.startswith(prefixes):
                    remove_path(path)
            except OSError as error:  # Windows cannot delete a mapped file
                log.debug("cannot delete %s until a later update: %s", path, error)


def compute_environment_digest() -> str:
    """Hash the state of the directories that change when a library or an OCR program is added."""
    directories = [*site.getsitepackages(), site.getusersitepackages(), *os.get_exec_path()]
    directories.append(os.environ.get("TESSDATA_PREFIX", ""))
    if tesseract := shutil.which("tesseract"):
        share = Path(tesseract).resolve().parent.parent / "share"
        directories += map(str, [share / "tessdata", *share.glob("tesseract*/**/tessdata")])
    timestamps = [Path(path).stat().st_mtime_ns for path in filter(os.path.isdir, directories)]
    return compute_digest([timestamps, os.environ.get(TIMEOUT_VARIABLE)])


def _divert_transient(
    files: Iterable[IndexedFile], transient: list[IndexedFile]
) -> Iterator[IndexedFile]:
    """Yield the files to store, and append the others to `transient`."""
    for file in files:
        if file.is_transient:
            transient.append(file)
        else:
            yield file


def _batch_files(files: Iterable[IndexedFile]) -> Iterator[list[IndexedFile]]:
    batch, size = [], 0
    for file in files:
        batch.append(file)
        size += file.count_bytes()
        if size >= _SEGMENT_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
