"""Resolution of a SOURCE argument (stdin, a file, a directory or a data set name) to files."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mrc_cli.datasets.catalogue import CATALOGUE, Dataset
from mrc_cli.datasets.downloads import describe_local_directory, fetch_split, has_checksum
from mrc_cli.errors import MrcError, UsageError, create_unknown_name_error
from mrc_cli.records import Record

log = logging.getLogger(__name__)

_SPLIT_ALIASES = {
    "train": {"train", "training", "trainset"},
    "dev": {"dev", "devset", "development", "val", "valid", "validation"},
    "test": {"test", "testing", "testset"},
    "trial": {"trial"},
}
_DATA_SUFFIXES = {".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".gz"}
_SHARD_SUFFIX = re.compile(r"-\d+-of-\d+")
_GENRES = {"bc", "bn", "mz", "nw", "tc", "wb"}
_SAMPLES_DIRECTORY = Path(__file__).with_name("samples")


@dataclass(frozen=True)
class SourceFile:
    """A file to read (stdin if `path` is None), and the fields to add to its records."""

    path: Path | None
    fields: Record = field(default_factory=dict)

    @property
    def name(self) -> str:
        return "stdin" if self.path is None else str(self.path)


def resolve_source(source: str | Path, splits: Sequence[str] | None) -> list[SourceFile]:
    """Resolve `source` to its files, downloading them if necessary.

    Args:
        source: As for `load`.
        splits: The splits to select, where available, if `source` names none. None selects all.

    Raises:
        MrcError: The source or split is unknown, ambiguous or unavailable.
    """
    if str(source) == "-":
        return [SourceFile(None)]
    target, split = _parse_source(source)
    if isinstance(target, Path) and not target.is_dir():
        return [_build_source_file(target)]
    if isinstance(target, Path) and split and split not in _SPLIT_ALIASES:  # a custom --split name
        paths = [path for path in list_data_files(target) if path.name.partition(".")[0] == split]
        if len(paths) > 1:
            raise _create_ambiguity_error(target, split, paths)
        if paths:
            return [_build_source_file(paths[0], split)]
    name = target.name if isinstance(target, Dataset) else str(target)
    available = list(target.splits) if isinstance(target, Dataset) else list_splits(target)
    is_flat_directory = isinstance(target, Path) and not (available or split)
    if is_flat_directory and (onf_paths := _find_onf_files(Path(name))):
        return list(map(_build_source_file, onf_paths))
    if not available:
        raise UsageError(
            f"no file in {name} has train, dev or test in its name. Pass the path of one file."
        )
    requested = [split] if split else list_splits(source) if splits is None else splits
    selected = [split_name for split_name in requested if split_name in available]
    if not selected:
        raise UsageError(
            f"{name} has no {' or '.join(requested)} split. "
            f"Choose from: {', '.join(f'{name}:{split_name}' for split_name in available)}."
        )
    if isinstance(target, Dataset):
        return [file for split_name in selected for file in _resolve_dataset(target, split_name)]
    return [
        _build_source_file(path, split_name)
        for split_name in selected
        for path in _find_split_files(target, split_name)
    ]


def log_unverified_splits(files: list[SourceFile]) -> None:
    """Log each data set split in `files` whose local copy fails checksum verification."""
    unverified = (file.fields for file in files if file.fields.get("official_data") is False)
    for name in dict.fromkeys(f"{fields['dataset']}:{fields['split']}" for fields in unverified):
        log.info("this copy of %s is not verified as the official one", name)


def list_splits(source: str | Path) -> list[str]:
    """List the splits of a data set or directory. A local copy limits them to those it has."""
    if str(source) == "-":
        return []
    target, split = _parse_source(source)
    if split:
        return []
    if isinstance(target, Dataset):
        return [name for name in target.splits if _find_local_files(target, name)] or list(
            target.splits
        )
    if not target.is_dir():
        return []
    file_splits = {split for path in list_data_files(target) for split in find_split_names(path)}
    return [name for name in _SPLIT_ALIASES if name in file_splits or _find_onf_files(target, name)]


def _find_onf_files(directory: Path, split: str | None = None) -> list[Path]:
    """Find `.onf` files. OntoNotes has one file per document, so a split is a directory."""
    roots = (
        [path for path in directory.iterdir() if split in find_split_names(path)]
        if split
        else [directory]
    )
    return sorted(path for root in roots for path in root.rglob("[!.]*.onf"))


def _infer_genre(path: Path) -> Record:
    """Return the `genre` field that an `.onf` file's directory names imply, if any."""
    path_parts = path.resolve().parts if path.suffix == ".onf" else ()
    return next(({"genre": name} for name in reversed(path_parts) if name in _GENRES), {})


def list_data_files(directory: Path) -> list[Path]:
    """List the top-level data files, excluding hidden files and Excel's lock files."""
    return sorted(
        path
        for path in directory.iterdir()
        if path.suffix.lower() in _DATA_SUFFIXES
        and not path.name.startswith((".", "~$"))
        and path.is_file()
    )


