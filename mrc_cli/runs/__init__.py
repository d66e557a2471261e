"""Run directories, which training writes and prediction reads. See docs/training.md."""

from mrc_cli.runs.discovery import (
    find_newest_run,
    list_finished_runs,
    list_run_directories,
    open_all_runs,
)
from mrc_cli.runs.layout import (
    CHECKPOINT_FILE,
    DEV_PREDICTIONS_FILE,
    DEV_SPLIT_FILE,
    ENCODER_CONFIG_FILE,
    FORMAT_VERSION,
    INHERITED_HASHES_FILE,
    LOCK_FILE,
    LOG_FILE,
    MANIFEST_FILE,
    PASSAGE_HASHES_FILE,
    RUNS_DIRECTORY,
    TENSORBOARD_DIRECTORY,
    TOKENIZER_FILE,
    VOCABULARY_FILE,
    WEIGHTS_FILE,
)
from mrc_cli.runs.output_paths import (
    check_not_run_file,
    check_output_directory,
    create_run_directory,
    make_slug,
)
from mrc_cli.runs.run import Manifest, Run, is_run

__all__ = [
    "CHECKPOINT_FILE",
    "DEV_PREDICTIONS_FILE",
    "DEV_SPLIT_FILE",
    "ENCODER_CONFIG_FILE",
    "FORMAT_VERSION",
    "INHERITED_HASHES_FILE",
    "LOCK_FILE",
    "LOG_FILE",
    "MANIFEST_FILE",
    "PASSAGE_HASHES_FILE",
    "RUNS_DIRECTORY",
    "TENSORBOARD_DIRECTORY",
    "TOKENIZER_FILE",
    "VOCABULARY_FILE",
    "WEIGHTS_FILE",
    "Manifest",
    "Run",
    "check_not_run_file",
    "check_output_directory",
    "create_run_directory",
    "find_newest_run",
    "is_run",
    "list_finished_runs",
    "list_run_directories",
    "make_slug",
    "open_all_runs",
]
