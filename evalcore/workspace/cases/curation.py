"""Changing cases outside the review queue: writing, editing, retiring and restoring."""

from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.evals.scorers.registry import validate_checks
from evalcore.workspace.cases import families, lifecycle
from evalcore.workspace.cases.differences import Merge
from evalcore.workspace.cases.drafts import EDITOR_DRAFTS, CaseDraft, DraftStore, editing
from evalcore.workspace.cases.ids import TakenIds, stem_of
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import (
    case_row,
    case_rows,
    content,
    linking_words,
    merge_into,
    queue_ends,
    require_message,
    revise,
    revision_row,
    same,
    source_of,
)
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, State
from evalcore.workspace.topics.categories.examples import add_case_example


def write_case(
    suite: SuiteStore,
    case: Case,
    by: str,
    *,
    approve: bool,
    keep_in_dev: bool = False,
    keep_id: bool = False,
) -> StoredCase:
    """Add an expert's case, approved or pending. Its id is generated unless `keep_id` is set.

    Without `keep_in_dev`, approval may assign the case to the held-out split.
    """
    require_message(case)
    validate_checks(case)
    families.cache_vectors(suite, [linking_words(case)])
    with suite.writing() as session:
        taken = TakenIds(session, suite)
        if keep_id and case.id in taken:
            raise InputError(f"The id {case.id!r} is taken. Edit that case, or choose another id.")
        name = case.id if keep_id else taken.take(stem_of(case.category))
        case = case.edit(
            id=name, origin="expert", split="dev" if keep_in_dev else None, family=None
        )
        by = require_reviewer(by)
        row = lifecycle.new_row(suite, case, by, f"Written by {by}.", queue_ends(session, suite)[1])
        session.add(row)
        session.flush()
        if approve:
            lifecycle.approve(session, suite, row, by, "")
            families.assign_splits(session, suite, [row])
        return StoredCase.of(row)


def edit_case(suite: SuiteStore, case: Case, revision: int, by: str, why: str = "") -> StoredCase:
    """Save an edit of `revision`, merged with any later change, and delete the editor's draft.

    An approved case stays approved, and a pending case stays pending.
    """
    return _save(suite, CaseDraft(case, revision, why), require_reviewer(by), EDITOR_DRAFTS)


def preview_revision(suite: SuiteStore, case_id: str, number: int, shown: int) -> Merge:
    """Preview the merge of revision `number` into a case that is at revision `shown`.

    A set-aside edit contributes only its own changes. Any other revision replaces the whole case.
    """
    with suite.reading() as session:
        row = case_row(session, suite, case_id)
        source = source_of(revision_row(row, number))
        base = content(row, source.base if source.set_aside else shown)
        return merge_into(row, content(row, number), base, shown)


def use_revision(
    suite: SuiteStore,
    case_id: str,
    number: int,
    shown: int,
    by: str,
    fields: Collection[str] | None = None,
) -> StoredCase:
    """Save the previewed merge. Revision `number` wins conflicts in `fields`, by default in all."""
    case = preview_revision(suite, case_id, number, shown).resolved(fields)
    edit, by = CaseDraft(case, shown, f"Taken from revision {number}."), require_reviewer(by)
    saved = _save(suite, edit, by, None)
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        if same(EDITOR_DRAFTS.open(row, by).draft.case, content(row, number)):
            EDITOR_DRAFTS.queue.drop_draft(row, by)
    return saved


def _save(suite: SuiteStore, edit: CaseDraft, by: str, drafts: DraftStore | None) -> StoredCase:
    validate_checks(edit.case)
    with editing(suite, edit, by, drafts, [State.APPROVED]) as (session, row, case):
        if same(case, content(row)):
            raise InputError("Nothing was changed.")
        validate_checks(case)
        old_category = row.category
        amend(session, suite, row, case, by, edit.note.strip() or "Edited.")
        add_case_example(session, suite, row, old_category, by)
        if drafts:
            drafts.queue.drop_draft(row, by)
        return StoredCase.of(row)


def amend(session: Session, suite: SuiteStore, row: CaseRow, case: Case, by: str, why: str) -> None:
    """Revise a case, and approve the revision if the case is approved."""
    revise(row, case, by, why)
    if row.state == State.APPROVED:
        lifecycle.approve(session, suite, row, by, why)
        families.assign_splits(session, suite, [row])


def reclassify_cases(
    suite: SuiteStore,
    ids: Collection[str],
    by: str,
    *,
    category: str | None = None,
    add: Sequence[str] = (),
    remove: Sequence[str] = (),
) -> int:
    """Change the category and tags of several cases, and return how many changed."""
    changed = 0
    with suite.writing() as session:
        rows = case_rows(session, suite, CaseRow.id.in_(ids))
        if unknown := set(ids) - {row.id for row in rows}:
            raise InputError(f"There is no case {min(unknown)!r}.")
        for row in rows:
            case = content(row)
            tags = [tag for tag in dict.fromkeys([*case.tags, *add]) if tag not in remove]
            edited = case.edit(category=category or case.category, tags=tags)
            if not same(edited, case):
                amend(session, suite, row, edited, require_reviewer(by), "Refiled with others.")
                add_case_example(session, suite, row, case.category, by)
                changed += 1
    return changed


def retire(suite: SuiteStore, case_id: str, by: str, reason: str = "") -> None:
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        lifecycle.retire(session, suite, row, require_reviewer(by), reason)


def restore(suite: SuiteStore, case_id: str, by: str) -> None:
    """Put a retired case back in the set, as it was last approved."""
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        if row.state != State.RETIRED:
            state = "erased" if row.state == State.ERASED else row.state.status
            raise InputError(f"{case_id} is {state}, not retired.")
        lifecycle.approve(session, suite, row, require_reviewer(by), "Restored.")
        families.assign_splits(session, suite, [row])
