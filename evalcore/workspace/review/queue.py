"""The case review queue: leasing cases, approving, rejecting and skipping them, and undo.

Short labelled cases can be reviewed in batches. Each case in a batch gets its own decision.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from itertools import islice

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases import families, lifecycle
from evalcore.workspace.cases.drafts import (
    REVIEW_DRAFTS,
    CaseDraft,
    ConflictError,
    conflict_message,
    editing,
    set_aside_edit,
)
from evalcore.workspace.cases.family_links import linking_texts
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import (
    DELETED_IN_FILE,
    IN_FILE,
    REVIEW,
    VARIATION,
    case_row,
    case_rows,
    content,
    contents,
    lineage_of,
    queue_ends,
    record,
    revise,
    same,
    suggestions_of,
)
from evalcore.workspace.privacy.detection import findings_in
from evalcore.workspace.privacy.replacement import rename_replaced
from evalcore.workspace.proposals.suggestion import accept
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    LIVE,
    WAITING,
    CaseRow,
    DecisionRow,
    State,
    VersionRow,
    now,
)
from evalcore.workspace.store.work_queue import NOTHING_TO_UNDO, Draft
from evalcore.workspace.topics.categories.examples import add_case_example, undo_case_examples

UNDO_WITHIN = timedelta(hours=1)
SIZE = 20
MAX_MESSAGE_LENGTH = 240
APPROVE, SKIP = "Approve", "Skip"
"""Any other decision is the reason for a rejection."""


@dataclass(frozen=True)
class SkippedItem:
    """An item that an operation left out, and why."""

    id: str
    reason: str


@dataclass
class Approvals:
    """The outcome of approving several cases."""

    approved: int = 0
    skipped: list[SkippedItem] = field(default_factory=list)
    without_suggestions: int = 0
    """How many were approved without the checks that had been suggested for them."""


@dataclass(frozen=True)
class EarlierCase:
    """A case that a reviewer decided on. `number` counts back from their latest of `total`."""

    entry: StoredCase
    number: int
    total: int


def take_next(suite: SuiteStore, reviewer: str, kind: str | None = None) -> StoredCase | None:
    """Lease the next free waiting case to a reviewer, or return the one that they already hold.

    `kind` limits the queue to one kind of case, or to "variation".
    """
    waiting = select(CaseRow.key).filter_by(suite_key=suite.key).where(CaseRow.state.in_(WAITING))
    chosen = CaseRow.parent_id.is_not(None) if kind == VARIATION else CaseRow.kind == kind
    waiting = (waiting.where(chosen) if kind else waiting).order_by(CaseRow.position)
    with suite.writing() as session:
        keys = session.connection().scalars(waiting).all()
        row = REVIEW.take_next(session, suite.key, require_reviewer(reviewer), keys)
        return StoredCase.of(row) if row else None


def take_case(suite: SuiteStore, reviewer: str, case_id: str) -> StoredCase:
    """Lease a specific waiting case to a reviewer, even if someone else holds it."""
    with suite.writing() as session:
        row = _waiting_row(session, suite, case_id, None)
        REVIEW.lease(session, row, require_reviewer(reviewer))
        return StoredCase.of(row)


def queue_counts(suite: SuiteStore) -> tuple[int, int]:
    """Return the numbers of waiting and of approved cases, much faster than `case_counts`."""
    by_state = select(CaseRow.state, func.count()).filter_by(suite_key=suite.key)
    with suite.reading() as session:
        counts = Counter(dict(session.connection().execute(by_state.group_by(CaseRow.state)).all()))
    changing = counts[State.CHANGE_PENDING]
    return counts[State.PENDING] + changing, counts[State.APPROVED] + changing


def approve(suite: SuiteStore, case: Case, revision: int, reviewer: str, note: str = "") -> str:
    """Approve a case with the reviewer's edits. `revision` is the one that they were shown.

    Returns the case's id, which changes if it contained a name that the reviewer replaced.
    """
    reviewer = require_reviewer(reviewer)
    edit = CaseDraft(case, revision, note)
    with editing(suite, edit, reviewer, REVIEW_DRAFTS) as (session, row, merged):
        if row.state not in WAITING and same(merged, content(row)):
            raise ConflictError(conflict_message(row))
        old_category = row.category
        revise(row, merged, reviewer, note or "Edited in review.")
        lifecycle.approve(session, suite, row, reviewer, note, undoable=True)
        add_case_example(session, suite, row, old_category, reviewer)
        families.assign_splits(session, suite, [row])
        return rename_replaced(session, suite, [row], reviewer).get(case.id, case.id)


def approve_many(suite: SuiteStore, ids: Collection[str] | None, reviewer: str) -> Approvals:
    """Approve the cases with these ids or, with None, all waiting cases that no model wrote.

    Suggested checks are accepted only for a case given by id whose suggestions have been shown.
    """
    reviewer, outcome = require_reviewer(reviewer), Approvals()
    chosen = CaseRow.state.in_(WAITING) if ids is None else CaseRow.id.in_(ids)
    with suite.reading() as session:
        cases = contents(session, suite, CaseRow.revision, chosen)
    families.cache_vectors(suite, (text for case in cases for text in linking_texts(case)))
    with suite.writing() as session:
        rows, approved = case_rows(session, suite, chosen), []
        unknown = sorted(set(ids or ()) - {row.id for row in rows})
        outcome.skipped += [SkippedItem(name, "There is no such case.") for name in unknown]
        # Originals go last, so that a change to their checks returns their variations to review.
        for row in sorted(rows, key=lambda row: row.parent_id is None):
            try:
                if row.state not in WAITING:
                    raise InputError(f"It is already {row.state.status}.")
                if ids is None and (row.generator or row.drafted_by):
                    what = "It is synthetic" if row.generator else "A model drafted its checks"
                    raise InputError(f"{what}, so someone must read it and approve it by id.")
                draft = REVIEW.draft(row)
                is_from_file = row.why == DELETED_IN_FILE or (draft and draft.by == IN_FILE)
                if is_from_file and ids is None:
                    raise InputError("The files and the suite differ on it, so approve it by id.")
                if draft and not is_from_file and REVIEW_DRAFTS.open(row).is_edited:
                    raise InputError(f"{draft.by} has unfinished edits to it.")
                offered = suggestions_of(row, content(row))
                if offered and ids is not None and row.suggestions["shown"]:
                    case = accept(content(row), offered, "good")
                    revise(row, case, reviewer, "Accepted its suggested checks.")
                    offered = []
                lifecycle.approve(session, suite, row, reviewer, "")
                outcome.without_suggestions += bool(offered)
                approved.append(row)
            except InputError as error:
                outcome.skipped.append(SkippedItem(row.id, str(error)))
        families.assign_splits(session, suite, approved)
        rename_replaced(session, suite, approved, reviewer)
    outcome.approved = len(approved)
    return outcome


def reject(
    suite: SuiteStore, case_id: str, revision: int | None, reviewer: str, reason: str
) -> State:
    """Reject a pending case or a pending change to a case, and return the case's new state."""
    if not reason.strip():
        raise InputError("Say why the case is rejected.")
    with suite.writing() as session:
        row = _waiting_row(session, suite, case_id, revision)
        lifecycle.reject(session, row, require_reviewer(reviewer), reason.strip())
        return row.state


