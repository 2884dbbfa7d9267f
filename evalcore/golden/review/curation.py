"""Tending the set outside the queue: writing, editing, refiling, retiring and restoring cases."""

from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden import lifecycle
from evalcore.golden.conflicts import editing
from evalcore.golden.ids import TakenIds, stem_of
from evalcore.golden.lifecycle import new_row
from evalcore.golden.queries import StoredCase
from evalcore.golden.records import (
    case_row,
    case_rows,
    content,
    linking_words,
    queue_ends,
    revise,
    same,
)
from evalcore.golden.split import families
from evalcore.scoring.checks import validate_checks
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import LIVE, CaseRow, State
from evalcore.text import as_text


def write_case(suite: Suite, case: Case, by: str, *, approve: bool) -> StoredCase:
    """Add an expert's case under a new id. They approve it themselves, or leave it for review."""
    if not as_text(case.input).strip() and case.kind != "edge":
        raise InputError("Write the person's message. Only an edge case may have none.")
    validate_checks(case)
    families.cache_vectors(suite, [linking_words(case)])
    with suite.writing() as session:
        name = TakenIds(session, suite).take(stem_of(case.category, case.input))
        case = case.edit(id=name, origin="expert", split=None, family=None)
        why = f"Written by {require_reviewer(by)}."
        row = new_row(suite, case, require_reviewer(by), why, queue_ends(session, suite)[1])
        session.add(row)
        session.flush()
        if approve:
            lifecycle.approve(session, suite, row, require_reviewer(by), "")
            families.assign_sides(session, suite, [row])
        return StoredCase.of(row)


def edit_case(suite: Suite, case: Case, revision: int, by: str, why: str = "") -> None:
    """Save a new revision. Editing an approved case approves the edit; a pending one stays so."""
    validate_checks(case)
    with editing(suite, case, revision, require_reviewer(by), LIVE) as (session, row):
        if same(case, content(row)):
            raise InputError("Nothing was changed.")
        amend(session, suite, row, case, require_reviewer(by), why.strip() or "Edited.")


def amend(session: Session, suite: Suite, row: CaseRow, case: Case, by: str, why: str) -> None:
    """Revise a case, and approve the revision if the case is approved."""
    revise(row, case, by, why)
    if row.state == State.APPROVED:
        lifecycle.approve(session, suite, row, by, why)
        families.assign_sides(session, suite, [row])


def refile(
    suite: Suite,
    ids: Collection[str],
    by: str,
    *,
    category: str | None = None,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
) -> int:
    """Change the category and tags of many cases, and return how many that changed."""
    changed = 0
    with suite.writing() as session:
        rows = case_rows(session, suite, CaseRow.id.in_(ids))
        if unknown := set(ids) - {row.id for row in rows}:
            raise InputError(f"There is no case {min(unknown)!r}.")
        for row in rows:
            case = content(row)
            tags = [tag for tag in dict.fromkeys([*case.tags, *add]) if tag not in remove]
            refiled = case.edit(category=category or case.category, tags=tags)
            if not same(refiled, case):
                amend(session, suite, row, refiled, require_reviewer(by), "Refiled with others.")
                changed += 1
    return changed


def retire(suite: Suite, case_id: str, by: str, reason: str = "") -> None:
    with suite.writing() as session:
        lifecycle.retire(session, case_row(session, suite, case_id), require_reviewer(by), reason)


def restore(suite: Suite, case_id: str, by: str) -> None:
    """Put a retired case back in the set, as it was last approved."""
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        if row.state != State.RETIRED:
            state = "erased" if row.state == State.ERASED else row.state.status
            raise InputError(f"{case_id} is {state}, not retired.")
        lifecycle.approve(session, suite, row, require_reviewer(by), "Restored.")
        families.assign_sides(session, suite, [row])
