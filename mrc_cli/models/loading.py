"""Load networks and tokenizers from checkpoints and runs, without executing code from either."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson
import torch
import transformers
from tokenizers import normalizers
from transformers import AutoConfig, AutoModelForQuestionAnswering, AutoTokenizer

from mrc_cli import runs
from mrc_cli.errors import MrcError, describe_exception
from mrc_cli.features.pinyin import LETTER_IDS_FILE, PinyinTable, PinyinTokenizer
from mrc_cli.features.subwords import SubwordTokenizer
from mrc_cli.features.windows import Tokenizer
from mrc_cli.features.words import Vocabulary
from mrc_cli.models import MODELS
from mrc_cli.models.compatibility import PROBE_PAIR, verify_compatibility
from mrc_cli.models.featurisers import load_settings, load_tokenizer
from mrc_cli.models.layers.pretrained import CHINESE_BERT_TYPE, PretrainedEncoder
from mrc_cli.models.layers.words import WordVectors
from mrc_cli.models.network import Network
from mrc_cli.models.settings import RANDOM_VECTORS, VectorSettings
from mrc_cli.models.weights import load_weights
from mrc_cli.settings import Needs, Settings

# `load_checkpoint` reports the loading problems that matter, such as missing weights.
transformers.logging.set_verbosity(logging.ERROR)
transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class ModelComponents:
    """The tokenizer and pre-trained layers from which a network is built.

    Attributes:
        layers: The `encoder` and `vectors` arguments of the network, as its settings require.
        initial_weights: The parameters of the run that is being fine-tuned, if any.
    """

    tokenizer: Tokenizer
    layers: dict[str, Any]
    initial_weights: dict[str, torch.Tensor] = field(default_factory=dict)

    @property
    def encoder(self) -> PretrainedEncoder | None:
        return self.layers.get("encoder")

    def build_network(self, model: str, settings: Settings) -> Network:
        network: Network = MODELS[model].load()(settings=settings, **self.layers)
        return network

    def save(self, directory: Path) -> None:
        self.tokenizer.save(directory)
        if self.encoder:
            self.encoder.config.to_json_file(directory / runs.ENCODER_CONFIG_FILE)


def load_checkpoint(directory: Path, name: str) -> tuple[PretrainedEncoder, SubwordTokenizer]:
    """Load a Hugging Face checkpoint. `config.has_answer_head` records if it has a span head."""
    try:
        has_pinyin = (directory / LETTER_IDS_FILE).is_file()
        pinyin_table = PinyinTable.from_checkpoint(directory) if has_pinyin else None
        config = _load_config(directory, name, pinyin_table)
        tokenizer = _load_pretrained_tokenizer(directory, name)
        model, loading_info = AutoModelForQuestionAnswering.from_pretrained(
            directory,
            config=config,
            dtype=torch.float32,
            weights_only=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
    except MrcError:
        raise
    except Exception as error:  # each file format raises different exception types
        raise MrcError(f"{name} cannot be loaded: {str(error).splitlines()[0]}") from error
    missing_keys = set(loading_info["missing_keys"])
    if keys := sorted(key for key in missing_keys if key.startswith(f"{model.base_model_prefix}.")):
        raise MrcError(f"{name} lacks {len(keys)} of its encoder's weights, such as {keys[0]}")
    if any(key.endswith("embeddings.map_fc.weight") for key in loading_info["unexpected_keys"]):
        raise MrcError(
            f"{name} has ChineseBERT's weights but no {LETTER_IDS_FILE}. "
            f"Copy the checkpoint's config/ directory into {directory}."
        )
    model.config.has_answer_head = not missing_keys
    if missing_keys:
        _fold_case_if_needed(tokenizer.backend_tokenizer)
    try:
        # Before `SubwordTokenizer`, which reconfigures the backend that they share.
        reference = tokenizer(*PROBE_PAIR, return_tensors="pt", return_token_type_ids=True)
        encoder, backend = PretrainedEncoder(model), tokenizer.backend_tokenizer
        subword_tokenizer = (
            PinyinTokenizer(backend, pinyin_table) if pinyin_table else SubwordTokenizer(backend)
        )
        verify_compatibility(encoder, subword_tokenizer, reference, tokenizer.cls_token_id, name)
    except MrcError:
        raise
    except Exception as error:  # models that need non-text inputs raise arbitrary types
        raise MrcError(
            f"{name} cannot read a question and a context: {describe_exception(error)}"
        ) from error
    return encoder, subword_tokenizer


def build_empty_components(run: runs.Run) -> ModelComponents:
    """Build components with the run's tensor shapes, without loading its weights."""
    settings, layers = load_settings(run.manifest), dict[str, Any]()
    if Needs.ENCODER in settings.needs:
        model = AutoModelForQuestionAnswering.from_config(  # type: ignore[no-untyped-call]
            _load_config(run.path, str(run.path)), dtype=torch.float32, trust_remote_code=False
        )
        layers["encoder"] = PretrainedEncoder(model)
        if layers["encoder"].has_pinyin and not (run.path / runs.PINYIN_FILE).is_file():
            raise MrcError(
                f"the run {run.path} has no {runs.PINYIN_FILE}, which its ChineseBERT encoder "
                "requires. Restore the file from a copy, or train again."
            )
    if isinstance(settings, VectorSettings):
        table = torch.zeros(Vocabulary.load(run.path).size, settings.vector_width)
        layers["vectors"] = WordVectors(table, trainable=settings.vectors == RANDOM_VECTORS)
    return ModelComponents(load_tokenizer(run.path, settings, run.manifest.languages), layers)


