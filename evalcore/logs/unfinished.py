"""Imports that were cancelled, killed or undone: their logs are hidden until they are deleted."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import delete, exists, select

from evalcore.logs import inserting
from evalcore.progress import Progress, silent
from evalcore.store.locks import suite_lock
from evalcore.store.suites import Suite
from evalcore.store.tables import ImportRow, LogRow, RepeatRow


@contextmanager
def import_lock(suite: Suite, progress: Progress = silent) -> Iterator[None]:
    """Hold the suite's import lock, and delete what a killed import left.

    While the lock is held, an unfinished import can only be one that was killed.
    """
    with suite_lock(suite, "import", progress, "Waiting for another import"):
        discard_unfinished(suite)
        yield


def discard_unfinished(suite: Suite) -> None:
    """Delete the unfinished imports, under the lock. What is left of an erased log stays."""
    unfinished = select(ImportRow.key).where(ImportRow.suite_key == suite.key, ~ImportRow.finished)
    with suite.reading() as session:
        if session.scalar(unfinished.limit(1)) is None:
            return
    logs = select(LogRow.key).where(LogRow.import_key.in_(unfinished), ~LogRow.erased)
    with suite.writing() as session:
        session.execute(delete(RepeatRow).where(RepeatRow.import_key.in_(unfinished)))
    while True:
        with suite.writing() as session:
            some = LogRow.key.in_(logs.limit(inserting.ROWS_AT_ONCE))
            if not session.connection().execute(delete(LogRow).where(some)).rowcount:
                is_empty = ~exists().where(LogRow.import_key == ImportRow.key)
                session.execute(delete(ImportRow).where(ImportRow.key.in_(unfinished), is_empty))
                return
