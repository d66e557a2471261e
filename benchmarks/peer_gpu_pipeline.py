"""The transformers pipeline in fp16 on a GPU. It runs in a separate environment.

Usage: peer_gpu_pipeline.py MODEL QUESTIONS DEVICE. It prints one JSON object: the fastest batch
size on a sample, and that size's seconds and answers for all of the questions.
"""

import json
import sys
import time
from pathlib import Path

import torch
from transformers import pipeline

BATCH_SIZES, SAMPLE_SIZE = (16, 64, 256), 768

model, questions, device = sys.argv[1:]
records = list(map(json.loads, Path(questions).read_bytes().splitlines()))
reader = pipeline("question-answering", model=model, device=device, dtype=torch.float16)


def answer_records(sample: list[dict], batch_size: int) -> tuple[float, list[str]]:
    inputs = [{"question": record["question"], "context": record["context"]} for record in sample]
    start = time.perf_counter()
    answers = [result["answer"] for result in reader(inputs, batch_size=batch_size)]
    return time.perf_counter() - start, answers


sample = records[:: max(1, len(records) // SAMPLE_SIZE)]
answer_records(sample[: BATCH_SIZES[1]], BATCH_SIZES[0])  # warm-up
best_size = min(BATCH_SIZES, key=lambda size: answer_records(sample, size)[0])
seconds, answers = answer_records(records, best_size)
print(json.dumps({"batch_size": best_size, "seconds": seconds, "answers": answers}))
