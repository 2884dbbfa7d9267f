"""The quarterly audit: a sample of the set, checked case by case by a person."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden.differences import changes
from evalcore.golden.exchange.ledger import ledger
from evalcore.golden.lifecycle import ConflictError, editing, stale
from evalcore.golden.records import (
    AUTOMATIC,
    case_row,
    case_rows,
    content,
    record,
    resubmit,
    revise,
    same,
)
from evalcore.golden.review.curation import amend, withdraw
from evalcore.golden.split.holdout import log_access
from evalcore.store.holdout_filter import IN_SET
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, DecisionRow, EventRow, QuarterlyRow, VerificationRow, now
from evalcore.store.tables.base import hand_out

QUARTER = timedelta(days=91)
SMALLEST, USUAL, LARGEST = 30, 40, 50
LEFT = "left the set"
"""The outcome of a case withdrawn elsewhere before its turn. It does not count as stale."""
QUESTIONS = {
    "answer": "Is the expected answer still right?",
    "input": "Is the input still realistic?",
    "source": "Is the source still current?",
}


@dataclass(frozen=True)
class CaseToVerify:
    """A case that waits for the auditor, as it is approved."""

    case: Case
    revision: int
    why: str
    held_out: bool
    note: str


@dataclass(frozen=True)
class Audit:
    """`outcomes` counts the cases that were confirmed, corrected or retired."""

    number: int
    at: datetime
    by: str
    size: int
    outcomes: Counter[str]
    signed: bool

    @property
    def left(self) -> int:
        return self.size - self.outcomes.total()


def audits(suite: Suite) -> list[Audit]:
    """Newest first. Only the newest can be unsigned."""
    rows = select(QuarterlyRow).filter_by(suite_key=suite.key).order_by(QuarterlyRow.key.desc())
    with suite.reading() as session:
        return [_summary(row) for row in session.scalars(rows)]


def start_audit(suite: Suite, by: str, size: int = USUAL, seed: int = 0) -> Audit:
    """Take overdue cases, then those unverified for the most quarters. Categories alternate."""
    if not SMALLEST <= size <= LARGEST:
        raise InputError(f"A quarterly audit has {SMALLEST} to {LARGEST} cases.")
    with suite.writing() as session:
        if session.scalar(select(QuarterlyRow.key).filter_by(suite_key=suite.key, record=None)):
            raise InputError("An audit is under way. Finish it and sign it off first.")
        rows = list(case_rows(session, suite, IN_SET))
        if not rows:
            raise InputError("No case is approved yet, so there is nothing to audit.")
        verified = {
            name: each.verified_at for name, each in ledger(session, suite, rows).cases.items()
        }
        random.Random(seed).shuffle(rows)
        turns, ranked = Counter[object](), []
        for row in sorted(rows, key=lambda row: verified[row.id].date()):
            # Confirming a case answers its review date, even if the date is left as it was.
            review_by = content(row, row.approved_revision).review_by
            due = review_by if review_by and review_by < now().date() else None
            overdue = bool(due and (verified[row.id].date() < due or not _audited(session, row)))
            why = f"Its review date, {due}, has passed." if overdue else ""
            why = why or f"It was last verified on {verified[row.id]:%Y-%m-%d}."
            urgency = not overdue, -((now() - verified[row.id]) // QUARTER)
            turns[urgency, row.category] += 1
            ranked.append(((urgency, turns[urgency, row.category]), row.key, why))
        chosen = sorted(ranked, key=lambda each: each[0])[:size]
        audit = QuarterlyRow(suite_key=suite.key, by=require_reviewer(by), at=now())
        audit.verifications = [VerificationRow(case_key=key, why=why) for _, key, why in chosen]
        session.add(audit)
        session.flush()
        suite.note(session, audit.by, "started a quarterly audit", f"Audit {audit.key}")
        return _summary(audit)


def next_check(suite: Suite, by: str) -> CaseToVerify | None:
    """Hand an auditor a case that no other holds. Showing a held-out one is logged, once."""
    with suite.writing() as session:
        audit = open_row(session, suite)
        for each in audit.verifications:
            row = session.get_one(CaseRow, each.case_key)
            if each.outcome is None and row.approved_revision is None:
                _note(each, row.revision, LEFT, AUTOMATIC, "", [])
        waiting = hand_out(
            [each for each in audit.verifications if not each.outcome], require_reviewer(by)
        )
        if waiting is None:
            return None
        row = session.get_one(CaseRow, waiting.case_key)
        look = {
            "by": require_reviewer(by),
            "subject": f"Case #{row.key}",
            "reason": f"Quarterly audit {audit.key}",
        }
        if row.sealed and not session.scalar(
            select(EventRow.key).filter_by(suite_key=suite.key, **look)
        ):
            log_access(session, suite, **look)
        revision = row.approved_revision or row.revision
        queued = " A change to it waits for review, and will be laid over any correction."
        why = waiting.why + queued * (revision != row.revision)
        return CaseToVerify(content(row, revision), revision, why, row.sealed, waiting.note)


def save_note(suite: Suite, check: CaseToVerify, note: str) -> None:
    with suite.writing() as session:
        _waiting(session, suite, check)[1].note = note


def confirm(suite: Suite, check: CaseToVerify, by: str, note: str = "") -> None:
    with suite.writing() as session:
        row, waiting = _waiting(session, suite, check)
        record(session, row, "verified", require_reviewer(by), note)
        _note(waiting, check.revision, "confirmed", by, note, [])


def correct(
    suite: Suite, check: CaseToVerify, case: Case, by: str, faults: Sequence[str], note: str = ""
) -> None:
    """`faults` names the questions that were answered no. The auditor approves the correction.

    A change that was waiting for review goes on waiting, on top of the correction.
    """
    if same(case, check.case):
        raise InputError("Nothing was changed. Edit the case to correct it, or confirm it.")
    in_set = ["approved", "pending"]
    with editing(suite, case, check.revision, require_reviewer(by), in_set, as_approved=True) as (
        session,
        _,
    ):
        row, waiting = _waiting(session, suite, check)
        proposed, reason, row.status = content(row), row.why, "approved"
        amend(
            session,
            suite,
            row,
            case,
            require_reviewer(by),
            note.strip() or "Corrected in a quarterly audit.",
        )
        record(session, row, "verified", require_reviewer(by), note)
        _note(waiting, check.revision, "corrected", by, note, faults)
        waiting.new_revision = row.revision
        if pending := {c.field: getattr(proposed, c.field) for c in changes(check.case, proposed)}:
            revise(
                row, case.edit(**pending), AUTOMATIC, "A waiting change, on top of a correction."
            )
            resubmit(session, row, AUTOMATIC, reason, row.position)


def retire(suite: Suite, check: CaseToVerify, by: str, faults: Sequence[str], note: str) -> None:
    if not note.strip():
        raise InputError("Say in the note why the case is retired.")
    with suite.writing() as session:
        row, waiting = _waiting(session, suite, check)
        withdraw(session, row, require_reviewer(by), note)
        _note(waiting, check.revision, "retired", by, note, faults)


def undo(suite: Suite, by: str) -> None:
    """Take back the auditor's last confirmation. A correction stays, as a revision of its case."""
    with suite.writing() as session:
        own = [
            each
            for each in open_row(session, suite).verifications
            if each.by == require_reviewer(by)
        ]
        if not own or own[-1].outcome != "confirmed":
            raise InputError("Only a confirmation can be undone. Edit or restore the case instead.")
        verified = select(DecisionRow).filter_by(case_key=own[-1].case_key, action="verified")
        session.scalars(verified.order_by(DecisionRow.key.desc()).limit(1)).one().undone = True
        own[-1].outcome = own[-1].by = own[-1].at = None
        own[-1].claim(require_reviewer(by))


