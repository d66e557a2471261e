"""The settings that are derived from the data and the hardware."""

import logging

import numpy as np
import torch
from msgspec.structs import replace

from mrc_cli.errors import UsageError
from mrc_cli.features.windows import DEFAULT_WINDOW, Tokenizer, compute_max_question
from mrc_cli.runtimes.engine import get_default_max_answer
from mrc_cli.runtimes.torch_runtime import has_bf16
from mrc_cli.settings import Needs, QuestionSettings, Settings
from mrc_cli.training.examples import Example

_DEFAULT_CROP, _MIN_OVERLAP, _MIN_ANSWER_LIMIT, _MIN_WINDOW = 128, 64, 30, 16  # tokens
_ANSWER_LENGTH_PERCENTILE = 99.5
_MIN_LARGE_GPU_BYTES = 40 * 10**9

log = logging.getLogger(__name__)


def resolve_lengths(
    settings: QuestionSettings, examples: list[Example], tokenizer: Tokenizer, max_positions: int
) -> QuestionSettings:
    """Derive the unset lengths, so that an answer fits in a crop and in the window overlap."""
    if settings.window and settings.window > max_positions:
        raise UsageError(
            f"window={settings.window} exceeds the encoder's {max_positions} positions. "
            "Set a smaller window."
        )
    lengths = [example.answer_length for example in examples if example.span]
    answer_length = int(np.percentile(lengths or [0], _ANSWER_LENGTH_PERCENTILE, method="higher"))
    unlabelled_languages = {example.lang for example in examples if not example.is_labelled}
    default_limits = map(get_default_max_answer, unlabelled_languages)
    max_answer = settings.max_answer or max(answer_length, _MIN_ANSWER_LIMIT, *default_limits)
    required_window = 2 * max_answer + compute_max_question(DEFAULT_WINDOW)
    window = settings.window or min(max(DEFAULT_WINDOW, required_window), max_positions)
    max_question = settings.max_question or compute_max_question(window)
    question_length = int(np.median([len(example.question) for example in examples]))
    short_crop = max(_DEFAULT_CROP, question_length + max_answer + _DEFAULT_CROP // 8)
    crop = settings.crop or (short_crop if settings.short_crops else window)
    if Needs.TRAINED_LENGTHS in settings.needs:
        max_input_length = tokenizer.special_token_count + max(
            len(example.question[:max_question]) + len(example.tokens) for example in examples
        )
        max_crop = window if settings.whole_window_share else crop
        window = min(window, max(_MIN_WINDOW, max_input_length), max_crop)
        max_question = min(max_question, window // 2)
    context_capacity = window - max_question - tokenizer.special_token_count
    overlap = settings.overlap
    if overlap is None:
        overlap = min(max(max_answer, min(_MIN_OVERLAP, window // 4)), context_capacity * 3 // 4)
    if overlap < min(answer_length, max_answer) - 1:
        log.warning("answers of over %s tokens can be split by a window boundary", overlap + 1)
    return replace(
        settings,
        window=window,
        overlap=overlap,
        crop=min(crop, window),
        max_question=max_question,
        max_answer=max_answer,
    )


def resolve_hardware_settings(settings: Settings, device: torch.device) -> Settings:
    return replace(
        settings,
        precision=settings.precision or ("bf16" if has_bf16(device) else "float32"),
        tokens_per_pass=settings.tokens_per_pass or _choose_tokens_per_pass(device),
    )


def _choose_tokens_per_pass(device: torch.device) -> int:
    """On a large GPU, fit 32 windows of 512 tokens in one pass: each pass repeats every kernel."""
    if device.type != "cuda":
        return 4096
    is_large = torch.cuda.get_device_properties(device).total_memory >= _MIN_LARGE_GPU_BYTES
    return 16_384 if is_large else 8192
