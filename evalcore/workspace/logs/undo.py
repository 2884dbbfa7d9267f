"""Undoing an import, as if its file had never been imported."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Select, delete, exists, func, select, update
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.text import count, listing
from evalcore.workspace.logs.importer import discard_unfinished, import_lock
from evalcore.workspace.logs.storage import Columns, given_values, stored_logs, write_changes
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    AuditRow,
    Base,
    CaseRow,
    ImportRow,
    ItemRow,
    LabelRow,
    LogRow,
    LogScoreRow,
    RepeatRow,
    TopicRow,
)
from evalcore.workspace.store.tables.logs import TraceRow


@dataclass(frozen=True)
class UndonePull:
    """The source of an undone pull, and the times of the first and last logs that are removed."""

    source: str
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Undo:
    """The effects of undoing an import, as counts."""

    removed: int
    kept: int
    """The import's logs that stay, because a later import also contained them."""
    reverted: int
    """The earlier logs that lose the import's updates."""
    cases: int
    """The cases that were made from the removed logs, and that stay."""
    pull: UndonePull | None = None
    labels: int = 0
    """The audit labels on the removed logs' verdicts, which are removed with them."""


def preview_undo(suite: SuiteStore, key: int) -> Undo:
    """Count what undoing the import with this key would do, without changing anything."""
    with suite.reading() as session:
        return _plan(session, _import_row(session, suite, key))


def undo_import(
    suite: SuiteStore,
    key: int,
    by: str,
    *,
    on_commit: Callable[[Session], object] = lambda session: None,
) -> Undo:
    """Delete the logs that only this import contained, and revert its updates to other logs.

    `on_commit` runs at the end of the same transaction.
    """
    with import_lock(suite):
        with suite.writing() as session:
            record = _import_row(session, suite, key)
            undo = _plan(session, record)
            _restore_values(
                session, key, _replaced_values(session, key) | _blank_values(session, key)
            )
            _transfer_shared_logs(session, key)
            _mark_traces_undone(session, record)
            _detach(session, _in_import(key))
            record.finished = False
            reason = f"It had {count(undo.removed, 'log')}."
            suite.note(session, by, "undid an import", record.file, reason)
            on_commit(session)
        discard_unfinished(suite)
    return undo


def _import_row(session: Session, suite: SuiteStore, key: int) -> ImportRow:
    finished = select(ImportRow).filter_by(suite_key=suite.key, finished=True)
    record = next((each for each in session.scalars(finished) if each.key == key), None)
    if record is None:
        raise InputError(f"There is no import {key}.")
    return record


def _in_import(key: int) -> ColumnElement[bool]:
    """Return the SQL condition that a log belongs to an import and is not erased."""
    return (LogRow.import_key == key) & ~LogRow.erased


def _plan(session: Session, record: ImportRow) -> Undo:
    """Count what undoing an import would remove, keep and revert."""
    key = record.key
    shared = LogRow.key.in_(select(RepeatRow.log_key).join(ImportRow).where(ImportRow.finished))
    logs = select(func.count().filter(~shared), func.count().filter(shared))
    removed, kept = session.execute(logs.select_from(LogRow).where(_in_import(key))).one()
    cases = select(func.count(CaseRow.key)).join(LogRow).where(_in_import(key), ~shared)
    own = select(LogRow.key).where(_in_import(key), ~shared)
    _refuse_judged_answers(session, own)
    labels = select(func.count(LabelRow.key)).join(ItemRow).where(ItemRow.log_key.in_(own))
    reverted, _ = _split_restorable(session, key, _replaced_values(session, key))
    pull = None
    if record.trace_url and removed:
        times = select(func.min(LogRow.timestamp), func.max(LogRow.timestamp))
        first, last = session.execute(times.where(_in_import(key), ~shared)).one()
        pull = UndonePull(record.file.rpartition(", ")[0], first, last) if first and last else None
    return Undo(
        removed,
        kept,
        len(reverted),
        session.scalars(cases).one(),
        pull,
        session.scalars(labels).one(),
    )


def _refuse_judged_answers(session: Session, keys: Select[int]) -> None:
    """Raise InputError if a case has copied an answer of these logs, which erasure must find."""
    judged = select(LogRow.id).join(LogScoreRow).where(LogScoreRow.judged_case_key.is_not(None))
    if ids := session.scalars(judged.where(LogRow.key.in_(keys))).all():
        raise InputError(
            f"Cases hold the judged answers of these logs: {listing(ids)}. Erase those logs first, "
            "or nobody could erase the answers later."
        )


def _mark_traces_undone(session: Session, record: ImportRow) -> None:
    """Mark the traces of an undone pull's logs, so that later pulls skip them."""
    traces = update(TraceRow).filter_by(suite_key=record.suite_key, trace_url=record.trace_url)
    removed = TraceRow.id.in_(select(LogRow.id).where(_in_import(record.key)))
    session.connection().execute(traces.where(removed).values(undone=True))