def open_row(session: Session, suite: Suite) -> QuarterlyRow:
    audit = session.scalar(select(QuarterlyRow).filter_by(suite_key=suite.key, record=None))
    if audit is None:
        raise InputError("No quarterly audit is under way.")
    return audit


def _summary(row: QuarterlyRow) -> Audit:
    outcomes = Counter(each.outcome for each in row.verifications if each.outcome)
    return Audit(row.key, row.at, row.by, len(row.verifications), outcomes, bool(row.record))


def _audited(session: Session, row: CaseRow) -> bool:
    done = select(VerificationRow.key).filter_by(case_key=row.key)
    return bool(session.scalar(done.where(VerificationRow.outcome.is_not(None))))


def _waiting(
    session: Session, suite: Suite, check: CaseToVerify
) -> tuple[CaseRow, VerificationRow]:
    row = case_row(session, suite, check.case.id)
    waiting = next(
        (v for v in open_row(session, suite).verifications if v.case_key == row.key), None
    )
    if waiting is None or waiting.outcome:
        raise InputError(f"{row.id} is not waiting in this audit.")
    if row.approved_revision != check.revision:
        raise ConflictError(stale(row))
    return row, waiting


def _note(
    waiting: VerificationRow, revision: int, outcome: str, by: str, note: str, faults: Sequence[str]
) -> None:
    waiting.revision, waiting.outcome, waiting.faults = revision, outcome, list(faults)
    waiting.by, waiting.at, waiting.note = require_reviewer(by), now(), note.strip()
