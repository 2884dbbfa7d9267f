"""The state transitions of a case, and the decision that each one records.

No other module assigns `state` or `approved_revision`.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy.orm import Session

from evalcore.core.cases import CHECK_FIELDS, QUESTION_FIELDS, Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.differences import changed_fields
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS
from evalcore.workspace.cases.records import (
    AUTOMATIC,
    DEFAULT_RUBRIC_GIVEN,
    DELETED_IN_FILE,
    REVIEW,
    RevisionSource,
    case_rows,
    content,
    queue_ends,
    record,
    revise,
    set_current_revision,
)
from evalcore.workspace.review.approval import approval_faults
from evalcore.workspace.store.suites import Profile, SuiteStore
from evalcore.workspace.store.tables import LIVE, CaseRow, DecisionRow, State
from evalcore.workspace.store.work_queue import Draft

TRANSITIONS: dict[State, set[State]] = {
    State.PENDING: {State.PENDING, State.APPROVED, State.REJECTED},
    State.APPROVED: {State.APPROVED, State.CHANGE_PENDING, State.RETIRED},
    State.CHANGE_PENDING: {State.CHANGE_PENDING, State.APPROVED, State.RETIRED},
    State.REJECTED: {State.PENDING},
    State.RETIRED: {State.PENDING, State.APPROVED},
    State.ERASED: set(),
}
"""The allowed next states of each state, apart from erasure and undo."""
INHERITED_FIELDS = QUESTION_FIELDS[1:]
"""The fields that a variation inherits from its original, besides its checks."""


def new_row(
    suite: SuiteStore,
    case: Case,
    by: str,
    why: str,
    position: int,
    source: RevisionSource | None = None,
) -> CaseRow:
    """Make a pending case, for the caller to add to its session."""
    row = CaseRow(suite_key=suite.key, id=case.id, state=State.PENDING, position=position, why=why)
    row.split, row.family = case.split, case.family
    revise(row, case, by, why, source)
    return row


def approve(
    session: Session, suite: SuiteStore, row: CaseRow, by: str, note: str, *, undoable: bool = False
) -> None:
    """Approve a case's current revision. Call `assign_splits` afterwards, in this transaction."""
    _require_transition(row, State.APPROVED)
    case, before = content(row), snapshot(row)
    _require_approvable(session, suite, row, case)
    if not case.has_checks:
        rubric = Profile.model_validate(suite.row(session).profile).default_rubric
        if not rubric.strip():
            raise InputError("It has no check, and the suite has no default rubric. Add either.")
        revise(row, case.edit(rubric=rubric), by, DEFAULT_RUBRIC_GIVEN)
    earlier = content(row, row.approved_revision) if row.approved_revision else None
    _set_state(row, State.APPROVED, row.revision)
    _end_review(row)
    record(session, row, "approved", by, note, before=before if undoable else None)
    if earlier:
        _update_variations(session, suite, earlier, content(row))


def amend_approved(
    session: Session, row: CaseRow, change: Callable[[Case], Case], by: str, why: str
) -> None:
    """Change a case of the set at once, and in the same way any change to it that is waiting."""
    waiting = content(row) if row.revision != row.approved_revision else None
    set_current_revision(row, row.approved_revision or row.revision)
    revise(row, change(content(row)), by, why)
    row.approved_revision = row.revision
    record(session, row, "approved", by, why)
    if waiting:
        revise(row, change(waiting), by, f"{why} Its waiting change is kept.")


def withdraw_change(session: Session, row: CaseRow, by: str) -> None:
    """Take a change that evalcore proposed back out of the review queue."""
    set_current_revision(row, row.approved_revision or row.revision)
    row.drafted_by = None
    cancel_resubmission(session, row, by)


def restore_approval(session: Session, row: CaseRow, by: str, why: str, at: datetime) -> None:
    """Restore an approval that is recorded in an export's ledger."""
    _set_state(row, State.APPROVED, row.revision)
    record(session, row, "approved", by, why, at=at)


def reject(session: Session, row: CaseRow, by: str, reason: str) -> None:
    """Reject a pending case or change. Rejecting a change restores the approved revision.

    An unchanged variation, or a case that was deleted in git, is in review to decide whether it
    still belongs, so it is retired.
    """
    record(session, row, "rejected", by, reason, before=snapshot(row))
    if row.why == DELETED_IN_FILE or (row.parent_id and row.approved_revision == row.revision):
        set_current_revision(row, row.approved_revision or row.revision)
        _set_state(row, State.RETIRED, None)
        _end_review(row)
    elif row.approved_revision:
        _set_state(row, State.APPROVED, row.approved_revision)
        set_current_revision(row, row.approved_revision)
        _end_review(row)
    else:
        _set_state(row, State.REJECTED, None)
        _close_review(row)


def resubmit(session: Session, row: CaseRow, by: str, why: str, position: int) -> None:
    """Queue the current revision for review. An approved one stays in the set meanwhile."""
    _set_state(row, _waiting_state(row), row.approved_revision)
    row.position, row.why = position, why or row.why
    record(session, row, "reopened", by, why)


def cancel_resubmission(session: Session, row: CaseRow, by: str) -> None:
    """Take an unchanged, approved case back out of the review queue."""
    _set_state(row, State.APPROVED, row.approved_revision)
    row.why = ""
    record(session, row, "undid", by, "It had been sent back for revision.")


