"""Undoing an import, as if its file had never been given."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, func, select, update
from sqlalchemy.orm import Session, aliased

from evalcore.errors import InputError
from evalcore.logs.stored import Columns
from evalcore.logs.unfinished import discard_unfinished, import_lock
from evalcore.logs.updating import write_changes
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, ImportRow, LogRow, RepeatRow, TopicRow
from evalcore.text import count


@dataclass(frozen=True)
class Undo:
    """What undoing an import does."""

    removed: int
    kept: int
    """Its logs that a later import held too."""
    reverted: int
    """The earlier logs that it had updated."""
    cases: int
    """The cases that were made from the removed logs, and that stay."""


def preview_undo(suite: Suite, key: int) -> Undo:
    with suite.reading() as session:
        _import_row(session, suite, key)
        return _counts(session, key)


def undo_import(suite: Suite, key: int, by: str) -> Undo:
    """Delete the logs that only this import held, and take back its updates."""
    with import_lock(suite):
        with suite.writing() as session:
            record, undo = _import_row(session, suite, key), _counts(session, key)
            _revert_updates(session, key)
            _pass_on_shared_logs(session, key)
            _detach(session, _own(key))
            record.finished = False
            reason = f"It had {count(undo.removed, 'log')}."
            suite.note(session, by, "undid an import", record.file, reason)
        discard_unfinished(suite)
    return undo


def _import_row(session: Session, suite: Suite, key: int) -> ImportRow:
    finished = select(ImportRow).filter_by(suite_key=suite.key, finished=True)
    record = next((each for each in session.scalars(finished) if each.key == key), None)
    if record is None:
        raise InputError(f"There is no import {key}.")
    return record


def _own(key: int) -> ColumnElement[bool]:
    return (LogRow.import_key == key) & ~LogRow.erased


def _counts(session: Session, key: int) -> Undo:
    shared = LogRow.key.in_(select(RepeatRow.log_key).join(ImportRow).where(ImportRow.finished))
    logs = select(func.count().filter(~shared), func.count().filter(shared))
    removed, kept = session.execute(logs.select_from(LogRow).where(_own(key))).one()
    cases = select(func.count(CaseRow.key)).join(LogRow).where(_own(key), ~shared)
    updates = select(func.count()).where(*_updates(key), _next_import().is_(None))
    return Undo(removed, kept, session.scalars(updates).one(), session.scalars(cases).one())


def _updates(key: int) -> tuple[ColumnElement[bool], ...]:
    return RepeatRow.import_key == key, RepeatRow.before.is_not(None)


def _next_import() -> ColumnElement[int]:
    """Return the key of the next import that held a repeat's log."""
    later = aliased(RepeatRow)
    same_log = later.log_key == RepeatRow.log_key, later.import_key > RepeatRow.import_key
    return select(func.min(later.import_key)).where(*same_log).scalar_subquery()


def _revert_updates(session: Session, key: int) -> None:
    """Put back what an import changed. Where a later one held the log, its undo does that."""
    reverted: dict[int, Columns] = {}
    updates = select(RepeatRow.log_key, RepeatRow.before, _next_import()).where(*_updates(key))
    for log_key, before, next_import in session.execute(updates).all():
        if next_import is None:
            reverted[log_key] = before
        else:
            later = session.get_one(RepeatRow, (log_key, next_import))
            later.before = (later.before or {}) | before
    write_changes(session, reverted)


def _pass_on_shared_logs(session: Session, key: int) -> None:
    """Give each of an import's logs to the next import that held it, if one did."""
    heir = select(func.min(RepeatRow.import_key)).where(RepeatRow.log_key == LogRow.key)
    shared = LogRow.import_key == key, LogRow.key.in_(select(RepeatRow.log_key))
    connection = session.connection()
    connection.execute(update(LogRow).where(*shared).values(import_key=heir.scalar_subquery()))
    is_owner = select(LogRow.key).filter_by(key=RepeatRow.log_key, import_key=RepeatRow.import_key)
    connection.execute(delete(RepeatRow).where(is_owner.exists()))


def _detach(session: Session, own: ColumnElement[bool]) -> None:
    """Take some logs out of the cases and topics that refer to them."""
    user = select(LogRow.user).where(LogRow.key == CaseRow.log_key).scalar_subquery()
    cases = update(CaseRow).where(CaseRow.log_key.in_(select(LogRow.key).where(own)))
    session.connection().execute(cases.values(log_key=None, former_user=user))
    placed = own & LogRow.topic_key.is_not(None)
    touched = set(session.scalars(select(LogRow.topic_key).where(placed).distinct()))
    session.execute(update(LogRow).where(placed).values(topic_key=None))
    for topic in session.scalars(select(TopicRow).where(TopicRow.key.in_(touched))).all():
        topic.size = session.scalars(
            select(func.count()).where(LogRow.topic_key == topic.key)
        ).one()
        if topic.size:
            continue
        if topic.renamed or topic.rethemed or topic.ignored:
            topic.id = -topic.key  # It waits, unlisted, to pass its edits on to a new topic.
        else:
            session.delete(topic)
