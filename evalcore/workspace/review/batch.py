"""Batch review of short labelled cases, many to a screen. Each case gets its own decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy import select

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, CaseDraft
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import REVIEW, lineage_of
from evalcore.workspace.privacy.detection import findings_in
from evalcore.workspace.review import queue
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, State

SIZE = 20
MAX_MESSAGE_LENGTH = 240
APPROVE, SKIP = "Approve", "Skip"
"""Any other decision is the reason for a rejection."""


@dataclass
class Decided:
    """The number of each decision in a batch, and the cases whose decision was refused."""

    approved: int = 0
    rejected: int = 0
    skipped: int = 0
    refused: list[queue.Skipped] = field(default_factory=list)


def fits_a_row(entry: StoredCase, case: Case, patterns: Mapping[str, str]) -> bool:
    """Whether a case is just a short message and a label, so it can be reviewed in a table row."""
    rest = case.edit(expected_label=None)
    is_short = isinstance(case.input, str) and len(case.input) <= MAX_MESSAGE_LENGTH
    has_more = rest.has_checks or case.history or case.context or case.tool_results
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
) -> Decided:
    """Apply each (draft, decision). A conflicting decision is refused, and the others stand."""
    done = Decided()
    for draft, decision in decisions:
        try:
            if decision == APPROVE:
                queue.approve(suite, draft.case, draft.revision, reviewer, draft.note)
                done.approved += 1
            elif decision == SKIP:
                queue.skip(suite, draft.case.id, draft.revision, reviewer)
                done.skipped += 1
            else:
                queue.reject(suite, draft.case.id, draft.revision, reviewer, decision)
                done.rejected += 1
        except InputError as error:
            done.refused.append(queue.Skipped(draft.case.id, str(error)))
    return done


def undo_batch(suite: SuiteStore, case_ids: Sequence[str], reviewer: str) -> list[queue.Skipped]:
    """Undo a reviewer's decisions on a batch. Return the cases that could not be undone."""
    refused = []
    for case_id in reversed(case_ids):
        try:
            queue.undo(suite, reviewer, case_id)
        except InputError as error:
            refused.append(queue.Skipped(case_id, str(error)))
    return refused
