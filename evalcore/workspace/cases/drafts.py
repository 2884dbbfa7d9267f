"""Unfinished edits of a case, and their conflicts with other people's changes."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.workspace.cases import families
from evalcore.workspace.cases.differences import Change, Merge, changes
from evalcore.workspace.cases.family_links import linking_texts
from evalcore.workspace.cases.records import (
    REVIEW,
    author_of,
    case_row,
    content,
    merge_into,
    require_message,
    same,
    set_aside,
)
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import LIVE, WAITING, CaseRow, State
from evalcore.workspace.store.work_queue import Draft, WorkQueue


@dataclass(frozen=True)
class CaseDraft:
    """A form's content: a case as edited from `revision`, with a note.

    `faults` lists the audit questions that were answered no. `merged_from` is the revision that the
    edit started from, before a colleague's change was merged in.
    """

    case: Case
    revision: int
    note: str = ""
    faults: tuple[str, ...] = ()
    merged_from: int | None = None


@dataclass(frozen=True)
class OpenDraft:
    """A draft compared with its case's `latest` revision, which `author` wrote.

    `incoming` lists the changes that were made to the case after the draft was started.
    """

    draft: CaseDraft
    is_edited: bool
    latest: int
    author: str
    incoming: list[Change]
    merge: Merge
    typed_by: str | None


@dataclass(frozen=True)
class DraftStore:
    """The drafts of one kind of form, which edits either the current or the approved revision."""

    queue: WorkQueue[CaseRow]
    of_approved: bool = False

    def latest(self, row: CaseRow) -> int:
        return row.approved_revision if self.of_approved and row.approved_revision else row.revision

    def open(self, row: CaseRow, by: str = "") -> OpenDraft:
        """Return the stored draft or, where there is none, an unedited one."""
        stored = self.queue.draft(row, by)
        draft, latest = self._read(row, stored), self.latest(row)
        return OpenDraft(
            draft,
            _is_edited(row, draft),
            latest,
            author_of(row, latest),
            changes(content(row, draft.merged_from or draft.revision), content(row, latest)),
            merged_draft(row, draft, latest),
            stored.by if stored else None,
        )

    def save(self, row: CaseRow, draft: CaseDraft, by: str) -> None:
        """Store a draft. If it replaces another person's draft, keep that one in the history."""
        if row.state == State.ERASED:
            return
        if (stored := self.queue.draft(row, by)) and stored.by != by:
            self.keep_in_history(row, "Unfinished when someone else took the case over.")
        is_blank = not (_is_edited(row, draft) or draft.faults or draft.merged_from)
        typed = draft.case.to_json() | {"revision": draft.revision, "faults": list(draft.faults)}
        typed["merged_from"] = draft.merged_from
        follows_case = is_blank and draft.revision == self.latest(row)
        self.queue.save_draft(row, Draft(by, draft.note, None if follows_case else typed))

    def clear_edits(self, row: CaseRow, by: str) -> None:
        """Reset a draft but keep its note, after its edits are saved or discarded."""
        if stored := self.queue.draft(row, by):
            self.save(row, self._unedited(row, stored.note), by)

    def keep_in_history(self, row: CaseRow, why: str) -> None:
        """Store a shared draft's edits as a revision that is not current."""
        stored = self.queue.draft(row)
        draft = self._read(row, stored)
        if stored and _is_edited(row, draft):
            set_aside(row, draft.case, draft.revision, stored.by, why)

    def _read(self, row: CaseRow, stored: Draft | None) -> CaseDraft:
        if not (stored and stored.content):
            return self._unedited(row, stored.note if stored else "")
        fields = dict(stored.content)
        # Merging from too early a revision can raise a needless conflict, but reverts nobody.
        revision, faults = fields.pop("revision", 1), tuple(fields.pop("faults", ()))
        merged_from = fields.pop("merged_from", None)
        case = Case.model_validate(fields | {"split": row.split, "family": row.family})
        return CaseDraft(case, revision, stored.note, faults, merged_from)

    def _unedited(self, row: CaseRow, note: str) -> CaseDraft:
        return CaseDraft(content(row, self.latest(row)), self.latest(row), note)