def skip(suite: SuiteStore, case_id: str, revision: int, reviewer: str) -> None:
    """Send a case to the back of the queue, with its draft."""
    with suite.writing() as session:
        row = _waiting_row(session, suite, case_id, revision)
        record(session, row, "skipped", require_reviewer(reviewer), before=lifecycle.snapshot(row))
        _, row.position = queue_ends(session, suite)


def reopen(suite: SuiteStore, case_id: str, reviewer: str, why: str = "") -> None:
    """Put a case first in the review queue. An approved case stays in the set meanwhile."""
    reviewer = require_reviewer(reviewer)
    with suite.writing() as session:
        row, first = case_row(session, suite, case_id), queue_ends(session, suite)[0]
        REVIEW.end_reviewer_leases(session, suite.key, reviewer)
        if row.state in WAITING:
            row.position, row.why = first, why or row.why
        else:
            lifecycle.resubmit(session, row, reviewer, why, first)


def undo(suite: SuiteStore, reviewer: str, case_id: str | None = None) -> str:
    """Undo the reviewer's last decision, optionally on a given case, and return the case's id."""
    undoable = select(DecisionRow).join(CaseRow).where(CaseRow.suite_key == suite.key)
    undoable = undoable.where(DecisionRow.before.is_not(None))
    undoable = undoable.where(CaseRow.id == case_id) if case_id else undoable
    with suite.writing() as session:
        revert = partial(_revert, session, suite)
        return REVIEW.undo(session, require_reviewer(reviewer), undoable, revert).id