def retire(session: Session, suite: SuiteStore, row: CaseRow, by: str, reason: str) -> None:
    """Remove a case from the set, keeping its split and links. Send its variations to review."""
    if row.approved_revision is None:
        raise InputError(f"{row.id} is {row.state.status}, so it is not in the set.")
    if content(row, row.approved_revision).kind == "regression" and not reason.strip():
        raise InputError(f"{row.id} guards against a real failure. Say why it can be retired.")
    set_current_revision(row, row.approved_revision)
    _set_state(row, State.RETIRED, None)
    _end_review(row)
    record(session, row, "retired", by, reason.strip())
    why = f"Its original, {row.id}, was retired. Approve it only if it should stay."
    for variation in _variations(session, suite, row.id):
        resubmit(session, variation, AUTOMATIC, why, queue_ends(session, suite)[1])


def mark_erased(session: Session, row: CaseRow, by: str) -> None:
    """Set the state of a case whose text has been scrubbed to erased."""
    row.state, row.approved_revision, row.was_approved = State.ERASED, None, False
    set_current_revision(row, row.revision)
    _end_review(row)
    record(session, row, "retired", by, "Its text was erased.")


def snapshot(row: CaseRow) -> dict[str, Any]:
    """Return what `revert` needs to undo the decision that is about to be made."""
    names = "revision", "approved_revision", "was_approved", "drafted_by"
    draft = REVIEW.draft(row)
    typed = draft and {"by": draft.by, "note": draft.note, "case": draft.content}
    return {name: getattr(row, name) for name in names} | {"draft": typed}


def revert(
    session: Session, suite: SuiteStore, row: CaseRow, decision: DecisionRow
) -> Draft | None:
    """Undo a decision: requeue the case as it was before, and return the draft that it had.

    The case keeps its split and links, since a case that has been in dev may have been seen there.
    """
    before = decision.before
    record(session, row, "undid", decision.by, f"It had been {decision.action}.")
    if decision.action == "approved" and before["approved_revision"]:
        _update_variations(session, suite, content(row), content(row, before["approved_revision"]))
    row.approved_revision = before["approved_revision"]
    row.position, _ = queue_ends(session, suite)
    row.state = _waiting_state(row)
    row.was_approved, row.drafted_by = before["was_approved"], before["drafted_by"]
    set_current_revision(row, before["revision"])
    typed = before["draft"]
    return Draft(typed["by"], typed["note"], typed["case"]) if typed else None


def _require_transition(row: CaseRow, state: State) -> None:
    if row.state == State.ERASED:
        raise InputError("Its text was erased.")
    if state not in TRANSITIONS[row.state]:
        raise InputError(f"{row.id} is {row.state.status}, so it can't become {state.status}.")


def _require_approvable(session: Session, suite: SuiteStore, row: CaseRow, case: Case) -> None:
    """Reject a malformed case, or a case that no answer can pass.

    An approved case can still get another category or tag, even if it has such problems.
    """
    approved = content(row, row.approved_revision) if row.state == State.APPROVED else None
    if approved and approved.content_hash == case.content_hash:
        return
    logged = content(row, 1) if row.log_key or row.parent_id else None
    if faults := approval_faults(with_criteria(case, current_criteria(session, suite)), logged):
        raise InputError(" ".join(faults))


def _set_state(row: CaseRow, state: State, approved_revision: int | None) -> None:
    _require_transition(row, state)
    row.state, row.approved_revision = state, approved_revision
    row.was_approved = row.was_approved or state == State.APPROVED


def _waiting_state(row: CaseRow) -> State:
    return State.CHANGE_PENDING if row.approved_revision else State.PENDING


def _end_review(row: CaseRow) -> None:
    """Close a case's review, and clear the record that a model drafted its checks."""
    _close_review(row)
    row.drafted_by = None
    if row.why == DELETED_IN_FILE:
        row.why = ""


def _close_review(row: CaseRow) -> None:
    REVIEW_DRAFTS.keep_in_history(row, f"Unfinished when the case was {row.state.status}.")
    REVIEW.drop_draft_and_leases(row)


def _variations(session: Session, suite: SuiteStore, parent_id: str) -> Sequence[CaseRow]:
    return case_rows(session, suite, CaseRow.parent_id == parent_id, CaseRow.state.in_(LIVE))


def _update_variations(session: Session, suite: SuiteStore, earlier: Case, case: Case) -> None:
    """Propagate an original's changes to its variations, and send them back to review."""
    changed = set(changed_fields(earlier, case))
    inherited = changed.intersection(INHERITED_FIELDS)
    if not changed.isdisjoint(CHECK_FIELDS):
        inherited.update(CHECK_FIELDS)
    if not inherited and "input" not in changed:
        return
    why = f"Its original, {case.id}, changed. See that this still suits it."
    for row in _variations(session, suite, case.id):
        updated = content(row).with_fields_of(case, inherited)
        if "input" in changed or changed_fields(content(row), updated):
            revise(row, updated, AUTOMATIC, why)
            resubmit(session, row, AUTOMATIC, why, queue_ends(session, suite)[1])