REVIEW_DRAFTS = DraftStore(REVIEW)
EDITOR_DRAFTS = DraftStore(WorkQueue("editor", CaseRow, private_drafts=True))


def open_draft(suite: SuiteStore, drafts: DraftStore, case_id: str, by: str) -> OpenDraft:
    with suite.reading() as session:
        return drafts.open(case_row(session, suite, case_id), by)


def own_edits(suite: SuiteStore, drafts: DraftStore, shown: CaseDraft, by: str) -> Case:
    """Return a form's case, with any edits that the same person has since made in another tab."""
    with suite.reading() as session:
        row = case_row(session, suite, shown.case.id)
        if not (stored := drafts.queue.draft(row, by)) or stored.by != by:
            return shown.case
        draft = drafts.open(row, by).draft
    return draft.case if draft.revision == shown.revision else shown.case


def save_draft(suite: SuiteStore, drafts: DraftStore, draft: CaseDraft, by: str) -> None:
    with suite.writing() as session:
        drafts.save(case_row(session, suite, draft.case.id), draft, require_reviewer(by))


def discard_draft(suite: SuiteStore, drafts: DraftStore, case_id: str, by: str) -> None:
    with suite.writing() as session:
        drafts.queue.drop_draft(case_row(session, suite, case_id), by)


def merged_draft(row: CaseRow, draft: CaseDraft, revision: int) -> Merge:
    return merge_into(row, draft.case, content(row, draft.revision), revision)


def _is_edited(row: CaseRow, draft: CaseDraft) -> bool:
    return not same(draft.case, content(row, draft.revision))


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

    Raises ConflictError if both changed the same field, if the case was withdrawn, or if the case's
    state is in `approves_in` and saving would approve content that the editor has not seen. The
    edit then stays in `drafts`. An edit that could not be merged is also kept in the history.
    """
    families.cache_vectors(suite, linking_texts(edit.case))
    with suite.writing() as session:
        row = case_row(session, suite, edit.case.id)
        latest = drafts.latest(row) if drafts else row.revision
        merged = merged_draft(row, edit, latest)
        changed = f"{author_of(row, latest)} changed {row.id} while you were working on it."
        if row.state not in LIVE:
            message = conflict_message(row) + set_aside_edit(row, edit, by)
        elif merged.conflicts:
            message = f"{changed} Nothing is saved until you choose between the values."
            message += set_aside_edit(row, edit, by)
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


def resolve_conflicts(
    suite: SuiteStore,
    drafts: DraftStore,
    case_id: str,
    shown: int,
    keep_mine: Collection[str],
    by: str,
) -> None:
    """Merge revision `shown` into a draft, whose values win conflicts in the fields `keep_mine`.

    The unmerged draft is kept in the case's history.
    """
    with suite.writing() as session:
        row = case_row(session, suite, case_id)
        edit = drafts.open(row, by).draft
        case = merged_draft(row, edit, shown).resolved(keep_mine)
        set_aside_edit(row, edit, by)
        drafts.save(row, replace(edit, case=case, revision=shown, merged_from=edit.revision), by)


def set_aside_edit(row: CaseRow, edit: CaseDraft, by: str) -> str:
    """Keep an edit that can't be applied in the case's history, and return a message saying so."""
    if row.state == State.ERASED or same(edit.case, content(row, edit.revision)):
        return ""
    why = f"An edit of revision {edit.revision} that came too late. {edit.note}".strip()
    return f" Your edit is kept as revision {set_aside(row, edit.case, edit.revision, by, why)}."


def conflict_message(row: CaseRow) -> str:
    if row.state in WAITING:
        return f"{author_of(row, row.revision)} changed {row.id} while you were reading it."
    return f"{row.id} was {row.state.status} while you were reading it, at revision {row.revision}."
