"""Who holds each item of a work queue, and what they have typed so far."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, declared_attr, mapped_column, relationship

from evalcore.store import scrubbers
from evalcore.store.personal_data import erased_to
from evalcore.store.tables.base import (
    AnnotationKey,
    Base,
    CaseKey,
    ItemKey,
    Json,
    Key,
    Note,
    Plain,
    QuestionKey,
)


class AssignmentRow(Base):
    """An item in a reviewer's hands: leased until a time, assigned for good, or both."""

    __tablename__ = "assignments"
    __table_args__ = (Index(None, "queue", "scope"),)

    key: Mapped[Key]
    queue: Mapped[Plain]
    scope: Mapped[int]
    """The key of the suite or the audit whose queue it is."""
    case_key: Mapped[CaseKey | None]
    item_key: Mapped[ItemKey | None]
    question_key: Mapped[QuestionKey | None]
    annotation_key: Mapped[AnnotationKey | None]
    reviewer: Mapped[Plain]
    assigned: Mapped[bool]
    leased_until: Mapped[datetime | None]


class DraftRow(Base):
    """Work on an item that is saved, but not yet part of a decision."""

    __tablename__ = "drafts"

    key: Mapped[Key]
    queue: Mapped[Plain]
    case_key: Mapped[CaseKey | None]
    item_key: Mapped[ItemKey | None]
    question_key: Mapped[QuestionKey | None]
    annotation_key: Mapped[AnnotationKey | None]
    by: Mapped[Plain]
    note: Mapped[Note]
    content: Mapped[Json] = mapped_column(info=erased_to(None, quoted=scrubbers.filing))
    """A case as far as it has been edited."""


class QueueItem:
    """A row that work queues hand out. Its table needs a key column in the two tables above."""

    key: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)

    @declared_attr
    @classmethod
    def assignments(cls) -> Mapped[list[AssignmentRow]]:
        return relationship(AssignmentRow, cascade="all, delete-orphan")

    @declared_attr
    @classmethod
    def drafts(cls) -> Mapped[list[DraftRow]]:
        return relationship(DraftRow, cascade="all, delete-orphan")

    @property
    def queue_scope(self) -> int:
        """The key of the suite or the audit that it belongs to."""
        raise NotImplementedError
