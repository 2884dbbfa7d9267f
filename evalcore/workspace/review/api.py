"""The operations of `suite.review`, `suite.drafts` and `suite.failures`."""

from collections.abc import Collection, Mapping, Sequence

from evalcore.core.cases import Case
from evalcore.workspace.cases import drafts as cases_drafts
from evalcore.workspace.cases.drafts import CaseDraft, DraftStore, OpenDraft
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.proposals import log_cases
from evalcore.workspace.review import failure_modes, failure_notes, queue
from evalcore.workspace.review.expectations import (
    CallChoice,
    PhraseField,
    as_expected,
    call_choices,
    counted_tools,
    passage_choices,
    read_argument,
    tool_rules,
    with_fact,
    with_phrase,
    with_tool_rules,
)
from evalcore.workspace.review.failure_modes import FailureMode, ModeConversion, usual_rubric
from evalcore.workspace.review.failure_notes import Item, Verdict
from evalcore.workspace.review.lint import lint_case, lint_label
from evalcore.workspace.review.queue import (
    APPROVE,
    SIZE,
    SKIP,
    BatchResult,
    EarlierCase,
    fits_a_row,
)
from evalcore.workspace.store.tables import State

__all__ = [
    "APPROVE",
    "SIZE",
    "SKIP",
    "CallChoice",
    "FailureMode",
    "Item",
    "PhraseField",
    "Verdict",
    "as_expected",
    "call_choices",
    "counted_tools",
    "fits_a_row",
    "lint_case",
    "lint_label",
    "passage_choices",
    "read_argument",
    "tool_rules",
    "usual_rubric",
    "with_fact",
    "with_phrase",
    "with_tool_rules",
]
"""The types, constants and pure functions that callers of these operations need."""


class ReviewOperations(Operations):
    """Work through the queue of pending cases."""

    @operation("reviewer")
    def approve(self, case: Case, revision: int, note: str = "") -> str:
        """Approve a case as the reviewer left it. `revision` is the one that they were shown."""
        return queue.approve(self._store, case, revision, self._reviewer, note)

    @operation("viewer")
    def earlier_case(self, steps: int) -> EarlierCase | None:
        """Return the case that a reviewer decided on so many steps back, or else their first."""
        return queue.earlier_case(self._store, self._reviewer, steps)

    @operation("reviewer")
    def reject(self, case_id: str, revision: int | None, reason: str) -> State:
        """Reject what is waiting of a case, and return the state that this leaves it in."""
        return queue.reject(self._store, case_id, revision, self._reviewer, reason)

    @operation("reviewer")
    def reopen(self, case_id: str, why: str = "") -> None:
        """Put a case first in the queue. An approved one stays in the set meanwhile."""
        queue.reopen(self._store, case_id, self._reviewer, why)

    @operation("reviewer")
    def save_draft(self, draft: CaseDraft) -> None:
        """Keep unfinished edits, so that they survive a skip, a restart or a colleague's change."""
        queue.save_draft(self._store, draft, self._reviewer)

    @operation("reviewer")
    def skip(self, case_id: str, revision: int) -> None:
        """Send a case to the back of the queue, with its draft."""
        queue.skip(self._store, case_id, revision, self._reviewer)

    @operation("reviewer")
    def take_case(self, case_id: str) -> StoredCase:
        """Hand a reviewer one waiting case, whoever held it."""
        return queue.take_case(self._store, self._reviewer, case_id)

    @operation("reviewer")
    def take_next(self, kind: str | None = None) -> StoredCase | None:
        """Hand a reviewer the case that they hold, or else the first that nobody holds."""
        return queue.take_next(self._store, self._reviewer, kind)

    @operation("reviewer")
    def undo(self, case_id: str | None = None) -> str:
        """Take back the reviewer's last decision, on one case or any, and return its case's id."""
        return queue.undo(self._store, self._reviewer, case_id)

    @operation("reviewer")
    def decide_batch(self, decisions: Sequence[tuple[CaseDraft, str]]) -> BatchResult:
        return queue.decide_batch(self._store, decisions, self._reviewer)

    @operation("reviewer")
    def take_batch(self, patterns: Mapping[str, str], kind: str | None = None) -> list[CaseDraft]:
        """Hand a reviewer the first cases that fit a row and that nobody else holds, as drafts."""
        return queue.take_batch(self._store, self._reviewer, patterns, kind)

    @operation("reviewer")
    def undo_batch(self, case_ids: Sequence[str]) -> list[queue.SkippedItem]:
        """Take back a screen's decisions, in its order. Return those that must stand, with why."""
        return queue.undo_batch(self._store, case_ids, self._reviewer)

    @operation("reviewer")
    def change_turn(self, draft: CaseDraft, turn: int) -> None:
        """Move a reviewer's draft to another turn. What this types over goes into the history."""
        log_cases.recut_draft(self._store, draft, turn, self._reviewer)

    counts = delegate(queue.queue_counts, "viewer")


