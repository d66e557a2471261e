"""The SQuAD family: articles of paragraphs of questions.

SQuAD 1.1 and 2.0, CMRC 2018, DRCD, DuReader-checklist and -robust, XQuAD, MLQA, BiPaR, ViNewsQA
and UIT-ViQuAD all use it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from mrc_cli.datasets.catalogue import CATALOGUE, CHECKLIST_LAYOUT
from mrc_cli.datasets.formats.layout import build_inferred_fields, convert_items, omit_fields
from mrc_cli.errors import MrcError
from mrc_cli.languages.detection import detect_text_language
from mrc_cli.records import ErrorRecord, Record, encode_json_line, is_unanswerable
from mrc_cli.tasks import get_record_id

CMRC_ID = r"(TRAIN|DEV|TRIAL|TEST)_\d+_QUERY_\d+"

# The `version` (None for any) and id pattern that identify each benchmark.
_SIGNATURES = {
    "squad": ("1.1", r"[0-9a-f]{24}"),
    "squad2": ("2", r"[0-9a-f]{24}"),
    "cmrc2018": (None, CMRC_ID),
    "drcd": ("1.3", r"\d+-\d+-\d+"),
    **{f"mlqa-{lang}": ("1", r"[0-9a-f]{40}") for lang in ("en", "zh", "vi")},
}
_LANGUAGE_SAMPLE_SIZE = 9


def matches_item(item: Record) -> bool:
    if "question" in item:
        return False
    data = item.get("data")
    articles = data if isinstance(data, list) else [item]
    return ("qas" in item and "context_text" not in item) or any(
        isinstance(article, dict) and "paragraphs" in article for article in articles
    )


def convert_item(item: Record) -> Iterator[Record | ErrorRecord]:
    article = {"paragraphs": [item]} if "qas" in item else item
    entries = list(convert_items(item.get("data", article), _convert_article))
    records = [record for record in entries if not isinstance(record, ErrorRecord)]
    version = str(item.get("version")).removeprefix("v").removesuffix(".0")
    # In version 2.0 an empty list means unanswerable, unless all labels are withheld.
    if version == "2" and any(record.get("answers") for record in records):
        for record in records:
            if "answers" in record and not record["answers"]:
                record.setdefault("is_impossible", True)
    for record in records:
        if record.get("answers") == []:
            del record["answers"]  # unanswerable only if `is_impossible` says so
    if "data" in item and (name := _detect_benchmark(records, version)):
        fields = build_inferred_fields(name)
        for entry in entries:
            (entry.record if isinstance(entry, ErrorRecord) else entry).update(fields)
    return iter(entries)


def _convert_article(article: Record) -> Iterator[Record | ErrorRecord]:
    inherited = omit_fields(article, ("paragraphs", "id"))
    return convert_items(
        article["paragraphs"], lambda paragraph: _convert_paragraph(paragraph, inherited)
    )


def _convert_paragraph(paragraph: Record, article: Record) -> Iterator[Record | ErrorRecord]:
    inherited = {**article, **omit_fields(paragraph, ("qas", "id"))}
    if not inherited.get("title"):
        inherited.pop("title", None)
    return convert_items(
        paragraph["qas"], lambda question: (_convert_question(question, inherited),)
    )


def _convert_question(question: Record, inherited: Record) -> Record:
    record = {"id": None, "question": None, "context": None, **inherited, **question}
    answers = record.get("answers")
    if isinstance(answers, list) and any(map(_is_no_answer_vote, answers)):
        if record.get("is_impossible") is False and all(map(_is_no_answer_vote, answers)):
            record["answers"] = []
        elif answers == [{"text": "", "answer_start": -1}]:
            record["answers"] = []
            record.setdefault("is_impossible", True)
        else:
            record["answers"] = [
                {**a, "text": None} if _is_no_answer_vote(a) else a for a in answers
            ]
    return record


def _is_no_answer_vote(answer: Any) -> bool:
    """Return whether `answer` is DuReader-checklist's encoding of no answer."""
    return type(answer) is dict and answer.get("text") == "" and answer.get("answer_start") == -1


def _detect_benchmark(records: list[Record], version: str) -> str | None:
    """Return the name of the benchmark whose signature `records` match, if any."""
    if not records or any("dataset" in record for record in records):
        return None
    step = len(records) // _LANGUAGE_SAMPLE_SIZE + 1
    languages = [
        detect_text_language(str(record.get("context"))[:1000]) for record in records[::step]
    ]
    lang = max(languages, key=languages.count)
    if lang == "zh" and all("type" in record for record in records):
        has_impossible_field = any("is_impossible" in record for record in records)
        if has_impossible_field or not any("answers" in record for record in records):
            return CHECKLIST_LAYOUT.name
    has_impossible = any(record.get("is_impossible") for record in records)
    for name, (expected_version, id_pattern) in _SIGNATURES.items():
        dataset = CATALOGUE[name]
        if (
            expected_version in (None, version)
            and dataset.lang == lang
            and (dataset.has_unanswerable or not has_impossible)
            and all(map(re.compile(id_pattern).fullmatch, (str(r.get("id")) for r in records)))
        ):
            return name
    return None


def encode_squad(records: Iterable[Record]) -> Iterator[bytes]:
    """Serialise records as one SQuAD file, in order. Extra fields are stored on each question."""
    records = list(records)
    for record in records:
        for name in ("context", "question"):
            if record.get(name) is None:
                raise MrcError(
                    f"SQuAD's layout needs one '{name}'; {get_record_id(record)} has none"
                )
    is_v2 = any(map(is_unanswerable, records))
    articles = [
        {
            "title": title,
            "paragraphs": [
                {"context": context, "qas": [_build_question(r, is_v2) for r in questions]}
                for context, questions in groupby(article, lambda record: record["context"])
            ],
        }
        for title, article in groupby(records, lambda record: record.get("title") or "")
    ]
    document = {"version": "v2.0" if is_v2 else "1.1", "data": articles}
    yield encode_json_line(document)


def _build_question(record: Record, is_v2: bool) -> Record:
    question = omit_fields(record, ("context", "title"))
    question["answers"] = [
        {
            **omit_fields(answer, ("start",)),
            "text": answer["text"] or "",
            "answer_start": -1 if answer["start"] is None else answer["start"],
        }
        for answer in record.get("answers", ())
    ]
    if is_v2:
        question["is_impossible"] = is_unanswerable(record)
    return question
