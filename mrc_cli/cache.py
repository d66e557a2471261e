"""The user's cache: downloads, exported networks, document indexes and segmenter dictionaries.

An entry is a file or a directory. It is valid only while it matches its manifest, which is written
after it and lists each file's size, modification time and checksum.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from zlib import crc32

import orjson
import platformdirs

from mrc_cli.files import WriteError, list_files, remove_path, write_atomically

CACHE_SECTIONS = ("exports", "indexes", "datasets", "checkpoints", "jieba", "ocr")
_CHUNK_BYTES = 2**20
_MANIFEST_SUFFIX = ".seal"
_RELOCATION_HINT = "MRC_CACHE_DIR to move the cache"


def get_cache_directory(section: str = "") -> Path:
    """Return the directory of one cache section, which may not exist yet."""
    override = os.environ.get("MRC_CACHE_DIR")
    # Use a subdirectory: MRC_CACHE_DIR may already contain unrelated `datasets` or `checkpoints`.
    root = Path(override, "mrc").expanduser() if override else platformdirs.user_cache_path("mrc")
    return root / section


def compute_digest(value: object) -> str:
    """Hash the representation of `value`, for use as a cache key."""
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def get_or_build_entry(entry: Path, build: Callable[[Path], object]) -> Path:
    """Return `entry`. If it is missing or corrupt, first call `build` with a path to write to."""
    if not is_intact(entry):
        with lock_entry(entry):
            if not is_intact(entry):  # another process may have built it while we waited
                with build_entry(entry) as temporary_path:
                    build(temporary_path)
    return entry


@contextmanager
def lock_entry(path: Path) -> Iterator[None]:
    """Hold an inter-process lock on `path`. The OS releases it if the process is killed."""
    from filelock import FileLock

    with ExitStack() as stack:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_name(f"{path.name}.lock")))
        except OSError as error:
            raise WriteError(
                f"could not write {path}: {error.strerror}. Set {_RELOCATION_HINT}."
            ) from error
        yield


@contextmanager
def build_entry(entry: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `entry` on success. The caller must hold its lock."""
    remove_path(_get_manifest_path(entry))
    remove_path(entry)
    try:
        with write_atomically(entry) as temporary_path:
            yield temporary_path
        manifest = {
            name: [*_get_size_and_mtime(file), _compute_checksum(file)]
            for name, file in _list_entry_files(entry)
        }
        with write_atomically(_get_manifest_path(entry)) as temporary_path:
            temporary_path.write_bytes(orjson.dumps(manifest))
    except WriteError as error:
        raise WriteError(
            f"{error}. Run `mrc cache --clear` to free space, or set {_RELOCATION_HINT}."
        ) from error


def is_intact(entry: Path) -> bool:
    """Return whether `entry` matches its manifest.

    A file whose size and modification time are unchanged is not read.
    """
    try:
        manifest, files = (
            orjson.loads(_get_manifest_path(entry).read_bytes()),
            dict(_list_entry_files(entry)),
        )
        return files.keys() == manifest.keys() and all(
            _get_size_and_mtime(files[name]) == (size, mtime)
            or _compute_checksum(files[name]) == checksum
            for name, (size, mtime, checksum) in manifest.items()
        )
    except (OSError, ValueError, TypeError, AttributeError):
        return False


def list_cache_sections(clear: bool = False) -> list[dict[str, object]]:
    """Return the path and size of each cache section. With `clear`, also delete its entries."""
    rows: list[dict[str, object]] = []
    for section in CACHE_SECTIONS:
        directory, size = get_cache_directory(section), 0
        for file in list_files(directory):
            with suppress(FileNotFoundError):  # another process's temporary file
                size += file.stat().st_size
        rows.append({"part": section, "path": str(directory), "megabytes": round(size / 1e6, 1)})
        if clear and directory.is_dir():
            for entry in directory.iterdir():
                remove_path(entry)
    return [row | {"cleared": True} for row in rows] if clear else rows


def _get_manifest_path(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}{_MANIFEST_SUFFIX}")


def _list_entry_files(entry: Path) -> list[tuple[str, Path]]:
    return [(file.relative_to(entry.parent).as_posix(), file) for file in list_files(entry)]


def _get_size_and_mtime(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def _compute_checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            checksum = crc32(chunk, checksum)
    return checksum
