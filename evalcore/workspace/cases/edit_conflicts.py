"""Saving an edit to a case that someone else may have changed meanwhile."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases import families
from evalcore.workspace.cases.drafts import CaseDraft, DraftStore, merged_draft
from evalcore.workspace.cases.family_links import linking_texts
from evalcore.workspace.cases.records import (
    author_of,
    case_row,
    content,
    require_message,
    same,
    set_aside,
)
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, WAITING, CaseRow, State


class ConflictError(InputError):
    """Someone else changed a case, or decided on it, after it was shown."""


@contextmanager
def editing(
    suite: SuiteStore,
    edit: CaseDraft,
    by: str,
    drafts: DraftStore | None,
    approves_in: Collection[State] = LIVE,
) -> Iterator[tuple[Session, CaseRow, Case]]:
    """Yield an edit merged with its case's latest revision, for the caller to save.

    Raises ConflictError if both changed one field, if the case was withdrawn, or if saving would
    approve content that the editor has not seen, as it does in the states `approves_in`. The edit
    then stays in `drafts`, and in the case's history unless it merged.
    """
    families.cache_vectors(suite, linking_texts(edit.case))
    with suite.writing() as session:
        row = case_row(session, suite, edit.case.id)
        latest = drafts.latest(row) if drafts else row.revision
        merged = merged_draft(row, edit, latest)
        changed = f"{author_of(row, latest)} changed {row.id} while you were working on it."
        if row.state not in LIVE:
            message = what_changed(row) + keep_late_edit(row, edit, by)
        elif merged.conflicts:
            message = f"{changed} Nothing is saved until you choose between the values."
            message += keep_late_edit(row, edit, by)
        elif row.state in approves_in and not same(merged.case, edit.case):
            message = f"{changed} Nothing is approved yet: read their change, and press again."
            edit = replace(edit, case=merged.case, revision=latest, merged_from=edit.revision)
        else:
            require_message(merged.case, content(row, latest))
            if drafts:
                drafts.clear_edits(row, by)
            yield session, row, merged.case
            return
        if drafts:
            drafts.save(row, edit, by)
    raise ConflictError(message)


def settle(
    suite: SuiteStore,
    drafts: DraftStore,
    case_id: str,
    shown: int,
    keep_mine: Collection[str],
    by: str,
) -> None:
    """Merge revision `shown` into a draft, keeping the draft's value of these fields in conflict.

    The draft as it was goes into the case's history.
    """
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        edit = drafts.open(row, by).draft
        case = merged_draft(row, edit, shown).settled(keep_mine)
        keep_late_edit(row, edit, by)
        drafts.save(row, replace(edit, case=case, revision=shown, merged_from=edit.revision), by)


def keep_late_edit(row: CaseRow, edit: CaseDraft, by: str) -> str:
    """Put an edit that can't be applied into its case's history, and return a sentence on that."""
    if row.state == State.ERASED or same(edit.case, content(row, edit.revision)):
        return ""
    why = f"An edit of revision {edit.revision} that came too late. {edit.note}".strip()
    return f" Your edit is kept as revision {set_aside(row, edit.case, edit.revision, by, why)}."


def what_changed(row: CaseRow) -> str:
    if row.state in WAITING:
        return f"{author_of(row, row.revision)} changed {row.id} while you were reading it."
    return f"{row.id} was {row.state.status} while you were reading it, at revision {row.revision}."
