"""Splitting many keys over several statements, since a database limits the parameters of one."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

KEYS_AT_ONCE = 5000

Key = TypeVar("Key", int, str)


def key_batches(keys: Iterable[Key]) -> Iterator[list[Key]]:
    """Yield the keys in order, in lists that are short enough for one `IN`."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), KEYS_AT_ONCE):
        yield ordered[start : start + KEYS_AT_ONCE]
