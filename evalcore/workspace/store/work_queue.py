"""Leases, assignment, drafts and undo, shared by every queue that people work through.

A queue's own module defines which items are waiting and what a decision does. This module decides
which reviewer gets which item, and saves what they have typed.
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
"""How long an item stays reserved for an inactive reviewer."""
NOTHING_TO_UNDO = "There is nothing to undo."


@dataclass(frozen=True)
class Draft:
    """What a reviewer has typed, but not yet decided on."""

    by: str
    note: str
    content: Any = None


@dataclass(frozen=True)
class WorkQueue(Generic[Item]):
    """Gives each reviewer one item at a time. A `scope` is the key of a suite or an audit.

    An assigned item goes to each of its assignees and to nobody else. Any other item is leased to
    one reviewer at a time, until they decide, take another item or let the lease expire.
    """

    name: str
    table: type[Item]
    private_drafts: bool = False
    """Whether each reviewer has a separate draft. Otherwise an item has one shared draft."""

    def open_to(
        self, session: Session, scope: int, reviewer: str, waiting: Sequence[int]
    ) -> list[int]:
        """Return the keys in `waiting` that a reviewer may take, with their leased items first."""
        rows, time = self._scope_assignments(session, scope), now()
        assigned = {_item_key(row) for row in rows if row.assigned}
        leased = {_item_key(row) for row in rows if row.leased_until and row.leased_until >= time}
        own = [row for row in rows if row.reviewer == reviewer]
        unavailable = assigned.difference(_item_key(row) for row in own if row.assigned)
        unavailable |= leased.difference(assigned, map(_item_key, own))
        held = {_item_key(row) for row in own if row.leased_until}
        return sorted(
            (key for key in waiting if key not in unavailable), key=lambda k: k not in held
        )

    def take_next(
        self,
        session: Session,
        scope: int,
        reviewer: str,
        waiting: Sequence[int],
        skipped: Sequence[int] = (),
    ) -> Item | None:
        """Lease and return the first item that a reviewer may take. `skipped` items come last."""
        skip_order = {key: index for index, key in enumerate(skipped)}
        keys = self.open_to(session, scope, reviewer, waiting)
        if not keys:
            self.end_reviewer_leases(session, scope, reviewer)
            return None
        item = session.get_one(self.table, min(keys, key=lambda key: skip_order.get(key, -1)))
        self.lease(session, item, reviewer)
        return item

    def leased(self, session: Session, scope: int, reviewer: str | None = None) -> list[Item]:
        """Return the items that are leased now, to one reviewer or to anyone."""
        return [
            session.get_one(self.table, _item_key(row))
            for row in self._scope_assignments(session, scope)
            if row.leased_until and row.leased_until >= now() and reviewer in (None, row.reviewer)
        ]

    def lease(self, session: Session, item: Item, reviewer: str) -> None:
        """Lease an item to a reviewer, and end that reviewer's other leases."""
        self.lease_all(session, item.queue_scope, [item], reviewer)

    def lease_all(self, session: Session, scope: int, items: Sequence[Item], reviewer: str) -> None:
        """Lease exactly these items to a reviewer, taking over other reviewers' leases."""
        self.end_reviewer_leases(session, scope, reviewer, keep=items)
        for item in items:
            for row in self._item_assignments(item):
                if row.reviewer != reviewer and not row.assigned:
                    item.assignments.remove(row)
            self._assignment(item, reviewer).leased_until = now() + LEASE

    def end_reviewer_leases(
        self, session: Session, scope: int, reviewer: str, keep: Sequence[Item] = ()
    ) -> None:
        """End a reviewer's leases in a scope, except on the items in `keep`."""
        for row in self._scope_assignments(session, scope):
            if row.reviewer == reviewer and row.leased_until:
                item = session.get_one(self.table, _item_key(row))
                if item not in keep:
                    _end_lease(item, row)

    def end_item_leases(self, item: Item) -> None:
        """End every reviewer's lease on one item."""
        for row in self._item_assignments(item):
            _end_lease(item, row)

    def assign(self, item: Item, reviewers: Collection[str]) -> None:
        """Replace an item's assignees with these reviewers. Drafts are kept."""
        for row in self._item_assignments(item):
            if row.reviewer not in reviewers:
                item.assignments.remove(row)
        for reviewer in reviewers:
            self._assignment(item, reviewer).assigned = True

    def assignees(self, item: Item) -> set[str]:
        return {row.reviewer for row in self._item_assignments(item) if row.assigned}

    def is_taken(self, item: Item) -> bool:
        """Whether an item is assigned or leased to anyone, or has a draft."""
        return any(row.queue == self.name for row in item.drafts) or bool(
            self._item_assignments(item)
        )

    def draft(self, item: Item, reviewer: str = "") -> Draft | None:
        """Return an item's saved draft. `reviewer` matters only where drafts are private."""
        row = self._draft_row(item, reviewer)
        return Draft(row.by, row.note, row.content) if row else None

    def note(self, item: Item, reviewer: str = "") -> str:
        """Return the note of an item's saved draft, or an empty string."""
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
        """Undo a reviewer's last decision, restore its draft, and lease its item to them again.

        `revert` undoes the decision's effects and returns the item and draft, or raises to refuse.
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

    def _scope_assignments(self, session: Session, scope: int) -> Sequence[AssignmentRow]:
        return session.scalars(select(AssignmentRow).filter_by(queue=self.name, scope=scope)).all()

    def _item_assignments(self, item: Item) -> list[AssignmentRow]:
        return [row for row in item.assignments if row.queue == self.name]

    def _assignment(self, item: Item, reviewer: str) -> AssignmentRow:
        """Return a reviewer's assignment row for an item, creating it if there is none."""
        row = next((row for row in self._item_assignments(item) if row.reviewer == reviewer), None)
        if row is None:
            row = AssignmentRow(queue=self.name, scope=item.queue_scope, reviewer=reviewer)
            row.assigned = False
            item.assignments.append(row)
        return row

    def _draft_row(self, item: Item, reviewer: str) -> DraftRow | None:
        rows = (row for row in item.drafts if row.queue == self.name)
        return next((row for row in rows if not self.private_drafts or row.by == reviewer), None)


def _item_key(row: AssignmentRow) -> int:
    return row.case_key or row.item_key or row.question_key or row.annotation_key or 0


def _end_lease(item: QueueItem, row: AssignmentRow) -> None:
    if row.assigned:
        row.leased_until = None
    else:
        item.assignments.remove(row)
