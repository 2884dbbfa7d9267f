"""The quarterly audit: a sample of the set, checked case by case by a person."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.differences import merge
from evalcore.workspace.cases.drafts import (
    CaseDraft,
    ConflictError,
    DraftStore,
    conflict_message,
    editing,
)
from evalcore.workspace.cases.families import assign_splits
from evalcore.workspace.cases.holdout import log_access
from evalcore.workspace.cases.records import (
    AUTOMATIC,
    case_row,
    case_rows,
    content,
    record,
    revise,
    same,
)
from evalcore.workspace.periodic_checks import QUARTER, Audit, summary_of
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    CaseRow,
    DecisionRow,
    EventRow,
    QuarterlyRow,
    VerificationRow,
    now,
)
from evalcore.workspace.store.work_queue import Draft, WorkQueue
from evalcore.workspace.sync.ledger import approvals

QUEUE = WorkQueue("quarterly", CaseRow)
UNSAVED = "A correction that was not saved in a quarterly audit."
DRAFTS = DraftStore(QUEUE, of_approved=True)
MIN_SIZE, DEFAULT_SIZE, MAX_SIZE = 30, 40, 50
LEFT = "left the set"
"""The outcome of a case that left the set before it was checked. It is not counted as stale."""
QUESTIONS = {
    "answer": "Is the expected answer still right?",
    "input": "Is the input still realistic?",
    "source": "Is the source still current?",
}


@dataclass(frozen=True)
class CaseToVerify:
    """The approved revision of a case that awaits the auditor."""

    case: Case
    revision: int
    verified_at: datetime
    overdue_since: date | None
    change_waits: bool
    held_out: bool
    note: str


def start_audit(suite: SuiteStore, by: str, size: int = DEFAULT_SIZE, seed: int = 0) -> Audit:
    """Sample overdue cases first, then those unverified longest, alternating categories."""
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise InputError(f"A quarterly audit has {MIN_SIZE} to {MAX_SIZE} cases.")
    with suite.writing() as session:
        if session.scalar(select(QuarterlyRow.key).filter_by(suite_key=suite.key, record=None)):
            raise InputError("An audit is under way. Finish it and sign it off first.")
        rows = list(case_rows(session, suite, IN_SET))
        if not rows:
            raise InputError("No case is approved yet, so there is nothing to audit.")
        approved = approvals(session, rows, CaseRow.suite_key == suite.key)
        verified = {name: each.verified_at for name, each in approved.items()}
        random.Random(seed).shuffle(rows)
        turns, ranked = Counter[object](), []
        for row in sorted(rows, key=lambda row: verified[row.id].date()):
            overdue = _overdue_since(session, row, verified[row.id])
            urgency = not overdue, -((now() - verified[row.id]) // QUARTER)
            turns[urgency, row.category] += 1
            ranked.append(((urgency, turns[urgency, row.category]), row.key))
        chosen = sorted(ranked, key=lambda each: each[0])[:size]
        audit = QuarterlyRow(suite_key=suite.key, by=require_reviewer(by), at=now())
        audit.verifications = [VerificationRow(case_key=key, why="") for _, key in chosen]
        session.add(audit)
        session.flush()
        suite.note(session, audit.by, "started a quarterly audit", f"Audit {audit.key}")
        return summary_of(audit)


def next_case(suite: SuiteStore, by: str) -> CaseToVerify | None:
    """Lease the auditor's next case. The first view of a held-out case is logged."""
    by = require_reviewer(by)
    with suite.writing() as session:
        audit = open_row(session, suite)
        for each in audit.verifications:
            row = session.get_one(CaseRow, each.case_key)
            if each.outcome is None and row.approved_revision is None:
                _record_outcome(each, row, row.revision, LEFT, AUTOMATIC)
        waiting = [each.case_key for each in audit.verifications if not each.outcome]
        taken = QUEUE.take_next(session, suite.key, by, waiting)
        if taken is None:
            return None
        access = {
            "by": by,
            "subject": f"Case #{taken.key}",
            "reason": f"Quarterly audit {audit.key}",
        }
        logged = select(EventRow.key).filter_by(suite_key=suite.key, **access)
        if taken.held_out and not session.scalar(logged):
            log_access(session, suite, **access)
        revision = DRAFTS.latest(taken)
        verified_at = approvals(session, [taken], CaseRow.key == taken.key)[taken.id].verified_at
        return CaseToVerify(
            content(taken, revision),
            revision,
            verified_at,
            _overdue_since(session, taken, verified_at),
            change_waits=revision != taken.revision,
            held_out=taken.held_out,
            note=QUEUE.note(taken),
        )


def save_draft(suite: SuiteStore, draft: CaseDraft, by: str) -> None:
    """Save an auditor's answers, note and unfinished correction."""
    with suite.writing() as session:
        row = case_row(session, suite, draft.case.id)
        _open_verification(session, suite, row)
        DRAFTS.save(row, draft, require_reviewer(by))


def discard_correction(suite: SuiteStore, case_id: str, by: str) -> None:
    """Discard an unfinished correction, keeping a copy in the case's history."""
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        DRAFTS.keep_in_history(row, UNSAVED)
        DRAFTS.clear_edits(row, require_reviewer(by))


