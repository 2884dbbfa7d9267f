"""Parquet files. A row's number stands in for its line."""

from collections.abc import Iterator
from datetime import date, time
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from evalcore.core.errors import InputError
from evalcore.core.text import storable
from evalcore.formats.tables import limits
from evalcore.formats.tables.rows import Rejected, Row

BATCH_SIZE = 256


def read_parquet(source: IO[bytes], name: str) -> Iterator[Row | Rejected]:
    """Yield the rows of a Parquet file, with their values converted to JSON's types."""
    try:
        file = pyarrow.parquet.ParquetFile(source, buffer_size=limits.MEGABYTE, pre_buffer=False)
        _check_size(file.metadata, source.seek(0, 2), name)
        number = 0
        for batch in file.iter_batches(BATCH_SIZE, use_threads=False):
            for index, values in enumerate(batch.to_pylist(maps_as_pydicts="strict")):
                number += 1
                limit = limits.ROW_CHARACTERS
                if batch.nbytes > limit and batch.slice(index, 1).nbytes > limit:
                    yield Rejected(name, number, limits.TOO_LONG)
                else:
                    yield Row(number, _as_json(values))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError, LookupError):
        raise InputError(f"{name} is cut off or damaged. Export it again.") from None


def _check_size(metadata: Any, packed: int, name: str) -> None:
    """Refuse a Parquet file that has too many rows or unpacks to too many bytes."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    limits.check_expansion(name, packed, sum(group.total_byte_size for group in groups))
    if metadata.num_rows > limits.PARQUET_ROWS:
        raise InputError(f"{name} has more than the limit of {limits.PARQUET_ROWS:,} rows.")


def _as_json(value: Any) -> Any:
    """Convert a value from Arrow to JSON's types."""
    match value:
        case None | int() | float() | str():
            return storable(value)
        case dict():
            return {_as_json(str(key)): _as_json(item) for key, item in value.items()}
        case list() | tuple():
            return [_as_json(item) for item in value]
        case date() | time():
            return value.isoformat()
        case bytes():
            return storable(value.decode(errors="replace"))
    return str(value)
