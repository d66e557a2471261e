"""The base class of every reader's network, with its input and output types."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from mrc_cli.features.windows import InputArrays

# Window inputs by name, padded and stacked. `NAME_mask` is present only if NAME has padding.
Batch = dict[str, Tensor]

NO_ANSWER_INDEX = -1


class SpanScores(NamedTuple):
    """The scores of all spans of a context, in factorised form.

    The span from token i to token j scores `start_scores[i] + end_scores[j]` if i < j, and
    `single_token_scores[i]` if i == j.
    """

    start_scores: Tensor  # (batch, context)
    end_scores: Tensor  # (batch, context)
    single_token_scores: Tensor  # (batch, context)
    null_score: Tensor  # (batch,): the score of no answer
    attention: Tensor | None = None  # (batch, context, hops), for `predict --explain`


class Network(nn.Module):
    """The base class of a trainable reader.

    A subclass implements `score` for prediction and `forward` for training. Calling a network
    returns its loss, so that training can wrap it like any module. For start and end logits,
    subclass `PointerNetwork`, which implements both.
    """

    def find_module[Layer: nn.Module](self, module_class: type[Layer]) -> Layer | None:
        """Return the first submodule that is an instance of `module_class`, or None."""
        return next((module for module in self.modules() if isinstance(module, module_class)), None)

    def score(self, batch: Batch) -> SpanScores:
        """Score every span of each window's context, and the no-answer option.

        Args:
            batch: The inputs of one or more windows.

        Returns:
            Scores for the context tokens. Those of padding positions are ignored.
        """
        raise NotImplementedError

    def forward(self, batch: Batch, first: Tensor, last: Tensor) -> Tensor:
        """Compute the mean loss of a batch.

        Args:
            batch: The inputs of one or more windows.
            first: The context index of each answer's first token, shape `(batch,)`, or
                `NO_ANSWER_INDEX` for a window with no answer.
            last: The context index of each answer's last token, likewise.

        Returns:
            A scalar.
        """
        raise NotImplementedError


def collate_windows(windows: Sequence[InputArrays], device: torch.device | str = "cpu") -> Batch:
    """Pad and stack the windows' arrays, and start copying them to `device`."""
    arrays = {}
    for name in windows[0]:
        rows = [window[name] for window in windows]
        lengths = np.fromiter(map(len, rows), np.int64)
        values, mask = np.concatenate(rows), np.arange(lengths.max()) < lengths[:, None]
        arrays[name] = np.zeros(mask.shape + values.shape[1:], values.dtype)
        arrays[name][mask] = values
        if len(values) < mask.size:
            arrays[f"{name}_mask"] = mask
    return {name: copy_to_device(array, device) for name, array in arrays.items()}


def copy_to_device(array: np.ndarray, device: torch.device | str) -> Tensor:
    """Copy `array` to `device`, without waiting for the kernels that are queued on a CUDA GPU."""
    tensor = torch.from_numpy(array)
    if torch.device(device).type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def group_by_length(lengths: Sequence[int], max_tokens: int) -> list[list[int]]:
    """Group indexes by similar length, with at most `max_tokens` padded tokens per group."""
    groups: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        if not groups or (len(groups[-1]) + 1) * lengths[groups[-1][0]] > max_tokens:
            groups.append([])
        groups[-1].append(index)
    return groups