class DraftOperations(Operations):
    """Keep a person's unfinished edits of cases, and merge them with colleagues' changes."""

    @operation("reviewer")
    def discard(self, drafts: DraftStore, case_id: str) -> None:
        cases_drafts.discard_draft(self._store, drafts, case_id, self._reviewer)

    @operation("viewer")
    def open(self, drafts: DraftStore, case_id: str) -> OpenDraft:
        return cases_drafts.open_draft(self._store, drafts, case_id, self._reviewer)

    @operation("viewer")
    def own_edits(self, drafts: DraftStore, shown: CaseDraft) -> Case:
        """Return a form's case with what the same person has since typed into it in another tab."""
        return cases_drafts.own_edits(self._store, drafts, shown, self._reviewer)

    @operation("reviewer")
    def save(self, drafts: DraftStore, draft: CaseDraft) -> None:
        cases_drafts.save_draft(self._store, drafts, draft, self._reviewer)

    @operation("reviewer")
    def resolve_conflict(
        self, drafts: DraftStore, case_id: str, shown: int, keep_mine: Collection[str]
    ) -> None:
        cases_drafts.resolve_conflicts(
            self._store, drafts, case_id, shown, keep_mine, self._reviewer
        )


class FailureOperations(Operations):
    """Note what went wrong in logs and runs, and group the notes into failure modes."""

    @operation("reviewer")
    def annotate(self, key: int, verdict: Verdict, note: str = "", turn: int | None = None) -> None:
        """Give an item its verdict. A bad one needs a note. `turn` defaults to the likeliest."""
        failure_notes.annotate(self._store, key, verdict, self._reviewer, note, turn)

    @operation("reviewer")
    def annotate_log(
        self, log_key: int, verdict: Verdict, note: str = "", turn: int | None = None
    ) -> None:
        """Give a verdict on a log that a person chose. It is no part of the random sample."""
        failure_notes.annotate_log(self._store, log_key, verdict, self._reviewer, note, turn)

    @operation("reviewer")
    def save_note(self, key: int, note: str) -> None:
        """Keep a note that is not yet sent, so that it survives a reload or a restart."""
        failure_notes.save_note(self._store, key, self._reviewer, note)

    @operation("reviewer")
    def take_next(self, run: int | None = None) -> Item | None:
        """Hand a reviewer the item that they hold, or else the next log, or failure of a `run`."""
        return failure_notes.take_next(self._store, self._reviewer, run)

    @operation("reviewer")
    def undo(self) -> None:
        """Take back the reviewer's last verdict, and hand them its item with their note."""
        failure_notes.undo(self._store, self._reviewer)

    @operation("reviewer")
    def merge_modes(self, into: int, others: Collection[int]) -> None:
        failure_modes.merge_modes(self._store, into, others, self._reviewer)

    @operation("reviewer")
    def rename_mode(self, key: int, name: str) -> None:
        failure_modes.rename_mode(self._store, key, name, self._reviewer)

    @operation("reviewer")
    def split_mode(self, key: int, notes: Collection[int]) -> None:
        """Move some of a mode's notes to a new one."""
        failure_modes.split_mode(self._store, key, notes, self._reviewer)

    @operation("reviewer")
    def convert_mode(
        self,
        key: int,
        name: str,
        rubric: str,
        categories: Sequence[str],
        phrases: Sequence[str] = (),
    ) -> ModeConversion:
        return failure_modes.convert_mode(
            self._store, key, name, rubric, categories, self._reviewer, phrases
        )

    categories_seen = delegate(failure_modes.categories_seen, "viewer")
    counts = delegate(failure_notes.annotation_counts, "viewer")
    group_notes = delegate(failure_modes.group_notes, "reviewer")
    modes = delegate(failure_modes.list_modes, "viewer")
