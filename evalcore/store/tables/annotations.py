"""People's notes on logs and failed results, and the failure modes that they are grouped in."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store.personal_data import derives_from
from evalcore.store.tables.base import Base, Key, Note, Plain, SuiteKey, Wording
from evalcore.store.tables.queues import QueueItem


class FailureModeRow(Base):
    """A way in which answers go wrong. Until a person names it, one of its notes does."""

    __tablename__ = "failure_modes"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    name: Mapped[Wording | None]
    criterion: Mapped[Wording | None]
    """The name of the shared criterion that was made from it."""


class AnnotationRow(QueueItem, Base):
    """A log or a failed result that is read for what went wrong. With no verdict, it waits."""

    __tablename__ = "annotations"

    suite_key: Mapped[SuiteKey]
    log_key: Mapped[int | None] = mapped_column(
        ForeignKey("logs.key", ondelete="CASCADE"), index=True, info=derives_from("logs.key")
    )
    result_key: Mapped[int | None] = mapped_column(
        ForeignKey("results.key"), index=True, info=derives_from("results.key")
    )
    is_random: Mapped[bool] = mapped_column(default=False)
    verdict: Mapped[Plain | None]
    """`good`, `bad` or `skipped`."""
    turn: Mapped[int | None]
    note: Mapped[Note] = mapped_column(default="")
    by: Mapped[Plain | None]
    at: Mapped[datetime | None]
    mode_key: Mapped[int | None] = mapped_column(ForeignKey("failure_modes.key"))
    typicality: Mapped[float] = mapped_column(default=0)
    """How alike its note and the rest of its mode's were, when it joined."""

    @property
    def queue_scope(self) -> int:
        return self.suite_key
