"""Storing a file's logs, and taking them out again. Importing a file twice adds nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from filelock import FileLock, Timeout
from sqlalchemy import ColumnElement, delete, exists, func, select, update
from sqlalchemy.orm import Session

from evalcore.errors import InputError
from evalcore.files.tables.rows import ImportReport, Rejected
from evalcore.logs.hashing import KeyedHash
from evalcore.logs.inserting import ROWS_AT_ONCE, insert_new
from evalcore.logs.log import Log
from evalcore.logs.reading.mapping import FIELDS, guess_mapping, recalled, shape_of
from evalcore.logs.reading.reader import LogReader
from evalcore.logs.reading.survey import Survey
from evalcore.logs.redact import DEFAULT, Redactor, unchanged
from evalcore.logs.stored import LogEncoder
from evalcore.progress import Progress, silent
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, ImportRow, LogRow, TopicRow
from evalcore.text import count, storable

IMPORTS_RECALLED = 200


@dataclass(frozen=True)
class Import:
    key: int
    file: str
    format: str | None
    logs: int
    by: str
    at: datetime


def import_logs(
    suite: Suite,
    reader: LogReader,
    by: str,
    progress: Progress = silent,
    *,
    redactor: Redactor | None = DEFAULT,
) -> ImportReport:
    """Store a file's logs, redacted.

    Logs are committed in batches, so that others can write, and stay hidden until the last.
    """
    redact = redactor or unchanged
    report = ImportReport(warnings=redact(reader.warnings))
    encoder = LogEncoder(KeyedHash(suite.folder), redactor)
    with _import_lock(suite, progress):
        key = _begin(suite, reader, by, redactor)
        batches = insert_new(suite, key, map(encoder, _usable(reader, report.rejected)))
        try:
            for size, added in batches:
                report.imported += added
                report.already_present += size - added
                done = report.usable + len(report.rejected)
                progress("Importing", done, max(done, reader.total))
            if report.imported:
                with suite.writing() as session:
                    session.get_one(ImportRow, key).finished = True
        finally:
            _clear_unfinished(suite)
    names = {file: redact(storable(file)) for file in {row.file for row in report.rejected}}
    report.rejected = [
        replace(row, file=names[row.file], reason=redact(row.reason)) for row in report.rejected
    ]
    return report


def list_imports(suite: Suite) -> list[Import]:
    """List the finished imports, newest first."""
    logs = select(func.count()).where(LogRow.import_key == ImportRow.key).scalar_subquery()
    found = select(
        ImportRow.key, ImportRow.file, ImportRow.format, logs, ImportRow.by, ImportRow.at
    ).where(_finished(suite))
    with suite.reading() as session:
        return [Import(*row) for row in session.execute(found.order_by(ImportRow.key.desc()))]


def undo_import(suite: Suite, key: int, by: str) -> int:
    """Delete an import's logs and return their number. The cases made from them stay."""
    own = _removable(key)
    with _import_lock(suite, silent):
        with suite.writing() as session:
            known = session.scalars(select(ImportRow).where(_finished(suite)))
            record = next((each for each in known if each.key == key), None)
            if record is None:
                raise InputError(f"There is no import {key}. `evalcore logs imports` lists them.")
            record.finished = False
            removed = session.scalars(select(func.count()).where(own)).one()
            _detach(session, suite, own)
            reason = f"It had {count(removed, 'log')}."
            suite.note(session, by, "undid an import", record.file, reason)
        _clear_unfinished(suite)
    return removed


def remembered_mapping(suite: Suite, found: Survey) -> dict[str, str] | None:
    """Return the mapping last used on a file of this shape. A field left out has an empty name."""
    earlier = select(ImportRow.shape, ImportRow.mapping).where(
        _finished(suite), ImportRow.mapping.is_not(None)
    )
    with suite.reading() as session:
        rows = session.execute(earlier.order_by(ImportRow.key.desc()).limit(IMPORTS_RECALLED)).all()
    return next(filter(None, (recalled(found, shape, mapping) for shape, mapping in rows)), None)


def user_hash(suite: Suite, user_id: str) -> str:
    """Return what `LogRow.user` holds for a user's id."""
    return KeyedHash(suite.folder).of_user(user_id)


def _finished(suite: Suite) -> ColumnElement[bool]:
    return (ImportRow.suite_key == suite.key) & ImportRow.finished


def _removable(key: int) -> ColumnElement[bool]:
    """Return the condition that a log is of this import, and can be deleted.

    What is left of an erased log stays for good, since it bars the log from a new import.
    """
    return (LogRow.import_key == key) & ~LogRow.erased


@contextmanager
def _import_lock(suite: Suite, progress: Progress) -> Iterator[None]:
    """Hold the suite's import lock, and clear what a killed import left.

    While the lock is held, an unfinished import can only be one that was killed.
    """
    lock = FileLock(suite.folder / f"import-{suite.key}.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress("Waiting for another import", 0, 1)
    try:
        _clear_unfinished(suite)
        yield
    finally:
        lock.release()


def _begin(suite: Suite, reader: LogReader, by: str, redactor: Redactor | None) -> int:
    redact = redactor or unchanged
    record = ImportRow(suite_key=suite.key, format=reader.format, by=by, finished=False)
    names = [table.path.name for table in (reader.table, *reader.sequels)]
    record.file = redact(storable(", ".join(names)))
    if reader.mapping:
        guess = guess_mapping(reader.survey)
        chosen = [name for name in FIELDS if name in guess or name in reader.mapping]
        record.mapping = {name: redact(reader.mapping.get(name, "")) for name in chosen}
        record.shape = shape_of(map(redact, reader.survey.columns))
    with suite.writing() as session:
        session.add(record)
        session.flush()
        return record.key


def _usable(reader: LogReader, rejected: list[Rejected]) -> Iterator[Log]:
    for log in reader:
        if isinstance(log, Rejected):
            rejected.append(log)
        else:
            yield log


def _detach(session: Session, suite: Suite, own: ColumnElement[bool]) -> None:
    """Take some logs out of the cases and topics that refer to them."""
    keys = select(LogRow.key).where(own)
    session.execute(update(CaseRow).where(CaseRow.log_key.in_(keys)).values(log_key=None))
    placed = own & LogRow.topic_key.is_not(None)
    touched = set(session.scalars(select(LogRow.topic_key).where(placed).distinct()))
    session.execute(update(LogRow).where(placed).values(topic_key=None))
    for topic in session.scalars(select(TopicRow).where(TopicRow.key.in_(touched))).all():
        topic.size = session.scalars(
            select(func.count()).where(LogRow.topic_key == topic.key)
        ).one()
        if not topic.size:
            session.delete(topic)


def _clear_unfinished(suite: Suite) -> None:
    unfinished = select(ImportRow.key).where(ImportRow.suite_key == suite.key, ~ImportRow.finished)
    with suite.reading() as session:
        keys = session.scalars(unfinished).all()
    is_empty = ~exists().where(LogRow.import_key == ImportRow.key)
    for key in keys:
        some = select(LogRow.key).where(_removable(key)).limit(ROWS_AT_ONCE)
        while True:
            with suite.writing() as session:
                deleted = session.connection().execute(delete(LogRow).where(LogRow.key.in_(some)))
                if not deleted.rowcount:
                    session.execute(delete(ImportRow).where(ImportRow.key == key, is_empty))
                    break