def load_network(run: runs.Run) -> Network:
    """Build the run's network and load its weights."""
    run.verify_checksums()
    settings = load_settings(run.manifest)
    network = build_empty_components(run).build_network(run.manifest.model, settings)
    load_weights(network, run.path / runs.WEIGHTS_FILE)
    return network


def _load_config(directory: Path, name: str, pinyin_table: PinyinTable | None = None) -> Any:
    """Load config.json. A `pinyin_table` marks a published ChineseBERT, whose type is `bert`."""
    path = directory / runs.ENCODER_CONFIG_FILE
    try:
        fields = orjson.loads(path.read_bytes())
    except orjson.JSONDecodeError as error:
        raise MrcError(f"{path} is damaged: {error}") from error
    if "auto_map" in fields:
        raise MrcError(f"{name} requires custom code (auto_map), which mrc does not execute")
    if fields.get("quantization_config"):
        raise MrcError(f"{name} is already quantised. Pass a checkpoint with float weights.")
    # A stored attention implementation can name a kernel, which would be downloaded and imported.
    config = (
        _build_chinese_bert_config(fields, pinyin_table)
        if pinyin_table or fields.get("model_type") == CHINESE_BERT_TYPE
        else AutoConfig.from_pretrained(directory, trust_remote_code=False)
    )
    config._attn_implementation = None  # no public setter also clears a stored private field
    if type(config) not in transformers.MODEL_FOR_QUESTION_ANSWERING_MAPPING:
        raise MrcError(f"{name} is a '{config.model_type}' model, which has no span head")
    return config


def _build_chinese_bert_config(fields: dict[str, Any], pinyin_table: PinyinTable | None) -> Any:
    from mrc_cli.models.chinese_bert import ChineseBertConfig  # deferred: slow to import

    config = ChineseBertConfig.from_dict(fields | {"model_type": CHINESE_BERT_TYPE})
    if pinyin_table:
        config.pinyin_vocab_size = pinyin_table.vocabulary_size
    return config


def _load_pretrained_tokenizer(directory: Path, name: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(directory, trust_remote_code=False)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise MrcError(
            f"the tokenizer of {name} ({type(tokenizer).__name__}) gives no character offsets, so "
            "answers cannot be located. Use a checkpoint such as FacebookAI/xlm-roberta-base."
        )
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise MrcError(f"{name} has no tokenizer files")
    return tokenizer


def _fold_case_if_needed(tokenizer: Any) -> None:
    """Add lowercasing if the vocabulary has no capitals.

    bert-base-chinese preserves case, so every capitalised word would otherwise be [UNK].
    """
    unknown_token = getattr(tokenizer.model, "unk_token", None)
    upper, lower = (tokenizer.encode(text, add_special_tokens=False).tokens for text in "Aa")
    if upper == [unknown_token] != lower:
        steps = [tokenizer.normalizer] if tokenizer.normalizer else []
        tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Lowercase()])
