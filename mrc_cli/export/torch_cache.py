"""The cache of readers converted to `TransformerReader`, which a GPU loads without transformers."""

import logging
from pathlib import Path

import orjson
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from mrc_cli import runs
from mrc_cli.cache import build_entry, is_intact, lock_entry
from mrc_cli.errors import MrcError, describe_exception
from mrc_cli.export.cache import METADATA_FILE, get_export_directory, prune_exports
from mrc_cli.models.bert import Bert
from mrc_cli.models.layers.transformer import TransformerConfig, TransformerReader, convert_model
from mrc_cli.models.network import collate_windows
from mrc_cli.runtimes.model_loaders import LoadedModel, ModelLoader

_VERSION = 1  # increment when the conversion of an unchanged model changes
_SCORE_TOLERANCE = 1e-3
_CACHE_ERRORS = (MrcError, OSError, SafetensorError)

log = logging.getLogger(__name__)


def load_converted_model(loader: ModelLoader) -> LoadedModel:
    """Load a model for prediction, converting and caching it if it is a plain BERT or RoBERTa."""
    float_directory = get_export_directory(loader, None)
    directory = float_directory.with_name(f"{float_directory.name}-torch{_VERSION}")
    if is_intact(directory):
        try:
            return _read_model(loader, directory)
        except (*_CACHE_ERRORS, ValueError, KeyError) as error:  # damaged, or deleted meanwhile
            log.info("rebuilding the conversion %s: %s", directory, describe_exception(error))
    model = loader.load()
    if (network := _convert_network(model)) is None:
        return model
    try:
        with lock_entry(directory.parent):
            prune_exports(directory)
            _write_model(loader, model, network, directory)
    except _CACHE_ERRORS as error:
        log.warning("%s is not cached, so it will load slowly again: %s", loader.name, error)
    return LoadedModel(network, model.featuriser, model.languages)


@torch.no_grad()
def _convert_network(model: LoadedModel) -> TransformerReader | None:
    """Return the converted network, or None unless it reproduces the scores of a padded batch."""
    original = model.network
    if type(original) is not Bert or not (converted := convert_model(original.encoder.model)):
        return None
    network, featuriser = TransformerReader(*converted).eval(), model.featuriser
    contexts = ("Ann came at 9.", "Nobody came on 1 May, but Bo and Li came on 2 May.")
    batch = collate_windows(
        [featuriser.build_sample_window("Who came?", context).inputs for context in contexts]
    )
    actual, expected = (torch.cat(reader.point(batch)) for reader in (network, original))
    return network if torch.allclose(actual, expected, rtol=0, atol=_SCORE_TOLERANCE) else None


def _write_model(
    loader: ModelLoader, model: LoadedModel, network: TransformerReader, directory: Path
) -> None:
    metadata = {
        "model": loader.identity,
        "config": network.encoder.config._asdict(),
        "window_config": model.featuriser.window_config,
        "languages": model.languages,
    }
    with build_entry(directory) as temporary_directory:
        temporary_directory.mkdir()
        save_file(network.encoder.state_dict(), temporary_directory / runs.WEIGHTS_FILE)
        model.featuriser.tokenizer.save(temporary_directory)
        (temporary_directory / METADATA_FILE).write_bytes(orjson.dumps(metadata))


def _read_model(loader: ModelLoader, directory: Path) -> LoadedModel:
    metadata = orjson.loads((directory / METADATA_FILE).read_bytes())
    weights = load_file(directory / runs.WEIGHTS_FILE)
    network = TransformerReader(TransformerConfig(**metadata["config"]), weights).eval()
    featuriser = loader.load_featuriser(directory, metadata["window_config"])
    return LoadedModel(network, featuriser, tuple(metadata["languages"]))
