"""Limits on the size of an input, and a line reader that keeps to them.

Each is well above what real exports need.
"""

from collections.abc import Iterator
from typing import IO

from evalcore.core.errors import InputError

MEGABYTE = 1024**2

UPLOAD_BYTES = 1024 * MEGABYTE
"""The size of an upload, and of input that can't be streamed: a pipe, or an unpacked workbook."""
ROW_CHARACTERS = 32_000_000
COLUMNS = 20_000
NESTING = 100
UNPACKED_BYTES = 8192 * MEGABYTE
EXPANSION = 100
"""The highest compression ratio. Real logs stay below it, even with long system prompts."""
ANY_EXPANSION_BYTES = 64 * MEGABYTE
PARQUET_ROWS = 50_000_000
YAML_BYTES = 16 * MEGABYTE

TOO_LONG = f"it is longer than the limit of {ROW_CHARACTERS:,} characters for a row"
TOO_DEEP = f"it is nested more deeply than the limit of {NESTING} levels"


def check_expansion(name: str, packed: int, unpacked: int, limit: int = UNPACKED_BYTES) -> None:
    """Refuse a compressed file that unpacks to too many bytes, or too many times its size."""
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to more than the limit of {limit // MEGABYTE:,} MB. Split it up."
        )
    if unpacked > max(ANY_EXPANSION_BYTES, EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to more than {EXPANSION} times its size, which is the limit. "
            "If you trust it, import it as uncompressed CSV or JSON Lines."
        )


def bounded_lines(stream: IO[str]) -> Iterator[str | None]:
    """Yield each line, or None in place of one that is too long."""
    while line := stream.readline(ROW_CHARACTERS + 1):
        if len(line) <= ROW_CHARACTERS:
            yield line
            continue
        while line and line[-1] not in "\r\n":
            line = stream.readline(MEGABYTE)
        yield None
