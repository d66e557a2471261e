"""The format version and file names of a run directory."""

from pathlib import Path

FORMAT_VERSION = 2  # format 1 differs only in tensor names: see models/migration.py
RUNS_DIRECTORY = Path("runs")
MANIFEST_FILE = "run.json"
WEIGHTS_FILE = "weights.safetensors"
CHECKPOINT_FILE = "checkpoint.safetensors"
TOKENIZER_FILE = "tokenizer.json"
PINYIN_FILE = "pinyin.json"  # only with a ChineseBERT encoder
VOCABULARY_FILE = "words.json"
ENCODER_CONFIG_FILE = "config.json"
PASSAGE_HASHES_FILE = "passages.json"
INHERITED_HASHES_FILE = "inherited-passages.json"
LOG_FILE = "log.jsonl"
TENSORBOARD_DIRECTORY = "tensorboard"
DEV_SPLIT_FILE = "dev.jsonl"
DEV_PREDICTIONS_FILE = "dev-predictions.jsonl"
LOCK_FILE = ".lock"

MODEL_FILES = (WEIGHTS_FILE, TOKENIZER_FILE, PINYIN_FILE, VOCABULARY_FILE, ENCODER_CONFIG_FILE)
RESERVED_NAMES = {
    *(*MODEL_FILES, MANIFEST_FILE, CHECKPOINT_FILE, PASSAGE_HASHES_FILE, INHERITED_HASHES_FILE),
    *(LOG_FILE, TENSORBOARD_DIRECTORY, DEV_SPLIT_FILE, DEV_PREDICTIONS_FILE, LOCK_FILE),
}
