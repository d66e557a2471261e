"""The size of each split (the ViNewsQA paper's table 3)."""

from statistics import fmean

from mrc_cli.analysis.corpus.corpus import (
    TEXT_PARTS,
    Corpus,
    Options,
    SectionRows,
    collect_texts,
    compute_percent,
)
from mrc_cli.records import is_labelled, is_unanswerable


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    for split, entries in corpus.splits.items():
        texts_by_part = {part: collect_texts(entries, part) for part in TEXT_PARTS}
        labelled_count = sum(is_labelled(entry.record) for entry in entries)
        unanswerable_count = sum(is_unanswerable(entry.record) for entry in entries)
        titles = {str(entry.record["title"]) for entry in entries if entry.record.get("title")}
        means = {}
        for part, part_texts in texts_by_part.items():
            lengths = [corpus.measure_length(text, options.unit) for text in part_texts]
            means[f"mean_{part}_length"] = round(fmean(lengths), 2) if lengths else None
        vocabulary = {
            word
            for part in ("question", "context")
            for text in texts_by_part[part]
            for word in corpus.segment_text(text).words
        }
        yield (
            "overview",
            {
                "split": split,
                "articles": len(titles) or None,
                "passages": len(texts_by_part["context"]),
                "questions": len(entries),
                "unlabelled": len(entries) - labelled_count,
                "unanswerable_percent": compute_percent(unanswerable_count, labelled_count),
                "unit": str(options.unit),
                **means,
                "vocabulary_size": len(vocabulary),
            },
        )