def save_draft(suite: SuiteStore, draft: CaseDraft, reviewer: str) -> None:
    """Save unfinished edits, so that they survive a skip, a restart or a colleague's change.

    A case that was approved meanwhile returns to the queue, and stays in the set.
    """
    reviewer = require_reviewer(reviewer)
    with suite.writing() as session:
        row = case_row(session, suite, draft.case.id)
        if row.state == State.APPROVED:
            why = f"It was approved while {reviewer} was still working on it."
            lifecycle.resubmit(session, row, reviewer, why, queue_ends(session, suite)[0])
        if row.state in LIVE:
            REVIEW_DRAFTS.save(row, draft, reviewer)
            return
        message = conflict_message(row) + set_aside_edit(row, draft, reviewer)
    raise ConflictError(message)


def _waiting_row(
    session: Session, suite: SuiteStore, case_id: str, revision: int | None
) -> CaseRow:
    """Load a case's row. Raise unless it is waiting for review, at `revision` if that is given."""
    row = case_row(session, suite, case_id)
    if revision is None and row.state not in WAITING:
        raise InputError(f"{case_id} is already {row.state.status}.")
    if row.state not in WAITING or revision not in (None, row.revision):
        raise ConflictError(conflict_message(row))
    return row


def _revert(
    session: Session, suite: SuiteStore, decision: DecisionRow
) -> tuple[CaseRow, Draft | None]:
    """Revert a review decision. Raise if it is too old, was exported or has been superseded."""
    exported = session.scalar(select(func.max(VersionRow.at)).filter_by(suite_key=suite.key))
    if decision.at < now() - UNDO_WITHIN or (exported and decision.at < exported):
        raise InputError(NOTHING_TO_UNDO)
    row = session.get_one(CaseRow, decision.case_key)
    later = select(DecisionRow.key).filter_by(case_key=row.key, undone=False)
    later = later.where(
        DecisionRow.key > decision.key, DecisionRow.action.not_in(["undid", "moved to dev"])
    )
    is_revised = row.revision not in (decision.revision, decision.before["approved_revision"])
    if is_revised or session.scalar(later):
        raise InputError("Someone has worked on that case since, so your decision stands.")
    undo_case_examples(session, suite, row, decision.by, decision.at)
    draft = lifecycle.revert(session, suite, row, decision)
    if row.suggestions and row.state == State.PENDING:  # Make the suggestions valid again.
        row.suggestions = row.suggestions | {"for": content(row).content_hash, "shown": False}
    return row, draft


