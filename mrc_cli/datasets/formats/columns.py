"""A table as one JSON object of columns: pandas' `to_json()` and Hugging Face's `to_dict()`."""

from collections.abc import Iterator

from mrc_cli.records import Record


def matches_item(item: Record) -> bool:
    column_type = type(item.get("question"))
    if column_type not in (list, dict) or "context" not in item or not item["question"]:
        return False
    return all(
        type(cells) is column_type and len(cells) == len(item["question"])
        for cells in item.values()
    )


def convert_item(item: Record) -> Iterator[Record]:
    if isinstance(item["question"], dict):
        item = {name: list(map(cells.get, item["question"])) for name, cells in item.items()}
    return (dict(zip(item, row, strict=True)) for row in zip(*item.values(), strict=True))
