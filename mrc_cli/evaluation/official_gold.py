"""A fast path that loads gold answers from a benchmark's official file.

Reading a file as records checks each one against its context, which takes longer than scoring it.
A file with the official checksum needs no checks, and scoring needs no contexts.
"""

import logging
from typing import Annotated, TypedDict

import msgspec

from mrc_cli.datasets import get_dataset, resolution
from mrc_cli.records import Record

log = logging.getLogger(__name__)


class _Answer(TypedDict):
    text: Annotated[str, msgspec.Meta(min_length=1)]


class _Question(TypedDict):
    id: str
    question: str
    answers: Annotated[list[_Answer], msgspec.Meta(min_length=1)]


class _Paragraph(msgspec.Struct):
    qas: list[_Question]


class _Article(msgspec.Struct):
    paragraphs: list[_Paragraph]


class _File(msgspec.Struct):
    data: list[_Article]


def load_official_gold(source: str) -> list[Record] | None:
    """Load records without contexts from a checksum-verified SQuAD-format file.

    Returns:
        The records, or None if `source` is not such a file or has an unanswerable question.
    """
    source_file, *extra_files = resolution.resolve_source(source, ("dev",))
    dataset = get_dataset(source_file.fields)
    if (
        extra_files
        or source_file.path is None
        or dataset is None
        or "official_data" in source_file.fields
    ):
        return None
    if source_file.path.name not in dataset.checksums:
        return None
    try:
        articles = msgspec.json.decode(source_file.path.read_bytes(), type=_File).data
    except msgspec.DecodeError:
        return None
    records = [
        {**question, **source_file.fields}
        for article in articles
        for paragraph in article.paragraphs
        for question in paragraph.qas
    ]
    log.info("read %s: %s questions", source_file.name, f"{len(records):,}")
    return records