def _replaced_values(session: Session, key: int) -> dict[int, Columns]:
    """Return the values that an import replaced in earlier logs, by the logs' keys."""
    updates = select(RepeatRow.log_key, RepeatRow.before).filter_by(import_key=key)
    return {log: was for log, was in session.execute(updates) if was}


def _blank_values(session: Session, key: int) -> dict[int, Columns]:
    """Return empty values for the columns of an import's logs that later imports also contained.

    The users and conversations are kept, since erasure finds logs by them.
    """
    shared = select(LogRow.key).where(_in_import(key), LogRow.key.in_(select(RepeatRow.log_key)))
    return {
        log["key"]: {
            name: [] if name == "history" else None
            for name in given_values(log, has_conversation=False)
            if name != "user"
        }
        for keys in key_batches(session.scalars(shared))
        for log in stored_logs(session, keys)
    }


def _split_restorable(
    session: Session, key: int, before: dict[int, Columns]
) -> tuple[dict[int, Columns], dict[RepeatRow, Columns]]:
    """Split the values from before an import into those to restore and those to pass on.

    A value passes to the next import that supplied its column. Undoing that import restores it.
    """
    left = {log: dict(values) for log, values in before.items()}
    passed: dict[RepeatRow, Columns] = {}
    later = select(RepeatRow).join(ImportRow).where(ImportRow.finished, ImportRow.key > key)
    for keys in key_batches(left):
        some = later.where(RepeatRow.log_key.in_(keys)).order_by(RepeatRow.import_key)
        for repeat in session.scalars(some):
            values = left[repeat.log_key]
            if taken := {name: values.pop(name) for name in repeat.supplied if name in values}:
                passed[repeat] = taken
    return {log: values for log, values in left.items() if values}, passed


def _restore_values(session: Session, key: int, before: dict[int, Columns]) -> None:
    """Restore the values from before an import, except where a later import supplied the column."""
    reverted, passed = _split_restorable(session, key, before)
    for repeat, values in passed.items():
        repeat.before = (repeat.before or {}) | values
    session.flush()
    for keys in key_batches(log for log, values in reverted.items() if "user" in values):
        _keep_users(session, LogRow.key.in_(keys))
    write_changes(session, reverted)


def _keep_users(session: Session, logs: ColumnElement[bool]) -> None:
    """Copy the logs' users to their cases, so that erasing a user still finds the cases."""
    user = select(LogRow.user).where(LogRow.key == CaseRow.log_key).scalar_subquery()
    known = select(LogRow.key).where(logs, LogRow.user.is_not(None))
    cases = update(CaseRow).where(CaseRow.log_key.in_(known))
    session.connection().execute(cases.values(former_user=user))


def _transfer_shared_logs(session: Session, key: int) -> None:
    """Move each of an import's logs to the next import that contained it, if there is one."""
    next_import = select(func.min(RepeatRow.import_key)).where(RepeatRow.log_key == LogRow.key)
    shared = LogRow.import_key == key, LogRow.key.in_(select(RepeatRow.log_key))
    connection = session.connection()
    connection.execute(
        update(LogRow).where(*shared).values(import_key=next_import.scalar_subquery())
    )
    is_owner = select(LogRow.key).filter_by(key=RepeatRow.log_key, import_key=RepeatRow.import_key)
    connection.execute(delete(RepeatRow).where(is_owner.exists()))


def _delete_verdicts(session: Session, logs: ColumnElement[bool]) -> None:
    """Delete the logs' audit items with their labels, which no erasure could find afterwards."""
    is_own = ItemRow.log_key.in_(select(LogRow.key).where(logs))
    for table in Base.metadata.sorted_tables:
        if "item_key" in table.c:
            own = table.c.item_key.in_(select(ItemRow.key).where(is_own))
            session.execute(delete(table).where(own))
    session.connection().execute(delete(ItemRow).where(is_own))
    is_empty = ~exists().where(ItemRow.audit_key == AuditRow.key)
    session.connection().execute(delete(AuditRow).filter_by(kind="production").where(is_empty))


def _detach(session: Session, logs: ColumnElement[bool]) -> None:
    """Unlink logs from their cases and topics, and remove the topics that become empty."""
    _keep_users(session, logs)
    cases = update(CaseRow).where(CaseRow.log_key.in_(select(LogRow.key).where(logs)))
    session.connection().execute(cases.values(log_key=None))
    _delete_verdicts(session, logs)
    placed = logs & LogRow.topic_key.is_not(None)
    touched = set(session.scalars(select(LogRow.topic_key).where(placed).distinct()))
    session.execute(update(LogRow).where(placed).values(topic_key=None))
    for topic in session.scalars(select(TopicRow).where(TopicRow.key.in_(touched))).all():
        size = select(func.count()).where(LogRow.topic_key == topic.key)
        topic.size = session.scalars(size).one()
        if topic.size:
            continue
        if topic.renamed or topic.rethemed or topic.ignored:
            topic.id = -topic.key  # Hidden, until the next build passes its edits to a new topic.
        else:
            session.delete(topic)
