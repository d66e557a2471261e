"""The runtime for GPUs and for validation during training. It batches windows by length."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from math import isfinite
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from mrc_cli.decoding.top_spans import (
    TopSpans,
    compute_margin_table,
    select_top_spans,
    split_top_spans,
)
from mrc_cli.errors import MrcError, UsageError
from mrc_cli.features.windows import InputArrays, Window, WindowScores
from mrc_cli.models.layers.pretrained import PretrainedEncoder
from mrc_cli.models.layers.transformer import TransformerEncoder
from mrc_cli.models.network import Network, collate_windows, group_by_length

_DEFAULT_GPU_BATCH_TOKENS = 32_768
# cuDNN's attention is excluded: it builds a plan for each new shape, and every batch has its own.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_Request = tuple[InputArrays, Future[WindowScores]]

log = logging.getLogger(__name__)


class _PendingSpans(NamedTuple):
    """The top spans of a batch, which are valid once `event` has completed."""

    passes: list[tuple[list[int], list[torch.Tensor]]]  # window indexes and their spans
    event: torch.cuda.Event | None
    is_fp16: bool


def has_bf16(device: torch.device) -> bool:
    """Return whether `device` has hardware bf16. Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def translate_out_of_memory(setting: str) -> Iterator[None]:
    """Report a failed allocation that a smaller `setting`, such as "NAME=512", would avoid."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MrcError(f"the GPU is out of memory with {setting}. Reduce that value.") from error


@contextmanager
def report_model_out_of_memory(description: str) -> Iterator[None]:
    """Report a failed allocation that no batch size affects, such as "the model's weights"."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise MrcError(
            f"the GPU is out of memory for {description}. Free GPU memory, use a smaller model, "
            "or set MRC_DEVICE=cpu."
        ) from error


def _get_batch_tokens(default: int) -> int:
    value = os.environ.get("MRC_BATCH_TOKENS") or str(default)
    if not value.isdecimal():
        raise UsageError(f"MRC_BATCH_TOKENS must be a non-negative integer, not '{value}'")
    return int(value)


def copy_with_fp16_encoder(network: Network) -> Network | None:
    """Copy `network`, with fp16 weights in its encoder. Return None if it has no encoder."""
    encoder = network.find_module(TransformerEncoder) or network.find_module(PretrainedEncoder)
    if encoder is None:
        return None
    # Seeding the memo replaces these parameters, with no intermediate float32 copy.
    memo = {
        id(parameter): torch.nn.Parameter(parameter.detach().half(), requires_grad=False)
        for parameter in encoder.parameters()
    }
    # `to` restores the contiguous weight buffer of a cuDNN RNN.
    return deepcopy(network, memo).to(next(network.parameters()).device)


