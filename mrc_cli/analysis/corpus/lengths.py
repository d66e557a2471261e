"""Length distributions and upper percentiles."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, median

from mrc_cli.analysis.corpus.corpus import (
    TEXT_PARTS,
    Corpus,
    Options,
    SectionRows,
    collect_texts,
    compute_percent,
)
from mrc_cli.analysis.lengths import Buckets, get_default_buckets
from mrc_cli.records import Record

_PERCENTILES_PER_MILLE = {"limit_95": 950, "limit_98": 980, "limit_99_9": 999}


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    for part in TEXT_PARTS:
        for split, entries in corpus.splits.items():
            part_texts = collect_texts(entries, part)
            lengths = sorted(corpus.measure_length(text, options.unit) for text in part_texts)
            if not lengths:
                continue
            keys = {"split": split, "part": part, "unit": str(options.unit)}
            yield "summary", {**keys, **summarise_lengths(lengths)}
            for bucket in count_buckets(lengths, get_default_buckets(part, options.unit)):
                yield "buckets", {**keys, **bucket}


def summarise_lengths(sorted_lengths: Sequence[int]) -> Record:
    """Compute summary statistics. The `limit_*` fields are nearest-rank percentiles."""
    count = len(sorted_lengths)
    return {
        "count": count,
        "median": float(median(sorted_lengths)),
        "mean": round(fmean(sorted_lengths), 2),
        "maximum": sorted_lengths[-1],
        **{
            name: sorted_lengths[(count * per_mille + 999) // 1000 - 1]
            for name, per_mille in _PERCENTILES_PER_MILLE.items()
        },
    }


def count_buckets(lengths: Iterable[int], buckets: Buckets) -> Iterator[Record]:
    counts = Counter(map(buckets.find_index, lengths))
    for index, label in enumerate(buckets.labels):
        count = counts[index]
        yield {"bucket": label, "count": count, "percent": compute_percent(count, counts.total())}
