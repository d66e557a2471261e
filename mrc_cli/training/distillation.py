"""Knowledge distillation from a teacher's start and end distributions and hidden states.

Any reader can be the teacher of any other, because the main loss uses only span scores.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

from mrc_cli.features.pinyin import get_pinyin_table
from mrc_cli.features.subwords import SubwordTokenizer, TokenSequence
from mrc_cli.features.windows import InputArrays, QuestionFeaturiser, Tokenizer
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.network import Batch, Network, SpanScores, collate_windows, group_by_length
from mrc_cli.runtimes.model_loaders import LoadedModel
from mrc_cli.runtimes.torch_runtime import report_model_out_of_memory
from mrc_cli.settings import EncoderSettings, QuestionSettings, is_initialised_from_teacher
from mrc_cli.training.samplers import UNLABELLED_INDEX, Crop, TrainingWindow

_MASKED_LOGIT = -1e4  # -inf would give NaN gradients
_TEMPERATURE = 2.0


def compute_boundary_logits(
    scores: SpanScores, mask: Tensor | None, max_answer: int, temperature: float
) -> Tensor:
    """Compute the log odds, against no answer, that the answer starts or ends at each token.

    Returns:
        Start and end logits, shape `(batch, 2, context)`.
    """
    start_scores, end_scores, single_scores, null_score = (tensor.float() for tensor in scores[:4])
    positions = torch.arange(start_scores.size(1), device=start_scores.device)
    distances = positions - positions[:, None]  # (first, last)
    pair_scores = start_scores[:, :, None] + end_scores[:, None]
    span_scores = torch.where(distances == 0, single_scores[:, None], pair_scores)
    is_valid = (distances >= 0) & (distances < max_answer)
    if mask is not None:
        is_valid = is_valid & mask[:, None]
    logits = (span_scores - null_score[:, None, None]) / temperature
    logits = torch.where(is_valid, logits, _MASKED_LOGIT)
    return torch.stack([logits.logsumexp(2), logits.logsumexp(1)], 1)


def _prepend_null_class(logits: Tensor) -> Tensor:
    """Return shape `(batch, 1 + context, 2)` for `cross_entropy`, with no answer as class 0."""
    return pad(logits, (1, 0)).transpose(1, 2)


class Teacher:
    def __init__(
        self, model: LoadedModel, student_tokenizer: Tokenizer, device: torch.device
    ) -> None:
        assert isinstance(model.featuriser, QuestionFeaturiser)
        with report_model_out_of_memory("the weights of --teacher"):
            self._network = model.network.requires_grad_(False).to(device)
        self._featuriser, self._device = model.featuriser, device
        teacher_tokenizer = model.featuriser.tokenizer
        self._has_same_tokenizer = (
            isinstance(teacher_tokenizer, SubwordTokenizer)
            and isinstance(student_tokenizer, SubwordTokenizer)
            and teacher_tokenizer.tokenizer.to_str() == student_tokenizer.tokenizer.to_str()
            and get_pinyin_table(teacher_tokenizer) == get_pinyin_table(student_tokenizer)
        )

    def compute_loss(
        self,
        student: Network,
        windows: list[TrainingWindow],
        batch: Batch,
        settings: QuestionSettings,
    ) -> Tensor:
        """Compute the student's mean loss on `windows`, whose collated inputs are `batch`."""
        mask, max_answer = batch.get("context_positions_mask"), settings.max_answer or 1
        max_length = self._featuriser.window_config.window
        can_reuse_batch = self._has_same_tokenizer and batch["ids"].size(1) <= max_length
        # A copy to the device waits for queued kernels, so it precedes the forward passes.
        gold = torch.tensor(
            [(window.first, window.last) for window in windows], device=self._device
        )
        with _capture_hidden_states(self._network) as teacher_states, torch.no_grad():
            if can_reuse_batch:
                scores = self._network.score(batch)
                teacher_logits = compute_boundary_logits(scores, mask, max_answer, _TEMPERATURE)
            else:
                crops = [window.crop for window in windows if window.crop]
                teacher_logits = self._compute_aligned_logits(
                    crops, batch["context_positions"].size(1), settings.tokens_per_pass or 1
                )
        with _capture_hidden_states(student) as student_states:
            scores = student.score(batch)

        is_unlabelled = gold[:, :1] == UNLABELLED_INDEX  # (batch, 1)
        teacher_weight = torch.where(is_unlabelled, 1.0, settings.teacher_share)
        soft_logits, logits = (
            _prepend_null_class(compute_boundary_logits(scores, mask, max_answer, temperature))
            for temperature in (_TEMPERATURE, 1.0)
        )
        soft_targets = _prepend_null_class(teacher_logits).softmax(1)
        soft_loss = cross_entropy(soft_logits, soft_targets, reduction="none")
        # Adding 1 maps NO_ANSWER_INDEX, which is -1, to class 0.
        hard_loss = cross_entropy(
            logits, gold + 1, ignore_index=UNLABELLED_INDEX + 1, reduction="none"
        )
        loss = (teacher_weight * _TEMPERATURE * soft_loss + (1 - teacher_weight) * hard_loss).mean()
        is_pruned = isinstance(settings, EncoderSettings) and is_initialised_from_teacher(settings)
        if is_pruned and can_reuse_batch and student_states:
            state_loss = _compute_state_loss(student_states, teacher_states, batch.get("ids_mask"))
            loss = loss + settings.state_weight * state_loss
        return loss

    def _compute_aligned_logits(self, crops: list[Crop], length: int, batch_tokens: int) -> Tensor:
        """Score each crop with the teacher's tokenizer, and align by character offsets."""
        featuriser = self._featuriser
        aligned = np.full((len(crops), 2, length), _MASKED_LOGIT, np.float32)
        entries = []
        for row, crop in zip(aligned, crops, strict=True):
            text, offsets = _extract_text(crop.context_example.text, crop.tokens)
            question = featuriser.encode_question_ids(crop.question_example.question_text)
            for window in featuriser.iter_windows(question, featuriser.encode_context(text)):
                entries.append((window, row, crop, offsets))
        inputs = [window.inputs for window, *_ in entries]
        window_logits = self._compute_window_logits(inputs, batch_tokens)
        for (window, row, crop, offsets), logits in zip(entries, window_logits, strict=True):
            visible_mask = window.tokens.visible_mask
            starts = offsets[window.tokens.starts[visible_mask]]
            ends = offsets[window.tokens.ends[visible_mask] - 1]
            first_indexes = np.searchsorted(crop.tokens.ends, starts, "right")
            last_indexes = np.searchsorted(crop.tokens.starts, ends, "right") - 1
            pooled = np.full_like(row, _MASKED_LOGIT)
            for boundary, indexes in enumerate((first_indexes, last_indexes)):
                indexes = indexes.clip(0, len(crop.tokens) - 1)
                np.logaddexp.at(pooled[boundary], indexes, logits[boundary, visible_mask])
            np.maximum(row, pooled, out=row)  # windows overlap
        return torch.from_numpy(aligned).to(self._device)

    def _compute_window_logits(
        self, windows: list[InputArrays], batch_tokens: int
    ) -> list[np.ndarray]:
        """Compute each window's boundary logits, with one device-to-host copy per batch."""
        logits_by_index = {}
        for indexes in group_by_length([len(window["ids"]) for window in windows], batch_tokens):
            batch = collate_windows([windows[index] for index in indexes], self._device)
            mask, length = batch.get("context_positions_mask"), batch["context_positions"].size(1)
            max_answer = self._featuriser.window_config.max_answer or length
            scores = self._network.score(batch)
            logits = compute_boundary_logits(scores, mask, max_answer, _TEMPERATURE)
            for index, padded in zip(indexes, logits.cpu().numpy(), strict=True):
                logits_by_index[index] = padded[:, : len(windows[index]["context_positions"])]
        return [logits_by_index[index] for index in range(len(windows))]


