"""The transformers pipeline as a co-process. It runs in a separate virtual environment.

Usage: peer_pipeline.py MODEL. Each record on stdin produces a line with its prediction.
"""

import json
import sys

from transformers import pipeline

reader = pipeline("question-answering", model=sys.argv[1], device="cpu")
for line in sys.stdin.buffer:
    record = json.loads(line)
    result = reader(question=record["question"], context=record["context"])
    print(json.dumps(record | {"prediction": {"text": result["answer"]}}), flush=True)
