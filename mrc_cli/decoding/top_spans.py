"""Selection of each window's top spans, over batched NumPy arrays or torch tensors.

A span's margin is its score minus the no-answer score of its window. Margins are comparable
across windows, whereas a softmax for each window would favour short windows with no answer.

`xp` is the `numpy` or `torch` module. No operation synchronises a GPU with the host.
"""

from collections.abc import Sequence
from math import inf
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

type Array = Any  # a NumPy array or a torch tensor


class TopSpans(NamedTuple):
    """One window's top spans, by descending margin. An invalid span's margin is -inf."""

    margins: list[float]
    first_tokens: list[int]
    last_tokens: list[int]
    log_mass: float  # the log of the sum of `exp(margin)` over all spans of the window


def compute_margin_table(
    xp: ModuleType, scores: Sequence[Array], mask: Array, max_answer: int
) -> Array:
    """Compute margins indexed by (window, first token, length - 1), with -inf for invalid spans.

    Args:
        xp: The module of the arrays.
        scores: Start, end and single-token scores, shape `(batch, n)`, then no-answer scores,
            shape `(batch,)`.
        mask: The tokens at which a span may start or end, shape `(batch, n)`.
        max_answer: The maximum span length in tokens.
    """
    width = min(max_answer, mask.shape[1])
    starts, ends, single_tokens = (xp.where(mask, array, -inf) for array in scores[:3])
    ends = xp.concat([ends, xp.full_like(ends[:, : width - 1], -inf)], axis=1)
    end_views = sliding_window_view(ends, width, 1) if xp is np else ends.unfold(1, width, 1)
    table = starts[:, :, None] + end_views  # (batch, n, width)
    table[:, :, 0] = single_tokens
    table -= scores[3][:, None, None]
    return table


def select_top_spans(xp: ModuleType, table: Array, count: int) -> tuple[Array, ...]:
    """Return the fields of `TopSpans` for each window, with at most `count` spans.

    Ties go to the earlier span. The log mass is not finite if the top margin is not.
    """
    batch_size, _, width = table.shape
    windows = xp.arange(batch_size, device=table.device)[:, None]
    # The top `count` spans start at the `count` tokens whose best spans are highest.
    row_maxima = xp.amax(table, 2)  # (batch, n)
    rows = xp.argsort(-row_maxima, stable=True)[:, :count]
    rows = rows[windows, xp.argsort(rows)]  # (batch, count), in text order
    margins = table[windows, rows].reshape(batch_size, -1)  # (batch, count * width)
    order = xp.argsort(-margins, stable=True)[:, :count]
    first_tokens = rows[windows, order // width]
    max_margins = xp.amax(row_maxima, 1)  # (batch,)
    shifts = xp.where(xp.isfinite(max_margins), max_margins, xp.nan)
    masses = xp.exp(table - shifts[:, None, None]).reshape(batch_size, -1).sum(1)
    log_masses = max_margins + xp.log(masses)
    return margins[windows, order], first_tokens, first_tokens + order % width, log_masses


def split_top_spans(arrays: Sequence[Array]) -> list[TopSpans]:
    """Convert the result of `select_top_spans` to one `TopSpans` for each window."""
    return list(map(TopSpans, *(array.tolist() for array in arrays)))