def _extract_text(text: str, tokens: TokenSequence) -> tuple[str, np.ndarray]:
    """Return the text of `tokens`, which may omit a sentence, and each character's offset."""
    token_ranges = map(range, tokens.starts, tokens.ends)
    covered = {offset for token_range in token_ranges for offset in token_range}

    def is_adjacent_separator(offset: int) -> bool:
        is_separator = text[offset].isspace() or text[offset] in ":："
        return is_separator and (offset - 1 in covered or offset + 1 in covered)

    offsets = [
        offset
        for offset in range(tokens.starts[0], tokens.ends[-1])
        if offset in covered or is_adjacent_separator(offset)
    ]
    return "".join(text[offset] for offset in offsets), np.array(offsets, np.int64)


@contextmanager
def _capture_hidden_states(network: Network) -> Iterator[list[Tensor]]:
    """Yield a list that a forward pass fills with the output of each encoder layer."""
    states: list[Tensor] = []

    def store_states(_module: object, _inputs: object, output: Any) -> None:
        states[:] = (output.get("hidden_states") or ())[1:]

    if not (encoder := network.find_module(PretrainedEncoder)):
        yield states
        return
    with encoder.model.register_forward_hook(store_states):
        yield states


def _compute_state_loss(
    student: list[Tensor], teacher: list[Tensor], mask: Tensor | None
) -> Tensor:
    """Compare each student layer's output with that of the last teacher layer that it replaces."""
    errors = []
    for depth, states in enumerate(student, 1):
        target = teacher[depth * len(teacher) // len(student) - 1].float()  # (batch, tokens, width)
        errors.append((states - target).square().mean(2) / target.square().mean(2).clamp(min=1e-6))
    error = torch.stack(errors).mean(0)  # (batch, tokens)
    # Average per window first, so that the loss is independent of padding and micro-batching.
    return error.mean() if mask is None else ((error * mask).sum(1) / mask.sum(1)).mean()
