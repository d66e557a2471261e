"""Initialisation of a network's components from an encoder, word vectors or an earlier run."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import pad

from mrc_cli import runs
from mrc_cli.errors import UsageError
from mrc_cli.features.pinyin import load_subword_tokenizer
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.features.words import Vocabulary, count_document_frequencies
from mrc_cli.models import loading
from mrc_cli.models.featurisers import build_tokenizer, load_settings
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.layers.words import WordVectors
from mrc_cli.models.loading import ModelComponents
from mrc_cli.models.network import Network
from mrc_cli.models.settings import RANDOM_VECTORS, HeadSettings, VectorSettings
from mrc_cli.models.vectors import read_vectors
from mrc_cli.settings import EncoderSettings, Needs, Settings
from mrc_cli.training.splits import DataSplits, list_record_texts
from mrc_cli.training.student_initialisation import initialise_student

# Rarer words get no random vector, so that the unknown-word vector is trained too.
_MIN_DOCUMENT_FREQUENCY = 2

log = logging.getLogger(__name__)


class _PretrainedComponents(NamedTuple):
    """The components loaded from --encoder."""

    encoder: PretrainedEncoder | None = None
    subword_tokenizer: SubwordTokenizer | None = None
    vectors: WordVectors | None = None
    vocabulary: Vocabulary | None = None
    network: Network | None = None  # only from a run of the same reader


def initialise_components(
    manifest: runs.Manifest, settings: Settings, encoder_directory: Path | None, splits: DataSplits
) -> ModelComponents:
    """Build the components of a new network. `encoder_directory` is a checkpoint or a run."""
    torch.manual_seed(settings.seed)  # for randomly initialised heads and vectors
    pretrained = _PretrainedComponents()
    if encoder_directory and runs.is_run(encoder_directory):
        pretrained = _load_from_run(runs.Run.open(encoder_directory), manifest.model, settings)
    elif encoder_directory:
        checkpoint = loading.load_checkpoint(encoder_directory, settings.encoder or "")
        pretrained = _PretrainedComponents(*checkpoint)
    encoder, subword_tokenizer, vectors, vocabulary, network = pretrained
    if encoder and subword_tokenizer and isinstance(settings, EncoderSettings):
        initialise_student(encoder, subword_tokenizer, settings, manifest.languages)

    layers: dict[str, torch.nn.Module] = {}
    if Needs.VECTORS in settings.needs:
        assert isinstance(settings, VectorSettings)
        if vectors is None and settings.vectors:
            vectors, vocabulary = _create_word_vectors(settings, splits, manifest.languages)
        elif vectors is None:
            if not (encoder and subword_tokenizer):
                raise UsageError(
                    f"--encoder {encoder_directory} has neither word vectors nor an encoder. "
                    "Pass --vectors, or another --encoder."
                )
            vocabulary = Vocabulary(subword_tokenizer.tokenizer)
            vectors = _project_embeddings(encoder, vocabulary.size - 1, settings.vector_width)
        layers["vectors"] = vectors
    if encoder and Needs.ENCODER in settings.needs:
        layers["encoder"] = encoder
    tokenizer = build_tokenizer(
        settings,
        manifest.languages,
        subword_tokenizer if Needs.ENCODER in settings.needs else None,
        vocabulary if Needs.VECTORS in settings.needs else None,
    )
    return ModelComponents(tokenizer, layers, dict(network.named_parameters()) if network else {})


def _load_from_run(run: runs.Run, model: str, settings: Settings) -> _PretrainedComponents:
    network, run_settings = loading.load_network(run), load_settings(run.manifest)
    loaded = _PretrainedComponents(network=network if run.manifest.model == model else None)
    if encoder := network.find_module(PretrainedEncoder):
        if isinstance(run_settings, HeadSettings):
            encoder.config.has_answer_head |= run_settings.pointer_loss and not run_settings.teacher
        else:
            encoder.config.has_answer_head |= isinstance(run_settings, EncoderSettings)
        subword_tokenizer = load_subword_tokenizer(run.path)
        loaded = loaded._replace(encoder=encoder, subword_tokenizer=subword_tokenizer)
    elif Needs.ENCODER in settings.needs:
        raise UsageError(
            f"{run.path} is a run of {run.manifest.model}, which has no encoder. "
            "Pass one with --encoder."
        )
    requested_vectors = settings.vectors if isinstance(settings, VectorSettings) else None
    if requested_vectors not in (None, run.manifest.settings.get("vectors")):
        log.info("%s was trained with other word vectors, so its layers are not reused", run.path)
        return loaded._replace(network=None)
    if vectors := network.find_module(WordVectors):
        vectors.requires_grad_(requested_vectors == RANDOM_VECTORS)
        return loaded._replace(vectors=vectors, vocabulary=Vocabulary.load(run.path))
    return loaded


def _project_embeddings(encoder: PretrainedEncoder, row_count: int, width: int) -> WordVectors:
    """Project the encoder's embedding table onto its first `width` principal components."""
    table = encoder.model.get_input_embeddings().weight.detach()[:row_count]  # it may be padded
    table = pad(table - table.mean(0), (0, 0, 0, row_count - len(table)))
    principal_components = torch.linalg.eigh(table.T @ table).eigenvectors.flip(1)[:, :width]
    return _create_frozen_vectors(table @ principal_components)


def _create_word_vectors(
    settings: VectorSettings, splits: DataSplits, languages: list[str]
) -> tuple[WordVectors, Vocabulary]:
    texts = [text for record in splits.train for text in list_record_texts(record)]
    frequencies = count_document_frequencies(texts, languages)
    if settings.vectors == RANDOM_VECTORS:
        words = [word for word, count in frequencies.items() if count >= _MIN_DOCUMENT_FREQUENCY]
        table = torch.randn(1 + len(words), settings.vector_width)
        table[0] = 0
        return WordVectors(table, trainable=True), Vocabulary.from_words(words)
    vectors = read_vectors(Path(settings.vectors or ""), frequencies)
    covered_count = len(frequencies.keys() & vectors)
    log.info("%s has %s of the data's %s words", settings.vectors, covered_count, len(frequencies))
    table = torch.from_numpy(np.stack([*vectors.values()]))
    return _create_frozen_vectors(table), Vocabulary.from_words(vectors)


def _create_frozen_vectors(table: torch.Tensor) -> WordVectors:
    """Scale `table` to unit RMS, as new layers expect, and prepend a zero row for padding."""
    table = table / table.square().mean().sqrt().clamp(min=1e-12)
    return WordVectors(torch.cat([torch.zeros_like(table[:1]), table]), trainable=False)
