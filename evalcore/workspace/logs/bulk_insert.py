"""Writing many logs quickly, in transactions that are short enough not to block other writers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.orm import Session

from evalcore.core.text import digest
from evalcore.workspace.logs.storage import (
    COLUMNS,
    Columns,
    Values,
    decode_log,
    given_values,
    has_same_answer,
    has_same_history,
    has_same_user,
    reread_values,
    stored_logs,
    updated_values,
    with_changes,
)
from evalcore.workspace.privacy.redaction import DEFAULT
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, RepeatRow

ROWS_AT_ONCE = 10_000
MAX_BATCH_CHARACTERS = 16_000_000
CACHE_KILOBYTES = 64_000
_IDENTITY, _ID, _SEARCH_TEXT, _CONTEXT, _EXTRA = map(
    COLUMNS.index, ("identity", "id", "search_text", "context", "extra")
)


class IncomingLog(NamedTuple):
    """An encoded log, and whether its file gave it an id and a conversation."""

    values: Values
    has_id: bool
    has_conversation: bool
    user_as_typed: str | None
    """For an email address, its hash in the original letter case, as release 0.1.0 stored it."""
    attachments: int
    uncorrected: Values | None
    """The log as an earlier release may have read and stored it, if that differs."""


@dataclass
class LogWriter:
    """Inserts one file's new logs, and records which of its logs are repeats of stored ones.

    A log is a repeat if it has the same content as a stored log, or the same id and message with no
    conflicting answer, history or user. A pulled log is matched by its trace id alone.
    """

    suite: SuiteStore
    import_key: int
    mapped: Collection[str]
    pending: dict[int, Columns]
    """The updates to stored logs from all files so far, by log key."""
    pulls: Collection[int] = ()
    """For a pull: the keys of all imports from the same project, including this one."""
    changed: dict[int, Columns] = field(default_factory=dict)
    """The updates from this file, which are applied when the import finishes."""
    added: int = 0
    present: int = 0
    erased: int = 0
    attachments: int = 0
    """The number of images and files in the added logs."""
    repeated: dict[int, frozenset[str]] = field(default_factory=dict)
    """The columns that this file supplies for logs that other imports added, by log key."""
    shared_ids: dict[str, None] = field(default_factory=dict)
    """The ids that new logs share with other logs."""
    _batch_repeats: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    _name_sets: dict[frozenset[str], frozenset[str]] = field(default_factory=dict)
    """One copy of each set in `repeated`, to save memory."""

    def write(self, logs: Iterable[IncomingLog]) -> Iterator[None]:
        """Write the logs, yielding after each batch."""
        for batch in _batches(logs):
            with self.suite.writing() as session:
                self._write_batch(session, batch)
            yield

    def _write_batch(self, session: Session, batch: list[IncomingLog]) -> None:
        id_counts = Counter(log.values[_ID] for log in batch)
        # An id differs from the stored one if it was made or redacted under other patterns.
        identities = [log.values[_IDENTITY] for log in batch]
        keys = {*self._keys(session, "id", id_counts), *self._keys(session, "identity", identities)}
        stored = stored_logs(session, keys)
        known = _LogIndex(map(self._with_changes, stored))
        fresh: list[Values] = []
        self.attachments += sum(log.attachments for log in batch)
        for log in batch:
            shares_id = log.values[_ID] in known.by_id or id_counts[log.values[_ID]] > 1
            if shares_id or log.values[_IDENTITY] in known.by_identity:
                self._add_or_repeat(session, known, log, fresh)
            else:
                fresh.append(log.values)
        self._insert(session, fresh)
        self._write_repeats(session)

    def _write_repeats(self, session: Session) -> None:
        """Record the batch's repeats, merging them with the repeats of earlier batches."""
        first: list[Columns] = []
        again: list[Columns] = []
        for key, found in sorted(self._batch_repeats.items()):
            names = frozenset(found).union(self.repeated.get(key, ()))
            row = {"log_key": key, "import_key": self.import_key, "supplied": sorted(names)}
            (again if key in self.repeated else first).append(row)
            self.repeated[key] = self._name_sets.setdefault(names, names)
        self._batch_repeats.clear()
        if first:
            session.connection().execute(insert(RepeatRow), first)
        if again:
            session.execute(update(RepeatRow), again)

    def _keys(self, session: Session, column: str, values: Iterable[str]) -> Iterator[int]:
        """Yield the keys of logs with these values in a column. It skips SQLAlchemy for speed."""
        connection = session.connection()
        for batch in key_batches(values):
            # The plus keeps SQLite from scanning the suite when the column has its own index.
            suite = "suite_key" if column == "identity" else "+suite_key"
            statement = (
                f'SELECT "key" FROM {LogRow.__tablename__} WHERE {suite} = {self.suite.key:d} '
                f"AND {column} IN ({_placeholders(connection, len(batch))})"
            )
            yield from connection.exec_driver_sql(statement, tuple(batch)).scalars()

    def _with_changes(self, log: Columns) -> Columns:
        """Return a stored log as it will be when the import is complete."""
        changed = self.pending.get(log["key"])
        return with_changes(log, changed) if changed else log

    def _add_or_repeat(
        self, session: Session, known: "_LogIndex", log: IncomingLog, fresh: list[Values]
    ) -> None:
        """Record a log as a repeat, or else insert the `fresh` logs and then this one."""
        new = decode_log(log.values)
        if self.pulls and (pulled := known.find_pulled(new, self.pulls)):
            self._record_repeat(pulled, new, log)
            return
        old = known.by_identity.get(new["identity"])
        if old and not has_same_user(old, new, log.user_as_typed):
            # An identity excludes the user, so another user's identical log needs a new one.
            new["identity"] = digest(new["identity"], new["user"])
            old = known.by_identity.get(new["identity"]) or self._load(session, new["identity"])
        old = old or known.find_same(new, log.user_as_typed)
        if not old and log.uncorrected:
            old = known.find_same(decode_log(log.uncorrected), log.user_as_typed)
        if old:
            self._record_repeat(old, new, log)
            return
        if any(each["conversation"] != ERASED for each in known.by_id.get(new["id"], ())):
            self.shared_ids[new["id"]] = None
        fresh.append((*log.values[:_IDENTITY], new["identity"], *log.values[_IDENTITY + 1 :]))
        self._insert(session, fresh)
        own = select(LogRow.key).filter_by(suite_key=self.suite.key, identity=new["identity"])
        known.add(new | {"key": session.scalar(own), "import_key": self.import_key})

    def _load(self, session: Session, identity: str) -> Columns | None:
        """Return the stored log with this identity, with its pending updates applied."""
        keys = list(self._keys(session, "identity", [identity]))
        return next(map(self._with_changes, stored_logs(session, keys)), None)

    def _record_repeat(self, old: Columns, new: Columns, log: IncomingLog) -> None:
        """Count a log as a repeat of `old`, and queue the updates that it brings."""
        self.attachments -= log.attachments
        if old["conversation"] == ERASED:
            self.erased += 1
            return
        self.present += 1
        values = given_values(new, self.mapped, has_conversation=log.has_conversation)
        found = updated_values(old, values, has_id=log.has_id)
        if self.pulls:
            values["input"] = new["input"]
            found |= reread_values(old, new)
        elif log.uncorrected:
            wrong = decode_log(log.uncorrected)
            found |= {n: v for n, v in reread_values(old, new).items() if old[n] == wrong[n]}
        if old["import_key"] != self.import_key:
            self._batch_repeats[old["key"]].update(values, found)
        if found:
            old |= with_changes(old, found)
            self.changed.setdefault(old["key"], {}).update(found)
            self.pending.setdefault(old["key"], {}).update(found)

    def _insert(self, session: Session, rows: list[Values]) -> None:
        """Insert the rows and empty the list. It skips SQLAlchemy, which would double the time."""
        if not rows:
            return
        connection = session.connection()
        if connection.dialect.name == "sqlite":
            # Logs with no time touch the index of identities all over, so keep that in memory.
            connection.exec_driver_sql(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        names = ", ".join(f'"{name}"' for name in COLUMNS)
        statement = (
            f"INSERT INTO {LogRow.__tablename__} (suite_key, import_key, {names}) VALUES "
            f"({self.suite.key:d}, {self.import_key:d}, {_placeholders(connection, len(COLUMNS))})"
        )
        connection.exec_driver_sql(statement, rows)
        self.added += len(rows)
        rows.clear()


class _LogIndex:
    """An index of the stored logs that a batch may repeat."""

    def __init__(self, logs: Iterable[Columns]) -> None:
        self.by_identity: dict[str, Columns] = {}
        self._erased_by_id: dict[str, Columns] = {}
        self.by_id: defaultdict[str, list[Columns]] = defaultdict(list)
        self._unindexed: list[Columns] = []
        self._by_message: defaultdict[str, list[Columns]] = defaultdict(list)
        for log in logs:
            self.add(log)

    def add(self, log: Columns) -> None:
        self.by_identity[log["identity"]] = log
        self.by_id[log["id"]].append(log)
        if log.get("lacks_tombstone"):
            self._erased_by_id[log["id"]] = log
        elif log["conversation"] != ERASED:
            self._unindexed.append(log)

    def find_pulled(self, new: Columns, pulls: Collection[int]) -> Columns | None:
        """Return the log that these pulls stored for a trace. Release 0.2.0 could store two."""
        logs = (log for log in self.by_id.get(new["id"], ()) if log["import_key"] in pulls)
        return max(logs, key=lambda log: (log["conversation"] == ERASED, log["key"]), default=None)

    def find_same(self, new: Columns, user_as_typed: str | None) -> Columns | None:
        """Return the log with the same id and message, and no conflicting answer, history or user.

        An erased log with no tombstone matches by its id alone.
        """
        for log in self._unindexed:
            self._by_message[_message_key(log)].append(log)
        self._unindexed.clear()
        for old in self._by_message[_message_key(new)]:
            same_user = has_same_user(old, new, user_as_typed)
            if same_user and has_same_answer(old, new) and has_same_history(old, new):
                return old
        return self._erased_by_id.get(new["id"])


def _placeholders(connection: Connection, number: int) -> str:
    """Return a list of SQL parameter placeholders in the driver's syntax."""
    return ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * number)


def _message_key(log: Columns) -> str:
    return digest(log["id"], DEFAULT(log["input"]))


def _batches(logs: Iterable[IncomingLog]) -> Iterator[list[IncomingLog]]:
    """Group logs into batches that are limited by both row count and text size."""
    batch, size = [], 0
    for log in logs:
        batch.append(log)
        row = log.values
        size += len(row[_SEARCH_TEXT]) + len(row[_CONTEXT] or "") + len(row[_EXTRA])
        if len(batch) == ROWS_AT_ONCE or size > MAX_BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
