"""Locks that let one process at a time do a kind of long work in a suite."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from evalcore.progress import Progress
from evalcore.store.suites import Suite


@contextmanager
def suite_lock(suite: Suite, name: str, progress: Progress, waiting: str) -> Iterator[None]:
    """Hold a lock, reporting `waiting` while another has it. Its holder may take it again."""
    lock = FileLock(suite.folder / f"{name}-{suite.key}.lock", is_singleton=True)
    while True:
        try:
            lock.acquire(timeout=1)
            break
        except Timeout:
            progress(waiting, 0, 1)
    try:
        yield
    finally:
        lock.release()
