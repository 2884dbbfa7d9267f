"""A line reader that never holds a line that is past the limit."""

from collections.abc import Iterator
from typing import IO

from evalcore.files.tables import limits


def bounded_lines(stream: IO[str]) -> Iterator[str | None]:
    """Yield each line, or None in place of one that is too long."""
    while line := stream.readline(limits.ROW_CHARACTERS + 1):
        if len(line) <= limits.ROW_CHARACTERS:
            yield line
            continue
        while line and line[-1] not in "\r\n":
            line = stream.readline(limits.MEGABYTE)
        yield None
