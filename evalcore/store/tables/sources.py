"""Where pulls ended, and what refreshes did."""

from datetime import datetime

from sqlalchemy.orm import Mapped

from evalcore.store.tables.base import Base, Key, Plain, PlainJson, Stamp, SuiteKey


class CheckpointRow(Base):
    """How far a source has been pulled."""

    __tablename__ = "checkpoints"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    source: Mapped[Plain]
    """A hash of what the source points to."""
    traces_until: Mapped[datetime]
    feedback_until: Mapped[datetime]
    highest_scores: Mapped[PlainJson]


class RefreshRow(Base):
    """A refresh that found something new, or a change in which sources fail."""

    __tablename__ = "refreshes"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    by: Mapped[Plain]
    at: Mapped[Stamp]
    found: Mapped[PlainJson]
    """Counts, and the ids of topics."""
