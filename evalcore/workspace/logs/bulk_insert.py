"""Writing many logs quickly, in transactions short enough to let others write."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.orm import Session

from evalcore.core.text import digest
from evalcore.workspace.logs.stored import COLUMNS, Columns, Values, decoded
from evalcore.workspace.logs.updates import (
    changes,
    has_same_answer,
    has_same_history,
    has_same_user,
    replacements,
    stored_logs,
    supplied,
    with_changes,
)
from evalcore.workspace.privacy.redaction import DEFAULT
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LogRow, RepeatRow

ROWS_AT_ONCE = 10_000
CHARACTERS_AT_ONCE = 16_000_000
CACHE_KILOBYTES = 64_000
_IDENTITY, _ID, _SEARCH_TEXT, _CONTEXT, _EXTRA = map(
    COLUMNS.index, ("identity", "id", "search_text", "context", "extra")
)


class Incoming(NamedTuple):
    """An encoded log, and whether its file gave it an id and a conversation."""

    values: Values
    has_id: bool
    has_conversation: bool
    user_as_typed: str | None
    """The hash that release 0.1.0 gave its user, where that may be another."""
    attachments: int
    uncorrected: Values | None
    """The log as an earlier release may have stored it. See `reading.corrections`."""


@dataclass
class LogWriter:
    """Writes one file's logs under its import's key, and notes those that the suite has already.

    A log is one that the suite has if it has the same content, or the same id and message, and
    no other answer, history or user. A pulled log is known by its trace's id alone.
    """

    suite: SuiteStore
    import_key: int
    mapped: Collection[str]
    pending: dict[int, Columns]
    """What all the files so far are to change in stored logs, by their keys."""
    pulls: Collection[int] = ()
    """For a pull: the keys of all imports from its project, with its own."""
    changed: dict[int, Columns] = field(default_factory=dict)
    """What this file is to change, once the import is complete."""
    added: int = 0
    present: int = 0
    erased: int = 0
    attachments: int = 0
    """How many images and files the added logs came with."""
    repeated: dict[int, frozenset[str]] = field(default_factory=dict)
    """The keys of the logs that other imports added, and the columns that this file supplies."""
    shared_ids: dict[str, None] = field(default_factory=dict)
    """The ids that new logs share with other logs."""
    _batch_repeats: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    _name_sets: dict[frozenset[str], frozenset[str]] = field(default_factory=dict)
    """One copy of each set in `repeated`, to save memory."""

    def write(self, logs: Iterable[Incoming]) -> Iterator[None]:
        """Write the logs, yielding after each batch."""
        for batch in _batches(logs):
            with self.suite.writing() as session:
                self._write_batch(session, batch)
            yield

    def _write_batch(self, session: Session, batch: list[Incoming]) -> None:
        times = Counter(log.values[_ID] for log in batch)
        # An id differs from the stored one if it was made or redacted under other patterns.
        identities = [log.values[_IDENTITY] for log in batch]
        keys = {*self._keys(session, "id", times), *self._keys(session, "identity", identities)}
        stored = stored_logs(session, keys)
        known = _Known(map(self._with_changes, stored))
        fresh: list[Values] = []
        self.attachments += sum(log.attachments for log in batch)
        for log in batch:
            shares_id = log.values[_ID] in known.by_id or times[log.values[_ID]] > 1
            if shares_id or log.values[_IDENTITY] in known.by_identity:
                self._add_or_repeat(session, known, log, fresh)
            else:
                fresh.append(log.values)
        self._insert(session, fresh)
        self._write_repeats(session)

    def _write_repeats(self, session: Session) -> None:
        """Record the batch's repeats, some of which an earlier batch may have held too."""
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
        """Ask the driver for the suite's logs with these values. SQLAlchemy would take longer."""
        connection = session.connection()
        for batch in key_batches(values):
            # The plus keeps SQLite from scanning the suite when the column has its own index.
            suite = "suite_key" if column == "identity" else "+suite_key"
            statement = (
                f'SELECT "key" FROM {LogRow.__tablename__} WHERE {suite} = {self.suite.key:d} '
                f"AND {column} IN ({_marks(connection, len(batch))})"
            )
            yield from connection.exec_driver_sql(statement, tuple(batch)).scalars()

    def _with_changes(self, log: Columns) -> Columns:
        """Return a stored log as it will be when the import is complete."""
        changed = self.pending.get(log["key"])
        return with_changes(log, changed) if changed else log

    def _add_or_repeat(
        self, session: Session, known: "_Known", log: Incoming, fresh: list[Values]
    ) -> None:
        """Note a log as a repeat, or else insert it after the `fresh` ones, in its file's order."""
        new = decoded(log.values)
        if self.pulls and (pulled := known.pulled_as(new, self.pulls)):
            self._repeat(pulled, new, log)
            return
        old = known.by_identity.get(new["identity"])
        if old and not has_same_user(old, new, log.user_as_typed):
            # An identity leaves the user out, so another person's equal log needs its own.
            new["identity"] = digest(new["identity"], new["user"])
            old = known.by_identity.get(new["identity"]) or self._stored(session, new["identity"])
        old = old or known.same_as(new, log.user_as_typed)
        if not old and log.uncorrected:
            old = known.same_as(decoded(log.uncorrected), log.user_as_typed)
        if old:
            self._repeat(old, new, log)
            return
        if any(each["conversation"] != ERASED for each in known.by_id.get(new["id"], ())):
            self.shared_ids[new["id"]] = None
        fresh.append((*log.values[:_IDENTITY], new["identity"], *log.values[_IDENTITY + 1 :]))
        self._insert(session, fresh)
        own = select(LogRow.key).filter_by(suite_key=self.suite.key, identity=new["identity"])
        known.add(new | {"key": session.scalar(own), "import_key": self.import_key})

    def _stored(self, session: Session, identity: str) -> Columns | None:
        keys = list(self._keys(session, "identity", [identity]))
        return next(map(self._with_changes, stored_logs(session, keys)), None)

    def _repeat(self, old: Columns, new: Columns, log: Incoming) -> None:
        self.attachments -= log.attachments
        if old["conversation"] == ERASED:
            self.erased += 1
            return
        self.present += 1
        values = supplied(new, self.mapped, has_conversation=log.has_conversation)
        found = changes(old, values, has_id=log.has_id)
        if self.pulls:
            values["input"] = new["input"]
            found |= replacements(old, new)
        elif log.uncorrected:
            wrong = decoded(log.uncorrected)
            found |= {n: v for n, v in replacements(old, new).items() if old[n] == wrong[n]}
        if old["import_key"] != self.import_key:
            self._batch_repeats[old["key"]].update(values, found)
        if found:
            old |= with_changes(old, found)
            self.changed.setdefault(old["key"], {}).update(found)
            self.pending.setdefault(old["key"], {}).update(found)

    def _insert(self, session: Session, rows: list[Values]) -> None:
        """Hand rows to the driver and empty the list. SQLAlchemy would double the time."""
        if not rows:
            return
        connection = session.connection()
        if connection.dialect.name == "sqlite":
            # Logs with no time touch the index of identities all over, so keep that in memory.
            connection.exec_driver_sql(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        names = ", ".join(f'"{name}"' for name in COLUMNS)
        statement = (
            f"INSERT INTO {LogRow.__tablename__} (suite_key, import_key, {names}) VALUES "
            f"({self.suite.key:d}, {self.import_key:d}, {_marks(connection, len(COLUMNS))})"
        )
        connection.exec_driver_sql(statement, rows)
        self.added += len(rows)
        rows.clear()


class _Known:
    """The stored logs that a batch may repeat."""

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

    def pulled_as(self, new: Columns, pulls: Collection[int]) -> Columns | None:
        """Return the log that one of these pulls made of a trace. Release 0.2.0 could make two."""
        logs = (log for log in self.by_id.get(new["id"], ()) if log["import_key"] in pulls)
        return max(logs, key=lambda log: (log["conversation"] == ERASED, log["key"]), default=None)

    def same_as(self, new: Columns, user_as_typed: str | None) -> Columns | None:
        """Return the log with this id and message, and with no other answer, history or user.

        An erased log with no tombstone may have had any message.
        """
        for log in self._unindexed:
            self._by_message[_message_key(log)].append(log)
        self._unindexed.clear()
        for old in self._by_message[_message_key(new)]:
            is_theirs = has_same_user(old, new, user_as_typed)
            if is_theirs and has_same_answer(old, new) and has_same_history(old, new):
                return old
        return self._erased_by_id.get(new["id"])


def _marks(connection: Connection, number: int) -> str:
    """Return placeholders for so many parameters, as the driver spells them."""
    return ", ".join(["?" if connection.dialect.name == "sqlite" else "%s"] * number)


def _message_key(log: Columns) -> str:
    return digest(log["id"], DEFAULT(log["input"]))


def _batches(logs: Iterable[Incoming]) -> Iterator[list[Incoming]]:
    batch, size = [], 0
    for log in logs:
        batch.append(log)
        row = log.values
        size += len(row[_SEARCH_TEXT]) + len(row[_CONTEXT] or "") + len(row[_EXTRA])
        if len(batch) == ROWS_AT_ONCE or size > CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
