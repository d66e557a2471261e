"""A standard-library SQuAD 1.1 scorer: the timing baseline for `mrc eval`.

Usage: python benchmarks/baseline_scorer.py GOLD.json PREDICTIONS.json
"""

import json
import re
import string
import sys
from collections import Counter
from pathlib import Path

DELETE_PUNCTUATION = str.maketrans("", "", string.punctuation)
ARTICLES = re.compile(r"\b(a|an|the)\b")


def tokenize_answer(text: str) -> list[str]:
    return ARTICLES.sub(" ", text.lower().translate(DELETE_PUNCTUATION)).split()


def compute_f1(predicted: list[str], gold: list[str]) -> float:
    overlap = sum((Counter(predicted) & Counter(gold)).values())
    return 2 * overlap / (len(predicted) + len(gold)) if overlap else 0.0


def main(gold_path: str, predictions_path: str) -> None:
    articles = json.loads(Path(gold_path).read_text(encoding="utf-8"))["data"]
    predictions = json.loads(Path(predictions_path).read_text(encoding="utf-8"))
    count, em_total, f1_total = 0, 0, 0.0
    for article in articles:
        for paragraph in article["paragraphs"]:
            for question in paragraph["qas"]:
                count += 1
                if question["id"] not in predictions:
                    continue
                predicted = tokenize_answer(predictions[question["id"]])
                gold_token_lists = [
                    tokenize_answer(answer["text"]) for answer in question["answers"]
                ]
                em_total += predicted in gold_token_lists
                f1_total += max(compute_f1(predicted, gold) for gold in gold_token_lists)
    print(json.dumps({"count": count, "em": 100 * em_total / count, "f1": 100 * f1_total / count}))


if __name__ == "__main__":
    main(*sys.argv[1:])
