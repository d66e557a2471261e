"""The cache of exported networks: exports/MODEL/FINGERPRINT-PRECISION/ in the user's cache."""

import logging
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import orjson

from mrc_cli.cache import (
    build_entry,
    compute_digest,
    get_cache_directory,
    get_or_build_entry,
    is_intact,
    lock_entry,
)
from mrc_cli.errors import ExportError, MrcError, describe_exception
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.files import WriteError, compute_sha256, remove_path, write_atomically
from mrc_cli.runtimes.engine import Engine
from mrc_cli.runtimes.model_loaders import LoadedModel, ModelLoader
from mrc_cli.runtimes.onnx_runtime import OnnxRuntime, open_session

_VERSION = 4  # increment when the export of an unchanged model changes
_GRAPH_FILE, METADATA_FILE = "network.onnx", "export.json"
_CHECKSUMS_FILE = "checksums.json"
_PROBE_SIZE = 64
_SESSION_STARTUP_SECONDS = 0.025

log = logging.getLogger(__name__)


def get_export_directory(loader: ModelLoader, weight_limit: int | None) -> Path:
    fingerprint = compute_digest([_VERSION, loader.fingerprint, _get_file_checksums(loader)])
    precision = "float" if weight_limit is None else f"int{weight_limit.bit_length() + 1}"
    return _get_model_directory(loader) / f"{fingerprint}-{precision}"


def open_exported_engine(loader: ModelLoader, exact: bool) -> Engine:
    """Open the model's export, building it first if the cache has none.

    Raises:
        ExportError: The export failed, now or in an earlier process, or cannot be written.
    """
    try:
        return _open_or_build(loader, None if exact else detect_int8_weight_limit())
    except WriteError as error:
        raise ExportError(str(error)) from error
    except MrcError:
        raise
    except Exception as error:  # onnx and onnxruntime have no common exception class
        raise ExportError(describe_exception(error)) from error


def _open_or_build(loader: ModelLoader, weight_limit: int | None) -> Engine:
    directory = get_export_directory(loader, weight_limit)
    was_cached = is_intact(directory)
    if was_cached:
        try:
            return _open_export(loader, directory)
        except ExportError:
            raise
        except Exception as error:  # written by other library versions, or deleted meanwhile
            log.info("rebuilding the export %s: %s", directory, describe_exception(error))
    with lock_entry(directory.parent):
        if was_cached or not is_intact(directory):  # another process may have built it meanwhile
            prune_exports(directory)
            _build_export(loader, directory, weight_limit)
        return _open_export(loader, directory)


def _get_model_directory(loader: ModelLoader) -> Path:
    return get_cache_directory("exports") / compute_digest(loader.identity)


def _get_file_checksums(loader: ModelLoader) -> dict[str, str]:
    """Get the checksums of `loader.files`, which are read only if their metadata has changed.

    Metadata alone cannot identify an export: retrained weights may keep their size and mtime,
    while `chmod` changes the ctime of identical weights.
    """
    if not loader.files:
        return {}
    statuses = {file.name: file.stat() for file in loader.files}
    metadata_digest = compute_digest(
        [
            (name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for name, stat in statuses.items()
        ]
    )
    path = _get_model_directory(loader) / _CHECKSUMS_FILE
    with suppress(OSError, ValueError, KeyError, TypeError):  # a cache miss
        return dict(orjson.loads(path.read_bytes())[metadata_digest])
    checksums = {file.name: compute_sha256(file) for file in loader.files}
    # With a read-only cache, each process computes them again.
    with suppress(WriteError, OSError), write_atomically(path) as temporary_path:
        temporary_path.write_bytes(orjson.dumps({metadata_digest: checksums}))
    return checksums


@cache
def detect_int8_weight_limit() -> int:
    """Return 127, or 63 on a CPU whose int8 products overflow, such as x86 without VNNI.

    Running one product is more reliable and portable than reading the CPU's flags.
    """

    def write_probe(path: Path) -> None:
        from mrc_cli.export.quantisation import build_overflow_probe

        path.write_bytes(build_overflow_probe(_PROBE_SIZE))

    # The probe is cached because onnx is slow to import.
    probe = get_or_build_entry(get_cache_directory("exports") / "probe.onnx", write_probe)
    inputs = np.full((_PROBE_SIZE, _PROBE_SIZE), 255, np.uint8)
    (sums,) = open_session(probe).run(None, {"input": inputs})
    return 127 if (sums == 255 * 127 * _PROBE_SIZE).all() else 63


def prune_exports(directory: Path) -> None:
    """Delete this model's outdated exports, and those of model directories that no longer exist."""
    fingerprint = directory.name.partition("-")[0]
    for entry in directory.parent.glob("*"):
        if not entry.name.startswith((fingerprint, _CHECKSUMS_FILE)):
            with suppress(OSError):  # Windows keeps a file that another process has open
                remove_path(entry)
    for metadata_path in list(get_cache_directory("exports").glob(f"*/*/{METADATA_FILE}")):
        with suppress(OSError, ValueError, KeyError):  # a corrupt entry is rebuilt on use
            model = Path(orjson.loads(metadata_path.read_bytes())["model"])
            if model.is_absolute() and not model.exists():
                remove_path(metadata_path.parent.parent)


def _open_export(loader: ModelLoader, directory: Path) -> Engine:
    metadata = orjson.loads((directory / METADATA_FILE).read_bytes())
    if metadata["failure"]:
        raise ExportError(f"{metadata['failure']} (`mrc cache --clear` retries the export)")
    with ThreadPoolExecutor(1) as executor:
        runtime = executor.submit(OnnxRuntime, directory / _GRAPH_FILE, metadata["allows_threads"])
        # Loading the tokenizer holds the GIL, so wait for the runtime to reach native code.
        wait([runtime], _SESSION_STARTUP_SECONDS)
        featuriser = loader.load_featuriser(directory, metadata["window_config"])
    languages = tuple(metadata["languages"])
    return loader.build_engine(featuriser, runtime.result(), languages)


def _build_export(loader: ModelLoader, directory: Path, weight_limit: int | None) -> None:
    model = loader.load()
    precision = "float" if weight_limit is None else "int8"
    log.info("exporting %s with %s weights for this CPU; this happens once", loader.name, precision)
    with build_entry(directory) as temporary_directory:
        temporary_directory.mkdir()
        failure = _try_export(model, temporary_directory, weight_limit)
        model.featuriser.tokenizer.save(temporary_directory)
        metadata = {
            "model": loader.identity,
            "failure": failure,
            "window_config": model.featuriser.window_config,
            "languages": model.languages,
            # Multithreading changes the last digit of some word-level readers' scores.
            "allows_threads": isinstance(model.featuriser.tokenizer, SubwordTokenizer),
        }
        (temporary_directory / METADATA_FILE).write_bytes(orjson.dumps(metadata))


def _try_export(model: LoadedModel, directory: Path, weight_limit: int | None) -> str | None:
    """Export into `directory`, or leave it empty and return the cause of the failure."""
    from mrc_cli.export.onnx_export import export_network

    try:
        export_network(model, directory / _GRAPH_FILE, weight_limit)
    except (OSError, MemoryError, ImportError):
        raise  # caused by the machine and not by the model, so it is not cached
    except Exception as error:  # tracing runs the model's code, which can raise anything
        remove_path(directory)
        directory.mkdir()
        return str(error) if isinstance(error, ExportError) else describe_exception(error)
    return None