class TorchRuntime:
    """Scores windows on one thread, singly with `submit` or in batches with `submit_batch`."""

    def __init__(
        self,
        network: Network,
        reduces_precision: bool = False,
        batch_tokens: int | None = None,
        allows_fp16: bool = True,
    ) -> None:
        """Create a runtime for `network`, which it does not modify.

        Args:
            network: The network, on its device and in evaluation mode.
            reduces_precision: Use 16 bits: fp16 for an encoder on a GPU, and otherwise bf16.
            batch_tokens: The maximum number of padded tokens in a forward pass.
            allows_fp16: If false, 16 bits means bf16 autocasting, which needs no copy of weights.
        """
        self._network, self._device = network, next(network.parameters()).device
        is_cpu = self._device.type == "cpu"
        self._fp16_network: Network | None = None
        if reduces_precision and allows_fp16 and not is_cpu:
            with report_model_out_of_memory("the model's fp16 weights"):
                self._fp16_network = copy_with_fp16_encoder(network)
        self._bf16 = reduces_precision and self._fp16_network is None
        # One window saturates a CPU, and its scores are then independent of the other requests.
        default_batch_tokens = 1 if is_cpu else _DEFAULT_GPU_BATCH_TOKENS
        self.batch_tokens = batch_tokens or _get_batch_tokens(default_batch_tokens)
        self._requests: deque[_Request] = deque()
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="mrc-torch")
        self.stream_count, self.queue_depth = (1, 16) if is_cpu else (32, 512)

    def submit(self, window: InputArrays) -> Future[WindowScores]:
        future: Future[WindowScores] = Future()
        self._requests.append((window, future))
        self._executor.submit(self._drain_requests)
        return future

    def submit_batch(
        self, windows: Sequence[Window], max_answer: int, span_count: int
    ) -> Callable[[], list[TopSpans]]:
        """Start scoring, and return a function that waits for each window's top spans."""

        def launch() -> Future[_PendingSpans]:
            return self._executor.submit(self._launch_batch, windows, max_answer, span_count)

        return partial(self._collect_spans, launch(), launch)

    def close(self) -> None:
        self._executor.shutdown()

    @contextmanager
    def _configure_inference(self) -> Iterator[None]:
        with (
            torch.no_grad(),
            torch.autocast(self._device.type, torch.bfloat16, self._bf16),
            sdpa_kernel(_ATTENTION_BACKENDS) if self._device.type == "cuda" else nullcontext(),
            translate_out_of_memory(f"MRC_BATCH_TOKENS={self.batch_tokens}"),
        ):
            yield

    def _disable_fp16(self) -> None:
        if self._fp16_network is not None:
            log.warning("the model's scores overflow in fp16: continuing in float32, more slowly")
        self._fp16_network = None

    def _launch_batch(
        self, windows: Sequence[Window], max_answer: int, span_count: int
    ) -> _PendingSpans:
        """Queue every pass and its copy to the host. On CUDA, do not wait for them."""
        network, is_cuda = self._fp16_network or self._network, self._device.type == "cuda"
        lengths, passes = [len(window.inputs["ids"]) for window in windows], []
        with self._configure_inference():
            for indexes in group_by_length(lengths, self.batch_tokens):
                group = [windows[index] for index in indexes]
                inputs = [
                    {**window.inputs, "visible": window.tokens.visible_mask} for window in group
                ]
                batch = collate_windows(inputs, self._device)
                scores = [tensor.float() for tensor in network.score(batch)[:4]]
                table = compute_margin_table(torch, scores, batch["visible"], max_answer)
                spans = select_top_spans(torch, table, span_count)
                passes.append((indexes, [array.to("cpu", non_blocking=is_cuda) for array in spans]))
        event = torch.cuda.current_stream(self._device).record_event() if is_cuda else None
        return _PendingSpans(passes, event, network is not self._network)

    def _collect_spans(
        self, future: Future[_PendingSpans], relaunch: Callable[[], Future[_PendingSpans]]
    ) -> list[TopSpans]:
        passes, event, is_fp16 = future.result()
        if event is not None:
            event.synchronize()
        spans_by_index: dict[int, TopSpans] = {}
        for indexes, tensors in passes:
            spans_by_index.update(zip(indexes, split_top_spans(tensors), strict=True))
        top_spans = [spans_by_index[index] for index in range(len(spans_by_index))]
        if is_fp16 and not all(isfinite(spans.log_mass) for spans in top_spans):
            self._disable_fp16()
            return self._collect_spans(relaunch(), relaunch)
        return top_spans

    def _drain_requests(self) -> None:
        while self._requests:
            requests = [self._requests.popleft() for _ in range(len(self._requests))]
            lengths = [len(window["ids"]) for window, _ in requests]
            for indexes in group_by_length(lengths, self.batch_tokens):
                group = (requests[index] for index in indexes)
                if batch := [item for item in group if item[1].set_running_or_notify_cancel()]:
                    self._score_batch(batch)

    def _compute_scores(self, windows: list[InputArrays]) -> list[np.ndarray]:
        network = self._fp16_network or self._network
        with self._configure_inference():
            scores = network.score(collate_windows(windows, self._device))
        arrays = [tensor.float().cpu().numpy() for tensor in scores if tensor is not None]
        if network is self._network or all(np.isfinite(array).all() for array in arrays):
            return arrays
        self._disable_fp16()
        return self._compute_scores(windows)

    def _score_batch(self, requests: list[_Request]) -> None:
        try:
            arrays = self._compute_scores([window for window, _ in requests])
            starts, ends, single_tokens, null, *attention = arrays
        except Exception as error:  # raised again by each future
            for _, future in requests:
                future.set_exception(error)
            return
        for row, (window, future) in enumerate(requests):
            unpadded = (row, slice(len(window["context_positions"])))
            span_scores = starts[unpadded], ends[unpadded], single_tokens[unpadded]
            hop_weights = [weights[unpadded] for weights in attention]
            future.set_result(WindowScores(*span_scores, float(null[row]), *hop_weights))
