"""Unfinished edits of a case, kept in the store with the revision that they were made from."""

from dataclasses import dataclass

from evalcore.core.cases import Case
from evalcore.workspace.cases.differences import Change, Merge, changes
from evalcore.workspace.cases.records import (
    REVIEW,
    author_of,
    case_row,
    content,
    merge_into,
    same,
    set_aside,
)
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, State
from evalcore.workspace.store.work_queue import Draft, WorkQueue


@dataclass(frozen=True)
class CaseDraft:
    """What a form holds: a case as edited from `revision`, with a note.

    `faults` names the questions that an auditor answered no. `merged_from` is the revision that
    the edit was made from, before a colleague's change was merged into it.
    """

    case: Case
    revision: int
    note: str = ""
    faults: tuple[str, ...] = ()
    merged_from: int | None = None


@dataclass(frozen=True)
class OpenDraft:
    """A draft, set against its case's `latest` revision, which `author` wrote.

    `incoming` is what changed in the case after the draft was begun.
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
    """The drafts of one kind of form, which edits the current revision or the approved one."""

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
        """Store a draft. One that it replaces, by someone else, goes into the case's history."""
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
        """Empty a draft of all but its note, once its edits are saved or given up."""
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
    """Return a form's case with what the same person has since typed into it in another tab."""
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