def _parse_source(source: str | Path) -> tuple[Path | Dataset, str | None]:
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"source must be a data set name or a path, not a {type(source).__name__}")
    text = str(source)
    if not text:
        raise UsageError("the source is empty. Pass a data set name, a path, or - for stdin.")
    if Path(text).exists():
        return Path(text), None
    name, _, split = text.rpartition(":") if ":" in text else (text, "", "")
    split = next(
        (split_name for split_name, words in _SPLIT_ALIASES.items() if split in words), split
    )
    if name and Path(name).is_dir():
        return Path(name), split or None
    if name in CATALOGUE:
        return CATALOGUE[name], split or None
    if re.search(r"[/\\]|\.[A-Za-z]", text) or Path(name).exists():
        raise UsageError(f"{text}: no such file or directory")
    raise create_unknown_name_error("file or data set", name, CATALOGUE)


def find_split_names(path: Path) -> list[str]:
    words = set(re.findall(r"[a-z]+", path.name.lower()))
    return [split for split, aliases in _SPLIT_ALIASES.items() if words & aliases]


def _find_split_files(directory: Path, split: str) -> list[Path]:
    """Find the single file, or the shards of one file, whose name contains `split`."""
    paths = [path for path in list_data_files(directory) if split in find_split_names(path)]
    has_several_files = len({_SHARD_SUFFIX.sub("", path.name) for path in paths}) > 1
    if has_several_files or any(len(find_split_names(path)) > 1 for path in paths):
        raise _create_ambiguity_error(directory, split, paths)
    return paths or _find_onf_files(directory, split)


def _create_ambiguity_error(directory: Path, split: str, paths: list[Path]) -> UsageError:
    names = ", ".join(path.name for path in paths)
    return UsageError(
        f"the {split} split of {directory} is ambiguous: {names}. Pass the path of one file."
    )


def _build_dataset_fields(dataset: Dataset, split: str, is_official: bool = True) -> Record:
    fields: Record = {"lang": dataset.lang, "dataset": dataset.name, "split": split}
    return fields if is_official else {**fields, "official_data": False}


def _build_source_file(path: Path, split: str | None = None) -> SourceFile:
    """Build a `SourceFile`, attributed to a benchmark if its name and checksum both match."""
    for _, dataset in CATALOGUE.items():
        checksum = dataset.checksums.get(path.name)
        for split_name, names in dataset.files.items():
            if checksum and path.name in names and path.is_file() and has_checksum(path, checksum):
                return SourceFile(path, _build_dataset_fields(dataset, split_name))
    return SourceFile(path, ({"split": split} if split else {}) | _infer_genre(path))


def _resolve_dataset(dataset: Dataset, split: str) -> list[SourceFile]:
    if dataset.bundled:
        return [
            SourceFile(_SAMPLES_DIRECTORY / name, _build_dataset_fields(dataset, split))
            for name in dataset.files[split]
        ]
    if paths := _find_local_files(dataset, split):
        is_official = _are_official(dataset, split, paths)
        return [
            SourceFile(
                path, _build_dataset_fields(dataset, split, is_official) | _infer_genre(path)
            )
            for path in paths
        ]
    if dataset.address is None:
        entry_type = "file" if dataset.files[split] else "directory"
        raise MrcError(
            f"{dataset.name} needs a signed agreement. Get it from {dataset.obtain_from} and put "
            f"its files, with {split} in the {entry_type} name, in "
            f"{describe_local_directory(dataset)}"
        )
    paths = fetch_split(dataset, split, _find_local_archive(dataset))
    return [SourceFile(path, _build_dataset_fields(dataset, split)) for path in paths]


def _find_local_directory(dataset: Dataset) -> Path | None:
    root = os.environ.get("MRC_DATA_DIR")
    directory = Path(root).expanduser() / dataset.directory_name if root else None
    return directory if directory and directory.is_dir() else None


def _find_local_files(dataset: Dataset, split: str) -> list[Path]:
    """Find a split in `MRC_DATA_DIR`: by official name, by split name, then in subdirectories."""
    directory = _find_local_directory(dataset)
    if directory is None:
        return []
    names = dataset.files[split]
    paths = [directory / name for name in names if (directory / name).is_file()]
    if not paths and dataset.family is None:
        paths = _find_split_files(directory, split)
    return paths or [path for name in names for path in sorted(directory.rglob(name))[:1]]


def _find_local_archive(dataset: Dataset) -> Path | None:
    directory = _find_local_directory(dataset)
    if directory is None or dataset.archive is None or not (directory / dataset.archive).is_file():
        return None
    archive = directory / dataset.archive
    checksum = dataset.checksums.get(dataset.archive)
    if checksum and not has_checksum(archive, checksum):
        raise MrcError(
            f"{archive} does not have the official checksum. To use it anyway, unpack it there."
        )
    return archive


def _are_official(dataset: Dataset, split: str, paths: list[Path]) -> bool:
    if not dataset.checksums:
        return True  # no checksum to compare with
    checksums = [dataset.checksums.get(name) for name in dataset.files[split]]
    return len(paths) == len(checksums) and all(
        checksum and has_checksum(path, checksum)
        for path, checksum in zip(paths, checksums, strict=True)
    )
