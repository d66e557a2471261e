"""Human scores for each split, overall and for each annotator."""

from mrc_cli.analysis.corpus.corpus import (
    ALL_SPLITS,
    Corpus,
    InapplicableSectionError,
    Options,
    SectionRows,
)
from mrc_cli.analysis.human_scores import compute_human_scores


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    rows_by_split = {
        split: compute_human_scores(entry.record for entry in entries)
        for split, entries in corpus.splits.items()
        if split != ALL_SPLITS or len(corpus.splits) == 1
    }
    rows_by_split = {split: rows for split, rows in rows_by_split.items() if rows}
    if not rows_by_split:
        raise InapplicableSectionError("no question has answers from more than one annotator")
    if len(rows_by_split) > 1:
        rows_by_split[ALL_SPLITS] = compute_human_scores(entry.record for entry in corpus.entries)
    for split, rows in rows_by_split.items():
        for row in rows:
            yield "scores", {"split": split, **row}