def earlier_case(suite: SuiteStore, reviewer: str, steps: int) -> EarlierCase | None:
    """Return the case that a reviewer decided on `steps` cases ago, or else their earliest.

    Cases that have since been held out or erased are skipped.
    """
    own = select(DecisionRow.case_key).join(CaseRow).group_by(DecisionRow.case_key)
    own = own.where(
        CaseRow.suite_key == suite.key, ~CaseRow.held_out, CaseRow.state != State.ERASED
    )
    own = own.where(DecisionRow.by == reviewer, ~DecisionRow.undone)
    own = own.where(DecisionRow.action.in_(["approved", "rejected", "skipped"]))
    with suite.reading() as session:
        if not (keys := session.scalars(own.order_by(func.max(DecisionRow.key).desc())).all()):
            return None
        number = min(steps, len(keys))
        entry = StoredCase.of(session.get_one(CaseRow, keys[number - 1]))
        return EarlierCase(entry, number, len(keys))


@dataclass
class BatchResult:
    """The number of each decision in a batch, and the cases whose decision was refused."""

    approved: int = 0
    rejected: int = 0
    skipped: int = 0
    refused: list[SkippedItem] = field(default_factory=list)


def fits_a_row(entry: StoredCase, case: Case, patterns: Mapping[str, str]) -> bool:
    """Whether a case is just a short message and a label, so it can be reviewed in a table row."""
    rest = case.edit(expected_label=None)
    is_short = isinstance(case.input, str) and len(case.input) <= MAX_MESSAGE_LENGTH
    has_more = rest.has_checks or case.history or case.context or case.tool_results or case.scenario
    needs_care = entry.held_out or entry.drafted_by or entry.unaccepted or lineage_of(case)
    if not (entry.state == State.PENDING and case.expected_label and is_short):
        return False
    return not (has_more or needs_care or findings_in(case, entry.scan, patterns).unreviewed)


def take_batch(
    suite: SuiteStore, reviewer: str, patterns: Mapping[str, str], kind: str | None = None
) -> list[CaseDraft]:
    """Lease to a reviewer the next free cases that suit batch review, and return their drafts."""
    reviewer = require_reviewer(reviewer)
    waiting = select(CaseRow.key).filter_by(suite_key=suite.key, state=State.PENDING)
    waiting = waiting.where(CaseRow.label.is_not(None)).order_by(CaseRow.position)
    waiting = waiting.filter_by(kind=kind) if kind else waiting
    with suite.writing() as session:
        keys = REVIEW.open_to(session, suite.key, reviewer, session.scalars(waiting).all())
        rows = (session.get_one(CaseRow, key) for key in keys)
        drafts = ((row, REVIEW_DRAFTS.open(row)) for row in rows)
        fitting = (
            (row, opened.draft)
            for row, opened in drafts
            if not opened.incoming and fits_a_row(StoredCase.of(row), opened.draft.case, patterns)
        )
        taken = sorted(islice(fitting, SIZE), key=lambda each: each[0].position)
        REVIEW.lease_all(session, suite.key, [row for row, _ in taken], reviewer)
        return [draft for _, draft in taken]


def decide_batch(
    suite: SuiteStore, decisions: Sequence[tuple[CaseDraft, str]], reviewer: str
) -> BatchResult:
    """Apply each (draft, decision). A conflicting decision is refused, and the others stand."""
    done = BatchResult()
    for draft, decision in decisions:
        try:
            if decision == APPROVE:
                approve(suite, draft.case, draft.revision, reviewer, draft.note)
                done.approved += 1
            elif decision == SKIP:
                skip(suite, draft.case.id, draft.revision, reviewer)
                done.skipped += 1
            else:
                reject(suite, draft.case.id, draft.revision, reviewer, decision)
                done.rejected += 1
        except InputError as error:
            done.refused.append(SkippedItem(draft.case.id, str(error)))
    return done


def undo_batch(suite: SuiteStore, case_ids: Sequence[str], reviewer: str) -> list[SkippedItem]:
    """Undo a reviewer's decisions on a batch. Return the cases that could not be undone."""
    refused = []
    for case_id in reversed(case_ids):
        try:
            undo(suite, reviewer, case_id)
        except InputError as error:
            refused.append(SkippedItem(case_id, str(error)))
    return refused
