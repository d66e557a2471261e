"""Type distributions, overall and by answer length (the ViNewsQA paper's tables 12 to 17)."""

from collections import defaultdict
from collections.abc import Iterable

from mrc_cli.analysis.corpus.corpus import (
    Corpus,
    CorpusEntry,
    Options,
    SectionRows,
    collect_texts,
    compute_percent,
)
from mrc_cli.analysis.corpus.lengths import count_buckets
from mrc_cli.analysis.lengths import Buckets, Unit
from mrc_cli.analysis.types import TYPE_LABELS, get_type_label

_ANSWER_LENGTH_EDGES: dict[str, tuple[int, ...]] = {
    Unit.WORD: (5, 10, 15, 20),
    Unit.CHAR: (10, 20, 30, 40),
}


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    buckets = Buckets(_ANSWER_LENGTH_EDGES[options.unit])
    for taxonomy in TYPE_LABELS:
        labels_by_id = {
            id(entry): get_type_label(entry.record, taxonomy) for entry in corpus.entries
        }
        for split, entries in corpus.splits.items():
            for label, members in _group_by_type(entries, labels_by_id, taxonomy).items():
                is_estimated = not members or any(labels_by_id[id(entry)][1] for entry in members)
                keys = {"split": split, "kind": taxonomy, "type": label, "estimated": is_estimated}
                type_percent = compute_percent(len(members), len(entries))
                yield "shares", {**keys, "count": len(members), "percent": type_percent}
                answers = collect_texts(members, "answer")
                lengths = [corpus.measure_length(text, options.unit) for text in answers]
                for bucket in count_buckets(lengths, buckets) if lengths else ():
                    yield "by-answer-length", {**keys, "unit": str(options.unit), **bucket}


def _group_by_type(
    entries: Iterable[CorpusEntry], labels_by_id: dict[int, tuple[str, bool]], taxonomy: str
) -> dict[str, list[CorpusEntry]]:
    """Group entries in the paper's order, including empty types if any label was estimated."""
    groups = defaultdict(list)
    has_estimates = False
    for entry in entries:
        label, is_estimated = labels_by_id[id(entry)]
        groups[label].append(entry)
        has_estimates |= is_estimated and label in TYPE_LABELS[taxonomy]
    standard_labels = [label for label in TYPE_LABELS[taxonomy] if has_estimates or label in groups]
    return {label: groups[label] for label in [*standard_labels, *sorted(groups)]}
