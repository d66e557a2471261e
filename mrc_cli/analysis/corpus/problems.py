"""Suspect annotations, and the ViNewsQA paper's sourcing rules and error types (section 3.2)."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import regex

from mrc_cli.analysis.corpus import suspect_answers
from mrc_cli.analysis.corpus.corpus import (
    Corpus,
    CorpusEntry,
    Options,
    SectionRows,
    compute_percent,
)
from mrc_cli.analysis.labels import get_majority_label, parse_annotator_labels
from mrc_cli.analysis.lengths import Unit, measure_length
from mrc_cli.languages import fold_text

# The paper's 300 characters are for Vietnamese; equivalent Chinese text is about a third as long.
_MIN_PASSAGE_LENGTH, _MIN_CHINESE_PASSAGE_LENGTH = 300, 100
_MIN_QUESTION_COUNT = 3
_MAX_SYMBOL_FRACTION = 0.25
_SYMBOL = regex.compile(r"[\p{P}\p{S}]")

REASONS = {
    "unusable": "the line cannot be read as a question with a passage",
    "not-in-passage": "the answer does not occur in its passage",
    "wrong-offset": "the answer is in its passage, but not at its offset",
    "spelled-otherwise": "the answer's spaces, line ends or Unicode form are not the passage's",
    "stray-space": "the answer starts or ends with white space",
    "stray-punctuation": "the answer starts or ends with a separator or an unpaired bracket",
    "inside-word": "a boundary splits a run of letters or digits",
    "inside-segmented-word": "a boundary splits a word as segmented by jieba or pyvi",
    "no-overlap": "two annotators' answers do not overlap",
    "lengths-differ": "one annotator's answer is at least three times as long as another's",
    "repeated-id": "an earlier record of the split has this id",
    "repeated-question": "an earlier record asks this question",
    "shared-passage": "the passage is in an earlier split too",
    "short-passage": "the passage has under 300 characters (Chinese: 100)",
    "symbol-heavy-passage": "over a quarter of the passage is punctuation and symbols",
    "few-questions": "the passage has fewer than three questions",
}
# Numbered as in the paper's list and its table 2.
ERROR_TYPES = {
    "1": "misspelled question",
    "2": "incorrect answer",
    "3": "lack or excess of information",
    "4": "unclear question",
    "5": "incorrect boundary",
}

Problem = tuple[CorpusEntry, str, str]  # (entry, reason, detail)


def compute_rows(corpus: Corpus, options: Options) -> SectionRows:
    problems = [
        {"split": raw.get("split"), "id": raw.get("id"), "reason": "unusable", "detail": error}
        for raw, error in corpus.invalid_records
    ]
    problems += [
        {"split": entry.split, "id": entry.id, "reason": reason, "detail": detail}
        for check in (_check_answers, _check_duplicates, _check_passages)
        for entry, reason, detail in check(corpus)
    ]
    counts = Counter(problem["reason"] for problem in problems)
    for reason, description in REASONS.items():
        yield "counts", {"check": reason, "meaning": description, "count": counts[reason]}
    yield from _count_error_types(corpus)
    order = list(REASONS)
    for problem in sorted(problems, key=lambda problem: order.index(str(problem["reason"]))):
        yield "items", problem


def _check_answers(corpus: Corpus) -> Iterator[Problem]:
    for entry in corpus.entries:
        for reason, detail in suspect_answers.check_answers(corpus, entry):
            yield entry, reason, detail


def _check_duplicates(corpus: Corpus) -> Iterator[Problem]:
    ids = set()
    first_by_question: dict[str, CorpusEntry] = {}
    for entry in corpus.entries:
        if (entry.split, entry.id) in ids:
            yield entry, "repeated-id", entry.question
        ids.add((entry.split, entry.id))
        first = first_by_question.setdefault(fold_text(entry.question).rstrip("?？ "), entry)
        if first is not entry:
            passage = "the same" if first.passages == entry.passages else "another"
            detail = f"as {first.id}, on {passage} passage: {entry.question}"
            yield entry, "repeated-question", detail


def _check_passages(corpus: Corpus) -> Iterator[Problem]:
    """Report each passage once per split, under its first question's id."""
    entries_by_passage = defaultdict(list)
    for entry in corpus.entries:
        # Retrieved documents were not chosen by annotators, so the sourcing rules do not apply.
        if entry.record.get("context") is not None:
            entries_by_passage[entry.split, entry.passages[0]].append(entry)
    first_by_passage: dict[str, CorpusEntry] = {}
    for (split, passage), entries in entries_by_passage.items():
        entry, folded_passage = entries[0], fold_text(passage)
        first = first_by_passage.setdefault(folded_passage, entry)
        if first.split != split:
            yield entry, "shared-passage", f"also in {first.split}, at {first.id}"
        character_count = measure_length(passage, entry.lang, Unit.CHAR)
        min_length = _MIN_CHINESE_PASSAGE_LENGTH if entry.lang == "zh" else _MIN_PASSAGE_LENGTH
        if character_count < min_length:
            yield entry, "short-passage", f"characters: {character_count}"
        symbol_count = len(_SYMBOL.findall(folded_passage))
        if symbol_count > _MAX_SYMBOL_FRACTION * len(folded_passage):
            detail = f"{symbol_count} of {len(folded_passage)} characters"
            yield entry, "symbol-heavy-passage", detail
        if len(entries) < _MIN_QUESTION_COUNT:
            yield entry, "few-questions", f"questions: {len(entries)}"


def _count_error_types(corpus: Corpus) -> SectionRows:
    numbers = {name: number for number, name in ERROR_TYPES.items()}
    counts: Counter[str] = Counter()
    for entry in corpus.entries:
        annotation = entry.record.get("error_type")
        labels = parse_annotator_labels(annotation).values()
        for value in labels or [get_majority_label(annotation)]:
            label = fold_text(value).removesuffix(".0")
            if label not in ("", "0", "false"):
                counts[numbers.get(label, label)] += 1
    for label in dict.fromkeys([*ERROR_TYPES, *sorted(counts)]) if counts else ():
        error_percent = compute_percent(counts[label], counts.total())
        keys = {"error_type": label, "meaning": ERROR_TYPES.get(label)}
        yield "error-types", {**keys, "count": counts[label], "percent": error_percent}
