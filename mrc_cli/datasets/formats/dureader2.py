"""DuReader 2.0, raw or preprocessed: a question and several web documents on each line."""

from collections.abc import Iterator

from mrc_cli.datasets.formats.layout import build_inferred_fields, omit_fields
from mrc_cli.records import Record

# Derived from the gold answers, or offsets into segmented text that the record does not keep.
_DROPPED_FIELDS = (
    *("answer_docs", "answer_spans", "fake_answers", "match_scores"),
    *("segmented_answers", "segmented_question", "question_id", "documents"),
)


def matches_item(item: Record) -> bool:
    documents = item.get("documents")
    return isinstance(documents, list) and (
        any(isinstance(d, dict) and "paragraphs" in d and "text" not in d for d in documents)
        or (not documents and "question_id" in item)
    )


def convert_item(item: Record) -> Iterator[Record]:
    # Keep every paragraph in order: `is_selected` and `most_related_para` leak the answer.
    documents = [
        {"title": document.get("title", ""), "text": _join_paragraphs(document["paragraphs"])}
        for document in item["documents"]
    ]
    record = {"id": item.get("question_id"), "question": None, "documents": documents}
    record.update(omit_fields(item, _DROPPED_FIELDS))
    if not record.get("answers"):
        record.pop("answers", None)
    if "question_id" in item and "question_type" in item:
        record.update(build_inferred_fields("dureader2"))
    yield record


def _join_paragraphs(paragraphs: list[str] | str) -> str:
    return paragraphs if isinstance(paragraphs, str) else "\n".join(paragraphs)
