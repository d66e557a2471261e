"""The standard fine-tuning recipe with transformers' Trainer, in a separate virtual environment.

Usage: peer_trainer.py ENCODER RECORDS MINUTES OUT. Times a few steps, then trains for as many as
fit in MINUTES, so that the learning rate reaches zero in time. OUT gets a checkpoint and pace.json.
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import (
    AutoModelForQuestionAnswering,
    AutoTokenizer,
    Trainer,
    TrainerCallback,
    TrainingArguments,
    set_seed,
)

TIMED_STEPS = 12
encoder, source, minutes, out = sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]), sys.argv[4]
tokenizer = AutoTokenizer.from_pretrained(encoder)


def build_labelled_windows(record: dict) -> list[dict]:
    """Tokenize a record into windows. One without the answer is labelled with token 0."""
    encoding = tokenizer(
        record["question"],
        record["context"],
        truncation="only_second",
        max_length=384,
        stride=128,
        return_overflowing_tokens=True,
    )
    answer = record["answers"][0]
    offsets = (answer["start"], answer["start"] + len(answer["text"]) - 1)
    windows = []
    for index in range(len(encoding["input_ids"])):
        tokens = [encoding.char_to_token(index, offset, sequence_index=1) for offset in offsets]
        first, last = (0, 0) if None in tokens else tokens
        window = {name: encoding[name][index] for name in tokenizer.model_input_names}
        windows.append(window | {"start_positions": first, "end_positions": last})
    return windows


class StepTimer(TrainerCallback):
    def __init__(self) -> None:
        self.times: list[float] = []

    def on_step_end(self, *_: object, **__: object) -> None:
        self.times.append(time.perf_counter())


def train_model(windows: list[dict], steps: int, *callbacks: TrainerCallback) -> Trainer:
    set_seed(0)
    arguments = TrainingArguments(
        out,
        max_steps=steps,
        per_device_train_batch_size=12,
        learning_rate=3e-5,
        use_cpu=True,
        bf16=torch.cpu._is_avx512_bf16_supported(),
        save_strategy="no",
        report_to=[],
        seed=0,
    )
    model = AutoModelForQuestionAnswering.from_pretrained(encoder)
    trainer = Trainer(
        model, arguments, None, windows, processing_class=tokenizer, callbacks=[*callbacks]
    )
    trainer.train()
    return trainer


records = [json.loads(line) for line in source.read_bytes().splitlines()]
records_with_offsets = [record for record in records if record["answers"][0]["start"] is not None]
windows = [window for record in records_with_offsets for window in build_labelled_windows(record)]
timer = StepTimer()
train_model(windows, TIMED_STEPS + 2, timer)  # the first two steps warm up
seconds = (timer.times[-1] - timer.times[1]) / TIMED_STEPS
timing = {
    "seconds_per_step": seconds,
    "steps": round(minutes * 60 / seconds),
    "windows": len(windows),
}
print(timing, file=sys.stderr, flush=True)
train_model(windows, timing["steps"]).save_model()
Path(out, "pace.json").write_text(json.dumps(timing))
