"""Atomic file writes: a kill, power failure or full disk never leaves a partial file."""

import errno
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from zlib import crc32

from mrc_cli.errors import MrcError

_TEMPORARY_NAME = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial", re.DOTALL)
_MAX_STEM_LENGTH = 50  # characters, so that a temporary name fits in 255 bytes
_WRITE_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EBADF}
_RUST_IO_ERROR = re.compile(r"([^:]+) \(os error \d+\)")  # from safetensors and tokenizers


class WriteError(MrcError):
    """The operating system reported an error for a write."""


@contextmanager
def translate_write_errors(path: Path | str) -> Iterator[None]:
    """Re-raise write errors, such as a full disk, as a `WriteError` that names `path`."""
    try:
        yield
    except MrcError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and (
            error.errno in _WRITE_ERRNOS or is_temporary_path(Path(str(error.filename)))
        ):
            raise WriteError(f"could not write {path}: {error.strerror}") from error
        if match := _RUST_IO_ERROR.search(str(error)):
            raise WriteError(f"could not write {path}: {match[1].strip()}") from error
        raise


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which replaces `path` on success.

    Temporary files left by killed writers of the same path are then deleted.
    """
    target = path.resolve()  # replace a symlink's target, not the symlink
    stem = target.name
    if len(stem) > _MAX_STEM_LENGTH:
        stem = f"{stem[:_MAX_STEM_LENGTH]}{crc32(os.fsencode(stem)):x}"
    temporary_path = target.with_name(f".{stem}.{os.urandom(4).hex()}.partial")
    with translate_write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            sync_files(temporary_path)  # the contents must be durable before the rename
            if target.exists():
                shutil.copymode(target, temporary_path)
            if target.is_dir():
                target.rmdir()  # Windows cannot replace a directory, even an empty one
            temporary_path.replace(target)
        finally:
            remove_path(temporary_path)
    with suppress(OSError):  # stale files may belong to another user
        for stale_path in target.parent.glob(".*.partial"):
            if (match := _TEMPORARY_NAME.fullmatch(stale_path.name)) and match[1] == stem:
                remove_path(stale_path)


def is_temporary_path(path: Path) -> bool:
    return bool(_TEMPORARY_NAME.fullmatch(path.name))


def list_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or all files under a directory, sorted."""
    return [path] if path.is_file() else sorted(f for f in path.rglob("*") if f.is_file())


def compute_sha256(path: Path) -> str:
    import hashlib  # loads OpenSSL, which most commands do not need

    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sync_files(path: Path) -> None:
    """Call `fsync` on a file, or on all files under a directory."""
    for file in list_files(path):
        with file.open("ab") as stream:
            os.fsync(stream.fileno())


def remove_path(path: Path) -> None:
    """Delete a file or a directory, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()
