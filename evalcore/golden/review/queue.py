"""The review queue, and what a reviewer can do in it. Each decision records who and when."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import func, or_, select, update
from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden.lifecycle import ConflictError, admit, editing, stale
from evalcore.golden.queries import StoredCase
from evalcore.golden.records import (
    VARIATION,
    case_row,
    case_rows,
    content,
    queue_ends,
    record,
    revise,
    same,
    set_current_revision,
    standing,
)
from evalcore.golden.split import families
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, DecisionRow, VersionRow, now

UNDO_WITHIN = timedelta(hours=1)


@dataclass(frozen=True)
class Skipped:
    id: str
    reason: str

    def __str__(self) -> str:
        return f"Skipped {self.id}: {self.reason}"


@dataclass
class Approvals:
    approved: int = 0
    skipped: list[Skipped] = field(default_factory=list)


def take_next(suite: Suite, reviewer: str, kind: str | None = None) -> StoredCase | None:
    """Hand a reviewer the case that they hold, or else the first that nobody holds.

    `kind` is a case's kind, or "variation".
    """
    mine = CaseRow.claimed_by == require_reviewer(reviewer)
    free = or_(CaseRow.claimed_until.is_(None), CaseRow.claimed_until < now())
    waiting = select(CaseRow).filter_by(suite_key=suite.key, status="pending").limit(1)
    chosen = CaseRow.parent_id.is_not(None) if kind == VARIATION else CaseRow.kind == kind
    waiting = (waiting.where(chosen) if kind else waiting).order_by(CaseRow.position)
    with suite.writing() as session:
        row = session.scalar(waiting.where(mine))
        if row is None:
            _release(session, suite, reviewer)
            row = session.scalar(waiting.where(free))
        if row is None:
            return None
        row.claim(require_reviewer(reviewer))
        return StoredCase.of(row)


def queue_counts(suite: Suite) -> tuple[int, int]:
    """Count the cases that wait and those in the set, much more quickly than a census."""
    counts = func.count().filter(CaseRow.status == "pending"), func.count(CaseRow.approved_revision)
    with suite.reading() as session:
        waiting, approved = session.execute(select(*counts).filter_by(suite_key=suite.key)).one()
    return waiting, approved


def approve(suite: Suite, case: Case, revision: int, reviewer: str, note: str = "") -> None:
    """Approve a case as the reviewer left it. `revision` is the one that they were shown."""
    with editing(suite, case, revision, require_reviewer(reviewer), ["pending"]) as (session, row):
        revise(row, case, require_reviewer(reviewer), note or "Edited in review.")
        admit(session, suite, row, require_reviewer(reviewer), note, undoable=True)
        families.assign_sides(session, suite, [row])


def approve_many(suite: Suite, ids: Collection[str] | None, reviewer: str) -> Approvals:
    """Approve the named cases or, with None, all that are pending and that no model wrote."""
    reviewer, outcome = require_reviewer(reviewer), Approvals()
    chosen = CaseRow.status == "pending" if ids is None else CaseRow.id.in_(ids)
    with suite.reading() as session:
        words = select(CaseRow.words).filter_by(suite_key=suite.key).where(chosen)
        families.cache_vectors(suite, session.scalars(words))
    with suite.writing() as session:
        rows, approved = case_rows(session, suite, chosen), []
        unknown = sorted(set(ids or ()) - {row.id for row in rows})
        outcome.skipped += [Skipped(name, "There is no such case.") for name in unknown]
        # An original comes last, so that a change to its checks sends its variations back.
        for row in sorted(rows, key=lambda row: row.parent_id is None):
            try:
                if row.status != "pending":
                    raise InputError(f"It is already {row.status}.")
                if ids is None and (row.generator or row.drafted_by):
                    what = "It is synthetic" if row.generator else "A model drafted its checks"
                    raise InputError(f"{what}, so someone must read it and approve it by id.")
                if row.draft and row.draft["case"]:
                    raise InputError(f"{row.draft['by']} has unfinished edits to it.")
                admit(session, suite, row, reviewer, "")
                approved.append(row)
            except InputError as error:
                outcome.skipped.append(Skipped(row.id, str(error)))
        families.assign_sides(session, suite, approved)
    outcome.approved = len(approved)
    return outcome


def reject(suite: Suite, case_id: str, revision: int | None, reviewer: str, reason: str) -> None:
    """Reject a proposal. Rejecting a change to an approved case leaves that as it was."""
    if not reason.strip():
        raise InputError("Say why the case is rejected.")
    with suite.writing() as session:
        row = _waiting(session, suite, case_id, revision)
        record(
            session,
            row,
            "rejected",
            require_reviewer(reviewer),
            reason.strip(),
            before=standing(row),
        )
        row.status = "approved" if row.approved_revision else "rejected"
        row.draft, row.drafted_by = None, None if row.approved_revision else row.drafted_by
        set_current_revision(row, row.approved_revision or row.revision)


def skip(suite: Suite, case_id: str, revision: int, reviewer: str) -> None:
    """Send a case to the back of the queue, with its draft."""
    with suite.writing() as session:
        row = _waiting(session, suite, case_id, revision)
        record(session, row, "skipped", require_reviewer(reviewer), before=standing(row))
        _, row.position = queue_ends(session, suite)


def reopen(suite: Suite, case_id: str, reviewer: str, why: str = "") -> None:
    """Put a case first in the queue. An approved one stays in the set meanwhile."""
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        if row.status != "pending":
            record(session, row, "reopened", require_reviewer(reviewer), why)
        row.why = why or row.why
        put_first(session, suite, row, reviewer)


def put_first(session: Session, suite: Suite, row: CaseRow, reviewer: str) -> None:
    _release(session, suite, reviewer)
    row.status = "pending"
    row.position, _ = queue_ends(session, suite)


def undo(suite: Suite, reviewer: str) -> str:
    """Take back the reviewer's last decision in the queue, and return the id of its case.

    The case keeps its side and its links: once it has been in dev, it may have been seen there.
    """
    with suite.writing() as session:
        decision = _last_decision(session, suite, require_reviewer(reviewer))
        row, before = session.get_one(CaseRow, decision.case_key), decision.before
        later = select(DecisionRow.key).filter_by(case_key=row.key, undone=False)
        later = later.where(
            DecisionRow.key > decision.key, DecisionRow.action.not_in(["undid", "moved to dev"])
        )
        if session.scalar(later) or row.revision not in (
            decision.revision,
            before["approved_revision"],
        ):
            raise InputError("Someone has worked on that case since, so your decision stands.")
        decision.undone = True
        record(session, row, "undid", decision.by, f"It had been {decision.action}.")
        for name in ("approved_revision", "was_approved", "draft", "drafted_by"):
            setattr(row, name, before[name])
        set_current_revision(row, before["revision"])
        put_first(session, suite, row, reviewer)
        row.claim(decision.by)
        return row.id


def save_draft(suite: Suite, case: Case, revision: int, reviewer: str, note: str) -> None:
    """Keep unfinished edits, so that they survive a skip, another page or a restart."""
    with editing(suite, case, revision, require_reviewer(reviewer), ["pending"]) as (_, row):
        edited = None if same(case, content(row)) else case.to_json()
        row.draft = {"by": require_reviewer(reviewer), "note": note, "case": edited}


def _release(session: Session, suite: Suite, reviewer: str) -> None:
    held = update(CaseRow).filter_by(
        suite_key=suite.key, status="pending", claimed_by=require_reviewer(reviewer)
    )
    session.execute(held.values(claimed_by=None, claimed_until=None))


def _waiting(session: Session, suite: Suite, case_id: str, revision: int | None) -> CaseRow:
    row = case_row(session, suite, case_id)
    if revision is None and row.status != "pending":
        raise InputError(f"{case_id} is already {row.status}.")
    if row.status != "pending" or revision not in (None, row.revision):
        raise ConflictError(stale(row))
    return row


def _last_decision(session: Session, suite: Suite, reviewer: str) -> DecisionRow:
    """Undo is for a slip. An old decision, or one that was exported, takes an edit to change."""
    own = select(DecisionRow).filter_by(by=reviewer, undone=False).join(CaseRow)
    own = own.where(CaseRow.suite_key == suite.key, DecisionRow.before.is_not(None))
    last = session.scalar(own.order_by(DecisionRow.key.desc()).limit(1))
    exported = session.scalar(select(func.max(VersionRow.at)).filter_by(suite_key=suite.key))
    if last is None or last.at < now() - UNDO_WITHIN or (exported and last.at < exported):
        raise InputError("There is nothing to undo.")
    return last
