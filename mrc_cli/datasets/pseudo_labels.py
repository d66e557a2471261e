"""Generation of zero-pronoun records from Chinese text.

For pseudo-labels, after Liu et al. 2017, a subject that repeats a nearby preceding noun phrase is
deleted, and that phrase is its antecedent. Detected gaps are unlabelled.
"""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

from mrc_cli.cache import compute_digest
from mrc_cli.datasets.passages import read_passages
from mrc_cli.errors import MrcError
from mrc_cli.languages import split_sentences
from mrc_cli.languages.detection import detect_language
from mrc_cli.languages.gap_detection import find_subject_gaps
from mrc_cli.languages.noun_phrases import (
    find_candidate_phrases,
    find_noun_phrases,
    is_subject,
    tag_range,
)
from mrc_cli.records import PSEUDO_LABELLED, Answer, ErrorRecord, Record

# Characters of context around a gap. The bound keeps the output linear in the text's length.
_MAX_PREFIX_LENGTH, _MAX_SUFFIX_LENGTH = 1000, 200

log = logging.getLogger(__name__)


def generate_pseudo_labels(source: str | Path, lang: str | None, encoding: str) -> Iterator[Record]:
    """Yield a labelled record for each repeated subject in `source`."""
    condition = "a subject repeats a noun phrase from the same or the previous two sentences"
    return _generate_records(
        source, lang, encoding, generate_gap_records, PSEUDO_LABELLED, condition
    )


def generate_detected_gaps(source: str | Path, lang: str | None, encoding: str) -> Iterator[Record]:
    """Yield an unlabelled record for each omitted subject in `source`."""
    condition = "a clause without a subject follows a noun phrase"
    return _generate_records(source, lang, encoding, detect_gap_records, "unlabelled", condition)


def _generate_records(
    source: str | Path,
    lang: str | None,
    encoding: str,
    generate: Callable[[str, str], Iterator[Record]],
    label_type: str,
    condition: str,
) -> Iterator[Record]:
    """Apply `generate` to the text and id of each distinct Chinese passage in `source`."""
    passage_ids: set[str] = set()
    record_count = non_chinese_count = 0
    for passage in read_passages(source, encoding):
        if isinstance(passage, ErrorRecord):
            yield passage.to_record()
        elif (passage_id := compute_digest(passage["context"])) not in passage_ids:
            passage_ids.add(passage_id)
            if detect_language(passage | ({"lang": lang} if lang else {})) != "zh":
                non_chinese_count += 1
                continue
            for record in generate(passage["context"], passage_id):
                record_count += 1
                yield record | {k: passage[k] for k in ("title", "split") if passage.get(k)}
    if not record_count:
        raise MrcError(f"{source} has no Chinese text in which {condition}")
    suffix = f", skipping {non_chinese_count:,} that are not Chinese" if non_chinese_count else ""
    summary = f"{record_count:,}", label_type, f"{len(passage_ids):,}", suffix
    log.info("%s %s records from %s texts%s", *summary)


def detect_gap_records(text: str, passage_id: str) -> Iterator[Record]:
    """Yield one record per omitted subject in `text` that has a candidate antecedent."""
    for gap in find_subject_gaps(text):
        if find_candidate_phrases(text, gap):
            start = max(0, gap - _MAX_PREFIX_LENGTH)
            yield {
                "id": f"{passage_id}-{gap}",
                "context": text[start : gap + _MAX_SUFFIX_LENGTH],
                "context_start": start,
                "gap": gap - start,
                "lang": "zh",
                "passage": passage_id,
            }


def generate_gap_records(text: str, passage_id: str) -> Iterator[Record]:
    """Yield one record per deletable subject in `text`."""
    for start, end in _find_subjects(text):
        mention, prefix = text[start:end], text[max(0, start - _MAX_PREFIX_LENGTH) : start]
        if mention not in prefix:
            continue
        context = prefix + text[end : end + _MAX_SUFFIX_LENGTH]
        candidates = find_candidate_phrases(context, len(prefix))
        if answers := [
            Answer(text=mention, start=left)
            for left, right in candidates
            if context[left:right] == mention
        ]:
            yield {
                "id": f"{passage_id}-{start}",
                "context": context,
                "gap": len(prefix),
                "candidates": [{"start": left, "end": right} for left, right in candidates],
                "answers": answers,
                "lang": "zh",
                "labels": PSEUDO_LABELLED,
                "passage": passage_id,
            }


def _find_subjects(text: str) -> Iterator[tuple[int, int]]:
    for sentence in split_sentences(text, "zh"):
        words = tag_range(text, *sentence)
        by_start = {word.start: index for index, word in enumerate(words)}
        by_end = {word.end: index for index, word in enumerate(words)}
        for start, end in find_noun_phrases(text, words):
            if (
                start in by_start
                and end in by_end
                and is_subject(words, by_start[start], by_end[end])
            ):
                yield start, end
