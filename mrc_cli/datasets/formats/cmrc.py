"""CMRC 2018's original layout: a list of passages, whose answers have no offsets."""

import re
from collections.abc import Iterator

from mrc_cli.datasets.formats.layout import build_inferred_fields, convert_items, omit_fields
from mrc_cli.datasets.formats.squad import CMRC_ID
from mrc_cli.records import ErrorRecord, Record


def matches_item(item: Record) -> bool:
    return "context_text" in item and "qas" in item


def convert_item(item: Record) -> Iterator[Record | ErrorRecord]:
    passage_fields = omit_fields(item, ("context_id", "context_text", "qas"))

    def convert_query(query: Record) -> Iterator[Record]:
        record = {
            "id": query.get("query_id"),
            "question": query.get("query_text"),
            "context": item["context_text"],
            **passage_fields,
            **omit_fields(query, ("query_id", "query_text")),
        }
        if not record.get("answers"):
            record.pop("answers", None)
        if re.fullmatch(CMRC_ID, str(record["id"])):
            record.update(build_inferred_fields("cmrc2018"))
        yield record

    return convert_items(item["qas"], convert_query)
