"""One mechanism for every queue that people work through: leases, drafts, undo and assignment.

A queue's own module says which items are waiting, and what a decision is. This one says who gets
which item, and keeps what they have typed.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Generic, TypeVar

from sqlalchemy import Select, select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.workspace.store.tables import (
    AssignmentRow,
    DecisionRow,
    DraftRow,
    ExampleRow,
    LabelRow,
    RulingRow,
    now,
)
from evalcore.workspace.store.tables.suites import QueueItem

Item = TypeVar("Item", bound=QueueItem)
Decision = TypeVar("Decision", DecisionRow, ExampleRow, LabelRow, RulingRow)

LEASE = timedelta(minutes=10)
"""How long an item stays with a reviewer who has walked away."""
NOTHING_TO_UNDO = "There is nothing to undo."


@dataclass(frozen=True)
class Draft:
    """What a reviewer has typed, but not yet decided on."""

    by: str
    note: str
    content: Any = None


@dataclass(frozen=True)
class WorkQueue(Generic[Item]):
    """Hands each reviewer one item at a time. A scope is the suite or audit that an item is in.

    An item that is assigned goes only to its assignees, to each of them. Any other goes to one
    reviewer at a time, whose lease lasts until they decide, move on or walk away.
    """

    name: str
    table: type[Item]
    private_drafts: bool = False
    """Whether each reviewer has a draft of their own. Otherwise one passes on with its item."""

    def open_to(
        self, session: Session, scope: int, reviewer: str, waiting: Sequence[int]
    ) -> list[int]:
        """Return the keys among `waiting` that are open to a reviewer, those they hold first."""
        rows, time = self._rows(session, scope), now()
        assigned = {_key(row) for row in rows if row.assigned}
        leased = {_key(row) for row in rows if row.leased_until and row.leased_until >= time}
        own = [row for row in rows if row.reviewer == reviewer]
        theirs = assigned.difference(_key(row) for row in own if row.assigned)
        theirs |= leased.difference(assigned, map(_key, own))
        held = {_key(row) for row in own if row.leased_until}
        return sorted((key for key in waiting if key not in theirs), key=lambda k: k not in held)

    def take_next(
        self,
        session: Session,
        scope: int,
        reviewer: str,
        waiting: Sequence[int],
        skipped: Sequence[int] = (),
    ) -> Item | None:
        """Lease a reviewer the first item that is open to them. Those they skipped come last."""
        places = {key: place for place, key in enumerate(skipped)}
        keys = self.open_to(session, scope, reviewer, waiting)
        if not keys:
            self.end_reviewer_leases(session, scope, reviewer)
            return None
        item = session.get_one(self.table, min(keys, key=lambda key: places.get(key, -1)))
        self.lease(session, item, reviewer)
        return item

    def lease(self, session: Session, item: Item, reviewer: str) -> None:
        """Make this the one item that a reviewer holds."""
        self.lease_all(session, item.queue_scope, [item], reviewer)

    def lease_all(self, session: Session, scope: int, items: Sequence[Item], reviewer: str) -> None:
        """Make these the items that a reviewer holds, in place of whoever walked away from them."""
        self.end_reviewer_leases(session, scope, reviewer, keep=items)
        for item in items:
            for row in self._rows_of(item):
                if row.reviewer != reviewer and not row.assigned:
                    item.assignments.remove(row)
            self._row_for(item, reviewer).leased_until = now() + LEASE

    def end_reviewer_leases(
        self, session: Session, scope: int, reviewer: str, keep: Sequence[Item] = ()
    ) -> None:
        """End one reviewer's leases, on every item of a scope but those to `keep`."""
        for row in self._rows(session, scope):
            if row.reviewer == reviewer and row.leased_until:
                item = session.get_one(self.table, _key(row))
                if item not in keep:
                    _end_lease(item, row)

    def end_item_leases(self, item: Item) -> None:
        """End every reviewer's lease on one item."""
        for row in self._rows_of(item):
            _end_lease(item, row)

    def assign(self, item: Item, reviewers: Collection[str]) -> None:
        """Give an item to these reviewers, in place of any who had it. Drafts are kept."""
        for row in self._rows_of(item):
            if row.reviewer not in reviewers:
                item.assignments.remove(row)
        for reviewer in reviewers:
            self._row_for(item, reviewer).assigned = True

    def assignees(self, item: Item) -> set[str]:
        return {row.reviewer for row in self._rows_of(item) if row.assigned}

    def is_taken(self, item: Item) -> bool:
        """Whether anyone has been given an item, or has begun work on it."""
        return any(row.queue == self.name for row in item.drafts) or bool(self._rows_of(item))

    def draft(self, item: Item, reviewer: str = "") -> Draft | None:
        row = self._draft_row(item, reviewer)
        return Draft(row.by, row.note, row.content) if row else None

    def note(self, item: Item, reviewer: str = "") -> str:
        draft = self.draft(item, reviewer)
        return draft.note if draft else ""

    def save_draft(self, item: Item, draft: Draft) -> None:
        row = self._draft_row(item, draft.by)
        if row is None:
            item.drafts.append(row := DraftRow(queue=self.name))
        row.by, row.note, row.content = draft.by, draft.note, draft.content

    def drop_draft(self, item: Item, reviewer: str = "") -> None:
        if row := self._draft_row(item, reviewer):
            item.drafts.remove(row)

    def drop_draft_and_leases(self, item: Item, reviewer: str = "") -> None:
        """Drop the draft and the leases of an item that has been decided."""
        self.drop_draft(item, reviewer)
        self.end_item_leases(item)

    def undo(
        self,
        session: Session,
        reviewer: str,
        decisions: Select[Decision],
        revert: Callable[[Decision], tuple[Item, Draft | None]],
    ) -> Item:
        """Take back a reviewer's last decision, and hand them its item with what they had typed.

        `revert` undoes the decision's effects, or raises if it must stand.
        """
        columns = decisions.selected_columns
        own = decisions.where(columns.by == reviewer, ~columns.undone)
        last = session.scalar(own.order_by(columns["key"].desc()).limit(1))
        if last is None:
            raise InputError(NOTHING_TO_UNDO)
        item, draft = revert(last)
        last.undone = True
        self.drop_draft_and_leases(item, reviewer)
        if draft:
            self.save_draft(item, draft)
        self.lease(session, item, reviewer)
        return item

    def _rows(self, session: Session, scope: int) -> Sequence[AssignmentRow]:
        return session.scalars(select(AssignmentRow).filter_by(queue=self.name, scope=scope)).all()

    def _rows_of(self, item: Item) -> list[AssignmentRow]:
        return [row for row in item.assignments if row.queue == self.name]

    def _row_for(self, item: Item, reviewer: str) -> AssignmentRow:
        row = next((row for row in self._rows_of(item) if row.reviewer == reviewer), None)
        if row is None:
            row = AssignmentRow(queue=self.name, scope=item.queue_scope, reviewer=reviewer)
            row.assigned = False
            item.assignments.append(row)
        return row

    def _draft_row(self, item: Item, reviewer: str) -> DraftRow | None:
        rows = (row for row in item.drafts if row.queue == self.name)
        return next((row for row in rows if not self.private_drafts or row.by == reviewer), None)


def _key(row: AssignmentRow) -> int:
    return row.case_key or row.item_key or row.question_key or row.annotation_key or 0


def _end_lease(item: QueueItem, row: AssignmentRow) -> None:
    if row.assigned:
        row.leased_until = None
    else:
        item.assignments.remove(row)
