"""Parquet, as Hugging Face and pandas write it: each row is read like a JSON record."""

from collections.abc import Iterator
from typing import IO

import orjson

from mrc_cli.datasets.formats.layout import HeaderSpec
from mrc_cli.datasets.json_text import NumberedValue
from mrc_cli.errors import MrcError

_BATCH_SIZE = 256


def read_rows(stream: IO[bytes], header: HeaderSpec) -> Iterator[NumberedValue]:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(_BATCH_SIZE, use_threads=False)
        rows = (row for batch in batches for row in batch.to_pylist())
        for row_number, row in enumerate(rows, 1):
            # Converts dates, decimals and NaN to JSON values.
            yield row_number, orjson.loads(orjson.dumps(row, default=str))
    except (pyarrow.ArrowException, OSError, OverflowError, TypeError, ValueError) as error:
        raise MrcError(f"the Parquet file is damaged: {error}") from error
