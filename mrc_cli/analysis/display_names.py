"""Short display names for tables and charts."""

from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

HUMAN_NAME = "human"
SCORE_NAMES = {
    "em": "EM",
    "f1": "F1",
    "rouge_l": "ROUGE-L",
    "bleu4": "BLEU-4",
    "precision": "precision",
    "recall": "recall",
}
UNIT_NAMES = {"word": "words", "char": "characters"}


def shorten_source_names(sources: Iterable[str]) -> dict[str, str]:
    """Map each source to its file or directory name, or to `[source]` if that is ambiguous."""
    names = {}
    for source in sources:
        path = PurePath(source)
        is_file = path.suffix.lower() in (".json", ".jsonl", ".csv")
        names[source] = (path.stem if is_file else path.name) or source
    counts = Counter([HUMAN_NAME, *names.values()])
    return {source: name if counts[name] == 1 else f"[{source}]" for source, name in names.items()}
