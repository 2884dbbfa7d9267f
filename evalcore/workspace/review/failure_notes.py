"""The queue in which people read logs, or a run's failures, and note what went wrong."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult
from evalcore.workspace.logs.log import failed_turn, turn_at
from evalcore.workspace.logs.search import FAILED, StoredLog
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import AnnotationRow, LogRow, ResultRow, RunRow
from evalcore.workspace.store.work_queue import NOTHING_TO_UNDO, Draft, WorkQueue

Verdict = Literal["good", "bad", "skipped"]

QUEUE = WorkQueue("annotations", AnnotationRow)


@dataclass(frozen=True)
class Item:
    """A log or a failed result to annotate, with its note so far."""

    key: int
    source: StoredLog | CaseResult
    turn: int | None
    note: str
    unsent_note: str = ""


@dataclass(frozen=True)
class AnnotationCounts:
    """How many items have a verdict, how many are bad, and how many bad ones have no mode yet."""

    read: int
    bad: int
    ungrouped: int


def visible_annotations(suite: SuiteStore) -> ColumnElement[bool]:
    """Return a SQL condition for the suite's annotations, except on removed or held-out logs."""
    visible = select(LogRow.key).filter_by(key=AnnotationRow.log_key)
    visible = visible.where(suite.live_logs, ~held_out_logs(suite)).correlate(AnnotationRow)
    own = AnnotationRow.suite_key == suite.key
    return own & (AnnotationRow.log_key.is_(None) | visible.exists())


def take_next(suite: SuiteStore, reviewer: str, run: int | None = None) -> Item | None:
    """Lease the next log to annotate, or the next failed result of `run`, to a reviewer.

    A reviewer who already holds an item gets that one again.
    """
    reviewer = require_reviewer(reviewer)
    waiting = select(AnnotationRow.key).where(
        visible_annotations(suite), AnnotationRow.verdict.is_(None)
    )
    of_run = AnnotationRow.result_key.in_(select(ResultRow.key).filter_by(run_key=run))
    waiting = waiting.where(of_run if run else AnnotationRow.log_key.is_not(None))
    with suite.writing() as session:
        keys = session.scalars(waiting.order_by(AnnotationRow.key)).all()
        row = QUEUE.take_next(session, suite.key, reviewer, keys)
        if row is None and (
            row := _next_failure(session, suite, run) if run else _next_log(session, suite)
        ):
            session.add(row)
            session.flush()
            QUEUE.lease(session, row, reviewer)
        return replace(load_item(session, row), unsent_note=QUEUE.note(row)) if row else None


def save_note(suite: SuiteStore, key: int, reviewer: str, note: str) -> None:
    """Save a reviewer's unsubmitted note, so that it survives a reload or a restart."""
    with suite.writing() as session:
        row = session.scalar(
            select(AnnotationRow).filter_by(key=key).where(visible_annotations(suite))
        )
        if row and not row.verdict:
            QUEUE.save_draft(row, Draft(require_reviewer(reviewer), note))


def annotate(
    suite: SuiteStore,
    key: int,
    verdict: Verdict,
    reviewer: str,
    note: str = "",
    turn: int | None = None,
) -> None:
    """Record a verdict on a queued item. "bad" needs a note; `turn` defaults to the failed one."""
    with suite.writing() as session:
        row = session.scalar(
            select(AnnotationRow).filter_by(key=key).where(visible_annotations(suite))
        )
        if row is None or row.verdict:
            raise InputError("Someone else has dealt with that one meanwhile.")
        _record_verdict(session, row, verdict, require_reviewer(reviewer), note, turn)


def annotate_log(
    suite: SuiteStore,
    log_key: int,
    verdict: Verdict,
    by: str,
    note: str = "",
    turn: int | None = None,
) -> None:
    """Record a verdict on a log that a person picked. It is not part of the random sample."""
    with suite.writing() as session:
        row = session.scalar(select(AnnotationRow).filter_by(log_key=log_key))
        if row and row.verdict in ("good", "bad"):
            raise InputError(f"{row.by} has marked that log as {row.verdict} already.")
        session.add(row := row or AnnotationRow(suite_key=suite.key, log_key=log_key))
        _record_verdict(session, row, verdict, require_reviewer(by), note, turn)


