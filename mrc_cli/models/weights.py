"""Read and write safetensors files atomically, with metadata and a checksum."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

import orjson
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from mrc_cli.errors import MrcError
from mrc_cli.files import write_atomically
from mrc_cli.models.migration import migrate_tensor_names
from mrc_cli.models.network import Network
from mrc_cli.records import Record
from mrc_cli.runs import FORMAT_VERSION

# The header field for the run format of the tensor names. Format 1 files do not have it.
_FORMAT_FIELD = "mrc_format"


@contextmanager
def _write_tensor_file(path: Path) -> Iterator[Path]:
    with write_atomically(path) as temporary_path:
        # safetensors creates files with mode 0600; use the umask, so that runs can be shared.
        temporary_path.touch()
        default_mode = temporary_path.stat().st_mode
        yield temporary_path
        temporary_path.chmod(default_mode)


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise MrcError(f"{path} is damaged: {error}") from error


def _compute_checksum(tensors: Mapping[str, torch.Tensor], metadata_json: str) -> str:
    checksum = crc32(metadata_json.encode())
    for name, tensor in sorted(tensors.items()):
        checksum = crc32(f"{name} {tensor.dtype} {list(tensor.shape)}".encode(), checksum)
        checksum = crc32(tensor.flatten().view(torch.uint8).numpy().data, checksum)
    return f"{checksum:08x}"


def save_tensors(tensors: Mapping[str, torch.Tensor], metadata: Record, path: Path) -> None:
    cpu_tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    metadata_json = orjson.dumps(metadata).decode()
    header = {"mrc": metadata_json, "crc32": _compute_checksum(cpu_tensors, metadata_json)}
    with _write_tensor_file(path) as temporary_path:
        save_file(cpu_tensors, temporary_path, header | {_FORMAT_FIELD: str(FORMAT_VERSION)})


def load_tensors(path: Path, network: Network, prefix: str = "") -> dict[str, torch.Tensor]:
    """Load a file's tensors, migrating those of `network` to their current names.

    The format is read from the file and not from the manifest, since a format 1 run that was
    resumed or calibrated can have files of both formats.

    Args:
        path: A safetensors file.
        network: The network whose tensors the file stores.
        prefix: The prefix of the network's tensor names in the file.
    """
    with translate_read_errors(path), safe_open(path, "pt") as file:
        tensors, header = load_file(path), file.metadata() or {}
    return tensors if _FORMAT_FIELD in header else migrate_tensor_names(tensors, network, prefix)


def verify_checksum(path: Path) -> None:
    """Raise MrcError if the file exists, stores a checksum and does not match it."""
    if not path.is_file():
        return
    with translate_read_errors(path), safe_open(path, "pt") as file:
        header = file.metadata()
        if "crc32" in header and header["crc32"] != _compute_checksum(
            load_file(path), header["mrc"]
        ):
            raise MrcError(
                f"{path} is damaged: its contents do not match its checksum {header['crc32']}. "
                f"Restore it from a backup, or train again with --recipe {path.parent}."
            )


def _get_storage_key(name: str, tensor: torch.Tensor) -> object:
    """Return a key that is equal only for tied tensors."""
    return (tensor.data_ptr(), tensor.shape) if tensor.numel() else name


def _get_unique_tensors(network: Network) -> dict[str, torch.Tensor]:
    """Return the state dict with each tied tensor once, under its alphabetically first name.

    safetensors' `save_model` and `load_model` do this too, but reject tensors that are disjoint
    views of one buffer, as an RNN's weights are under cuDNN.
    """
    entries: dict[object, tuple[str, torch.Tensor]] = {}
    for name, tensor in sorted(network.state_dict().items()):
        entries.setdefault(_get_storage_key(name, tensor), (name, tensor))
    return dict(entries.values())


def save_weights(network: Network, path: Path, metadata: Record) -> None:
    """Save the weights and `metadata` in one file, so that both are replaced atomically."""
    save_tensors(_get_unique_tensors(network), metadata, path)


def load_weights(network: Network, path: Path) -> None:
    """Copy the weights that `save_weights` wrote into `network`, in place.

    Raises:
        MrcError: The file is unreadable, or its tensor names or shapes do not match `network`.
    """
    tensors = load_tensors(path, network)
    keys = {name: _get_storage_key(name, tensor) for name, tensor in network.state_dict().items()}
    stored_keys = {keys.get(name) for name in tensors}
    if missing_names := [name for name, key in keys.items() if key not in stored_keys]:
        raise MrcError(f"{path} is damaged: it has no tensor {missing_names[0]}")
    if unexpected_names := sorted(tensors.keys() - keys.keys()):
        raise MrcError(f"{path} is damaged: it has an unexpected tensor {unexpected_names[0]}")
    try:
        network.load_state_dict(tensors, strict=False)  # a tied tensor is stored under one name
    except RuntimeError as error:  # a heading, then one line for each shape mismatch
        raise MrcError(f"{path} is damaged: {str(error).splitlines()[-1].strip()}") from error


def read_metadata(path: Path) -> Record | None:
    if not path.is_file():
        return None
    with translate_read_errors(path), safe_open(path, "pt") as file:
        metadata: Record = orjson.loads(file.metadata()["mrc"])
    return metadata
