"""Seeded reservoir sampling."""

import random
from collections.abc import Iterable

from mrc_cli.records import Record


def sample_records(records: Iterable[Record], limit: int, seed: int) -> list[Record]:
    """Sample `limit` records uniformly, in input order, using O(`limit`) memory."""
    rng = random.Random(seed)
    reservoir: list[tuple[int, Record]] = []
    for position, record in enumerate(records):
        if position < limit:
            reservoir.append((position, record))
        elif (slot := rng.randrange(position + 1)) < limit:
            reservoir[slot] = position, record
    return [record for _, record in sorted(reservoir, key=lambda pair: pair[0])]
