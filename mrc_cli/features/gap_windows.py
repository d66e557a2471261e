"""Featurise a gap and its candidate antecedents as one window.

The candidates are the window's tokens, and an answer is one token long, so the decoder, top-k,
abstention and confidence apply to them as they do to spans.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from math import log1p

import numpy as np

from mrc_cli.errors import RecordError
from mrc_cli.features.subwords import TokenSequence, to_code_points
from mrc_cli.features.windows import InputArrays, Window
from mrc_cli.features.words import MAX_EMBEDDING_ROWS, WordTokenizer
from mrc_cli.languages import OffsetRange
from mrc_cli.languages.noun_phrases import (
    find_candidate_phrases,
    find_nearby_sentences,
    is_subject,
    tag_range,
)
from mrc_cli.languages.tag_rules import CLAUSE_ENDS, TaggedWord
from mrc_cli.records import Record
from mrc_cli.tasks import ZERO_PRONOUN
from mrc_cli.tasks.zero_pronoun import get_candidates, get_gap

CANDIDATE_FEATURE_COUNT = 30
MAX_GAP_CONTEXT_CHARACTERS = 20_000  # from the first candidate or the gap to the last

_SENTENCE_ENDS = frozenset("。！？!?")


def find_candidates(record: Record) -> list[OffsetRange]:
    """Return the record's `candidates` or, if it has no such field, the nearby noun phrases."""
    gap, spans, text = get_gap(record), get_candidates(record), record["context"]
    to_code_points(text)
    return find_candidate_phrases(text, gap) if spans is None else spans


class GapFeaturiser:
    task = ZERO_PRONOUN
    window_config = None

    def __init__(self, tokenizer: WordTokenizer) -> None:
        self.tokenizer = tokenizer

    def iter_record_windows(self, record: Record) -> Iterator[Window]:
        """Yield one window, or none if the gap has no candidates."""
        if not (spans := find_candidates(record)):
            return
        gap, text = record["gap"], record["context"]
        nearby_sentences = find_nearby_sentences(text, gap)
        start, end = (
            min(nearby_sentences[0][0], spans[0][0]),
            max(nearby_sentences[-1][1], *(end for _, end in spans)),
        )
        if end - start > MAX_GAP_CONTEXT_CHARACTERS:
            raise RecordError(
                f"the gap and its candidates span {end - start:,} characters; "
                f"the limit is {MAX_GAP_CONTEXT_CHARACTERS:,}"
            )
        preceding_words = tag_range(text, start, gap)  # no word crosses the gap
        words = [*preceding_words, *tag_range(text, gap, end)]
        word_ranges = _find_word_ranges(words, spans)

        # A row of zeros at each end gives every word a neighbour on both sides.
        rows = np.zeros((len(words) + 2, MAX_EMBEDDING_ROWS), np.int64)
        for row, word in zip(rows[1:], words, strict=False):
            embedding_rows = self.tokenizer.get_embedding_rows(word.text)
            row[: len(embedding_rows)] = embedding_rows
        first_positions, last_positions = 1 + np.array(word_ranges, np.int64).T
        inputs = {
            "ids": rows[:, 0].copy(),
            "rows": rows,
            "gap_position": np.array([len(preceding_words)], np.int64),  # the word before it
            "context_positions": first_positions.copy(),
            "last_positions": last_positions.copy(),
            "features": _compute_features(text, words, len(preceding_words), spans, word_ranges),
        }
        starts, ends = np.array(spans, np.int64).T
        yield Window(inputs, TokenSequence(first_positions, starts, ends))

    def build_sample_window(self, question: str, context: str) -> Window:
        """Build the window of a gap at the end of `context`; `question` is unused."""
        return next(self.iter_record_windows({"context": context, "gap": len(context)}))

    def build_boundary_inputs(self) -> list[InputArrays]:
        return [self.build_sample_window("", "他，" * count).inputs for count in (1, 200)]


def _find_word_ranges(words: list[TaggedWord], spans: list[OffsetRange]) -> list[OffsetRange]:
    """Return the indexes of each span's first and last word."""
    starts, ends = [word.start for word in words], [word.end for word in words]
    word_ranges = [
        (bisect_right(ends, start), bisect_left(starts, end) - 1) for start, end in spans
    ]
    for (first, last), (start, end) in zip(word_ranges, spans, strict=True):
        if first > last:
            raise RecordError(f"the candidate [{start}, {end}) is only white space")
    return word_ranges


def _compute_features(
    text: str,
    words: list[TaggedWord],
    gap_index: int,
    spans: list[OffsetRange],
    word_ranges: list[OffsetRange],
) -> np.ndarray:
    """Compute the features, shape `(candidates, CANDIDATE_FEATURE_COUNT)`.

    `gap_index` is the number of words before the gap.
    """
    clause_ids = [0, *accumulate(word.text in CLAUSE_ENDS for word in words)]
    sentence_ids = [0, *accumulate(word.text in _SENTENCE_ENDS for word in words)]
    tags = [
        *(word.part_of_speech for word in words),
        "",
    ]  # a sentinel for indexes -1 and len(words)
    phrases = [text[start:end] for start, end in spans]
    phrase_counts, following_text = (
        Counter(phrases),
        "".join(word.text for word in words[gap_index:]),
    )
    subject_flags = [is_subject(words, *word_range) for word_range in word_ranges]
    by_distance = sorted(
        range(len(spans)), key=lambda index: (abs(gap_index - word_ranges[index][1] - 1), index)
    )
    ranks = {index: rank for rank, index in enumerate(by_distance)}
    nearest_subject = next((index for index in by_distance if subject_flags[index]), None)

    def starts_unit(unit_ids: list[int], word_index: int) -> bool:
        return word_index == 0 or unit_ids[word_index] != unit_ids[word_index - 1]

    gap_features = [
        starts_unit(sentence_ids, gap_index),
        starts_unit(clause_ids, gap_index),
        tags[gap_index] == "verb",
    ]
    rows = []
    for index, (first, last) in enumerate(word_ranges):
        sentence_distance, clause_distance = (
            abs(unit_ids[gap_index] - unit_ids[first]) for unit_ids in (sentence_ids, clause_ids)
        )
        next_word = words[last + 1].text if last + 1 < len(words) else "。"
        distance = [
            sentence_distance == 0,
            sentence_distance == 1,
            sentence_distance > 1,
            clause_distance == 0,
            clause_distance == 1,
        ]
        lengths = [
            clause_distance,
            abs(gap_index - last - 1),
            last - first,
            phrase_counts[phrases[index]] - 1,
        ]
        order = [
            ranks[index] == 0,
            1 / (1 + ranks[index]),
            index == 0,
            spans[index][0] == 0,
            first >= gap_index,
        ]
        position = [
            *(
                starts_unit(sentence_ids, first),
                starts_unit(clause_ids, first),
                next_word in CLAUSE_ENDS,
            ),
            *(subject_flags[index], index == nearest_subject, next_word == "的"),
            *(tags[first - 1] == "verb", tags[first - 1] == "preposition"),
            tags[first - 1] == "linker",
        ]
        phrase_type = [
            *(tags[last] in ("name", "person", "place"), tags[last] == "pronoun"),
            *(tags[first] == "number", phrases[index] in following_text),
        ]
        rows.append(
            [*distance, *map(log1p, lengths), *order, *position, *phrase_type, *gap_features]
        )
    return np.array(rows, np.float32)
