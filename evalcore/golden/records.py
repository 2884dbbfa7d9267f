"""Cases in the store: loading one, revising it, and noting what was decided."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.messages import user_texts
from evalcore.store.suites import Suite
from evalcore.store.tables import CaseRow, DecisionRow, RevisionRow, now
from evalcore.store.work_queue import WorkQueue
from evalcore.text import as_text, digest

Action = Literal[
    "approved", "rejected", "skipped", "reopened", "undid", "moved to dev", "retired", "verified"
]

REVIEW = WorkQueue("review", CaseRow)

AUTOMATIC = "evalcore"
"""The author of what no person did."""
SYNTHETIC = ("synthetic", "paraphrase", "mutation", "generated")
"""The origins of cases that a machine wrote."""
VARIATION = "variation"
"""The key in a variation's metadata that holds its parent, generator and prompt."""


def case_rows(session: Session, suite: Suite, *conditions: Any) -> Sequence[CaseRow]:
    """Load cases with their revisions, in the order of the review queue."""
    rows = select(CaseRow).where(CaseRow.suite_key == suite.key, *conditions)
    related = map(selectinload, (CaseRow.revisions, CaseRow.drafts, CaseRow.assignments))
    return session.scalars(rows.order_by(CaseRow.position, CaseRow.key).options(*related)).all()


def case_row(session: Session, suite: Suite, case_id: str) -> CaseRow:
    row = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=case_id))
    if row is None:
        raise InputError(f"There is no case {case_id!r}.")
    return row


def content(row: CaseRow, revision: int | None = None) -> Case:
    """Return a revision, by default the current one, with the case's side and family."""
    number = revision or row.revision
    stored = next(each.content for each in row.revisions if each.number == number)
    return Case.model_validate(stored | {"split": row.split, "family": row.family})


def stored_form(case: Case) -> dict[str, Any]:
    """Return a case as a revision holds it: without its side and family, which can change."""
    return {
        name: value for name, value in case.to_json().items() if name not in ("split", "family")
    }


def same(a: Case, b: Case) -> bool:
    """Whether two cases have the same content. Hashes decide, since to Python True equals 1."""
    return digest(stored_form(a)) == digest(stored_form(b))


def lineage_of(case: Case) -> dict[str, str]:
    lineage = case.metadata.get(VARIATION)
    return {k: as_text(v) for k, v in lineage.items()} if isinstance(lineage, dict) else {}


def linking_words(case: Case) -> str:
    return " ".join([*user_texts(case.messages), as_text(case.input)]).strip()


def queue_ends(session: Session, suite: Suite) -> tuple[int, int]:
    """Return the positions just before and just after everything in the queue."""
    ends = select(func.min(CaseRow.position), func.max(CaseRow.position))
    first, last = session.execute(ends.filter_by(suite_key=suite.key)).one()
    return (first or 0) - 1, (last or 0) + 1


def revise(row: CaseRow, case: Case, by: str, why: str) -> None:
    """Make this the current content, as a new revision unless it is that already."""
    if case.id != row.id:
        raise InputError("A case's id can't change.")
    if not (row.revisions and same(case, content(row))):
        _keep_draft_as_revision(row, case)
        set_current_revision(row, add_revision(row, case, by, why))


def _keep_draft_as_revision(row: CaseRow, successor: Case) -> None:
    """Store unfinished edits as a revision that is not current, or they would hide the new one."""
    draft = REVIEW.draft(row)
    if draft and draft.content:
        edited = Case.model_validate(draft.content)
        if not same(edited, successor):
            add_revision(row, edited, draft.by, "Unfinished when the case was changed.")
        REVIEW.save_draft(row, replace(draft, content=None))


def add_revision(row: CaseRow, case: Case, by: str, why: str) -> int:
    number = row.revisions[-1].number + 1 if row.revisions else 1
    row.revisions.append(RevisionRow(number=number, content=stored_form(case), by=by, why=why))
    return number


def set_current_revision(row: CaseRow, revision: int) -> None:
    """Make an existing revision the current one."""
    case = content(row, revision)
    row.revision, row.words = revision, linking_words(case)
    row.category, row.kind, row.review_by = case.category, case.kind, case.review_by
    findable = case.id, row.words, as_text(case.expected_output), *(f"#{tag}" for tag in case.tags)
    row.search_text = " ".join(findable).casefold()
    lineage = lineage_of(case)
    row.parent_id = lineage.get("parent")
    row.generator = lineage.get("generator") or (case.origin if case.origin in SYNTHETIC else None)


def record(
    session: Session,
    row: CaseRow,
    action: Action,
    by: str,
    reason: str = "",
    *,
    before: dict[str, Any] | None = None,
    at: datetime | None = None,
) -> None:
    """Put a decision on the record. With `before`, it can be undone."""
    decision = DecisionRow(case_key=row.key, revision=row.revision, action=action, by=by)
    decision.reason, decision.before, decision.at = reason, before, at or now()
    session.add(decision)
    REVIEW.end_item_leases(row)
