"""Access to the attention weights that `predict --explain` records."""

import msgspec

from mrc_cli.records import Record


class CandidateAttention(msgspec.Struct):
    """A candidate antecedent's text, and its attention weight in each hop."""

    text: str
    hops: list[float]


def get_attention(record: Record) -> list[CandidateAttention]:
    """Return `prediction.attention`, or an empty list if it is missing or malformed."""
    try:
        return msgspec.convert(record["prediction"]["attention"], list[CandidateAttention])
    except (KeyError, TypeError, msgspec.ValidationError):
        return []