def undo(suite: SuiteStore, reviewer: str) -> None:
    """Undo the reviewer's last verdict, and lease its item to them again with their note."""
    own = (
        select(AnnotationRow)
        .filter_by(by=require_reviewer(reviewer))
        .where(visible_annotations(suite))
    )
    own = own.where(AnnotationRow.verdict.is_not(None)).order_by(AnnotationRow.at.desc())
    with suite.writing() as session:
        if (row := session.scalar(own.limit(1))) is None:
            raise InputError(NOTHING_TO_UNDO)
        row.verdict = row.mode_key = None
        QUEUE.lease(session, row, reviewer)


def annotation_counts(suite: SuiteStore) -> AnnotationCounts:
    is_bad = (AnnotationRow.verdict == "bad") & (AnnotationRow.note != "")
    counts = select(
        func.count().filter(AnnotationRow.verdict.in_(["good", "bad"])),
        func.count().filter(is_bad),
        func.count().filter(is_bad, AnnotationRow.mode_key.is_(None)),
    )
    with suite.reading() as session:
        return AnnotationCounts(*session.execute(counts.where(visible_annotations(suite))).one())


def load_item(session: Session, row: AnnotationRow) -> Item:
    """Load the log or run result that an annotation is about."""
    if row.log_key is None:
        result = CaseResult.model_validate(session.get_one(ResultRow, row.result_key).result)
        return Item(row.key, result, None, row.note or "")
    source = StoredLog.of(session.get_one(LogRow, row.log_key))
    return Item(row.key, source, row.turn or failed_turn(source.log).number, row.note or "")


def _record_verdict(
    session: Session, row: AnnotationRow, verdict: Verdict, by: str, note: str, turn: int | None
) -> None:
    """Validate a verdict and its note, save them on the row, and release its lease."""
    if verdict == "bad" and not note.strip():
        raise InputError("Say in a few words what went wrong.")
    item = load_item(session, row)
    if isinstance(item.source, StoredLog):
        row.turn = turn_at(item.source.log, turn or item.turn or 1).number
    # Undo sorts by this time, so it keeps its microseconds.
    row.verdict, row.note, row.by, row.at = verdict, note.strip(), by, datetime.now(UTC)
    QUEUE.drop_draft_and_leases(row)


def _next_log(session: Session, suite: SuiteStore) -> AnnotationRow | None:
    """Return a new annotation for the next log, alternating random logs and failed ones.

    Fingerprints are hashes, so their order is random. A log that was annotated before the random
    sample reached it joins that sample, which would otherwise lack failures.
    """
    logs = (
        select(LogRow.key)
        .where(suite.live_logs, ~held_out_logs(suite))
        .order_by(LogRow.fingerprint)
    )
    own = (
        select(AnnotationRow)
        .filter_by(suite_key=suite.key)
        .where(AnnotationRow.log_key.is_not(None))
    )
    seen = own.with_only_columns(AnnotationRow.log_key)
    last = session.scalar(own.order_by(AnnotationRow.key.desc()).limit(1))
    if last and last.is_random:
        failed = logs.where(FAILED, LogRow.key.not_in(seen))
        if key := session.scalar(failed.limit(1)):
            return AnnotationRow(suite_key=suite.key, log_key=key)
    unsampled = logs.where(LogRow.key.not_in(seen.filter_by(is_random=True)))
    while key := session.scalar(unsampled.limit(1)):
        if (row := session.scalar(own.filter_by(log_key=key))) is None:
            return AnnotationRow(suite_key=suite.key, log_key=key, is_random=True)
        row.is_random = True
    return None


def _next_failure(session: Session, suite: SuiteStore, run: int) -> AnnotationRow | None:
    """Return a new annotation for the run's next failed result that has none, if any."""
    seen = select(AnnotationRow.key).filter_by(result_key=ResultRow.key)
    results = select(ResultRow.key, ResultRow.result).join(RunRow).order_by(ResultRow.key)
    results = results.where(RunRow.key == run, RunRow.suite_key == suite.key, ~seen.exists())
    for key, stored in session.execute(results):
        if stored["status"] == "fail" and stored["case"]["input"] != ERASED:
            return AnnotationRow(suite_key=suite.key, result_key=key)
    return None