def confirm(
    suite: SuiteStore, check: CaseToVerify, by: str, faults: Sequence[str] = (), note: str = ""
) -> None:
    """Record that a case is still right. `faults` names the questions that were answered no."""
    if faults:
        raise InputError("You answered no, so correct the case or retire it.")
    by = require_reviewer(by)
    with suite.writing() as session:
        row, waiting = _unchanged_case(session, suite, check)
        if DRAFTS.open(row, by).is_edited:
            raise InputError("A correction is begun. Save it or discard it first.")
        record(session, row, "verified", by, note)
        _record_outcome(waiting, row, check.revision, "confirmed", by, note)


def correct(suite: SuiteStore, correction: CaseDraft, by: str) -> None:
    """Save and approve the auditor's correction of a case.

    A pending change is reapplied on top of the correction, and stays pending.
    """
    note, faults = correction.note, correction.faults
    if not (faults or note.strip()):
        raise InputError("Say what was wrong, with a No or in the note.")
    by, why = require_reviewer(by), note.strip() or "Corrected in a quarterly audit."
    with editing(suite, correction, by, DRAFTS) as (session, row, case):
        waiting, revision = _open_verification(session, suite, row), DRAFTS.latest(row)
        approved, reason = content(row, revision), row.why
        if same(case, approved):
            raise InputError("Nothing was changed. Edit the case to correct it, or confirm it.")
        proposed = merge(approved, content(row), case).resolved()
        revise(row, case, by, why)
        lifecycle.approve(session, suite, row, by, why)
        assign_splits(session, suite, [row])
        record(session, row, "verified", by, note)
        _record_outcome(waiting, row, revision, "corrected", by, note, faults)
        waiting.new_revision = row.revision
        if not same(proposed, case):
            revise(row, proposed, AUTOMATIC, "A waiting change, on top of a correction.")
            lifecycle.resubmit(session, row, AUTOMATIC, reason, row.position)


def retire(
    suite: SuiteStore, check: CaseToVerify, by: str, faults: Sequence[str], note: str
) -> None:
    if not note.strip():
        raise InputError("Say in the note why the case is retired.")
    with suite.writing() as session:
        row, waiting = _unchanged_case(session, suite, check)
        lifecycle.retire(session, suite, row, require_reviewer(by), note)
        _record_outcome(waiting, row, check.revision, "retired", require_reviewer(by), note, faults)


def undo(suite: SuiteStore, by: str) -> None:
    """Undo the auditor's last confirmation. Corrections and retirements can't be undone here."""

    def revert(decision: DecisionRow) -> tuple[CaseRow, Draft]:
        last = checked[decision.case_key]
        if (decision.action, last.outcome) != ("verified", "confirmed"):
            raise InputError("Only a confirmation can be undone. Edit or restore the case instead.")
        draft, last.note = Draft(by, last.note), ""
        last.outcome = last.by = last.at = None
        return session.get_one(CaseRow, last.case_key), draft

    by = require_reviewer(by)
    with suite.writing() as session:
        checked = {v.case_key: v for v in open_row(session, suite).verifications if v.by == by}
        retired = [key for key, each in checked.items() if each.outcome == "retired"]
        decisions = select(DecisionRow).where(
            (DecisionRow.case_key.in_(checked) & (DecisionRow.action == "verified"))
            | (DecisionRow.case_key.in_(retired) & (DecisionRow.action == "retired"))
        )
        QUEUE.undo(session, by, decisions, revert)


def open_row(session: Session, suite: SuiteStore) -> QuarterlyRow:
    audit = session.scalar(select(QuarterlyRow).filter_by(suite_key=suite.key, record=None))
    if audit is None:
        raise InputError("No quarterly audit is under way.")
    return audit


def _overdue_since(session: Session, row: CaseRow, verified_at: datetime) -> date | None:
    """Return a case's review date if it has passed and no audit has checked the case since."""
    review_by = content(row, row.approved_revision).review_by
    if review_by is None or review_by >= now().date():
        return None
    return review_by if verified_at.date() < review_by or not _was_audited(session, row) else None


def _was_audited(session: Session, row: CaseRow) -> bool:
    done = select(VerificationRow.key).filter_by(case_key=row.key)
    return bool(session.scalar(done.where(VerificationRow.outcome.is_not(None))))


def _unchanged_case(
    session: Session, suite: SuiteStore, check: CaseToVerify
) -> tuple[CaseRow, VerificationRow]:
    row = case_row(session, suite, check.case.id)
    waiting = _open_verification(session, suite, row)
    if row.approved_revision != check.revision:
        raise ConflictError(conflict_message(row))
    return row, waiting


def _open_verification(session: Session, suite: SuiteStore, row: CaseRow) -> VerificationRow:
    waiting = next(
        (v for v in open_row(session, suite).verifications if v.case_key == row.key), None
    )
    if waiting is None or waiting.outcome:
        raise InputError(f"{row.id} is not waiting in this audit.")
    return waiting


def _record_outcome(
    waiting: VerificationRow,
    row: CaseRow,
    revision: int,
    outcome: str,
    by: str,
    note: str = "",
    faults: Sequence[str] = (),
) -> None:
    waiting.revision, waiting.outcome, waiting.faults = revision, outcome, list(faults)
    waiting.by, waiting.at, waiting.note = by, now(), note.strip()
    DRAFTS.keep_in_history(row, UNSAVED)
    QUEUE.drop_draft_and_leases(row)
