"""Bringing the stored words of conversations up to date with `words_of`."""

from sqlalchemy import bindparam, select, update

from evalcore.core.messages import read_messages
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.store.tables.logs import HAS_HISTORY

ROWS_AT_ONCE = 2000


def refresh_words(suite: SuiteStore) -> None:
    """Replace the words that an earlier release stored. No log's identity depends on them."""
    logs = select(LogRow.key, LogRow.input, LogRow.history, LogRow.words)
    logs = logs.where(suite.live_logs, HAS_HISTORY).order_by(LogRow.key).limit(ROWS_AT_ONCE)
    # A log that was erased or updated since it was read has other words, and is left alone.
    unchanged = update(LogRow).where(
        LogRow.key == bindparam("log"), LogRow.words == bindparam("old"), ~LogRow.erased
    )
    last = 0
    while True:
        with suite.reading() as session:
            batch = session.execute(logs.where(LogRow.key > last)).all()
        if not batch:
            return
        stale = [
            {"log": key, "old": old, "words": words}
            for key, asked, history, old in batch
            if (words := words_of(asked, read_messages(history))) != old
        ]
        if stale:
            with suite.writing() as session:
                session.connection().execute(unchanged, stale)
        last = batch[-1].key
