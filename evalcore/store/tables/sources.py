"""Where pulls ended, which traces they read, and what refreshes did."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store.tables.base import Base, Key, Plain, PlainJson, Stamp, SuiteKey


class CheckpointRow(Base):
    """How far a source has been pulled."""

    __tablename__ = "checkpoints"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    source: Mapped[Plain]
    """A hash of what the source points to."""
    traces_from: Mapped[datetime] = mapped_column(nullable=True)
    traces_until: Mapped[datetime]
    feedback_until: Mapped[datetime]
    highest_scores: Mapped[PlainJson]


class TraceRow(Base):
    """A trace that a pull has read, whether or not it became a log."""

    __tablename__ = "traces"

    suite_key: Mapped[int] = mapped_column(ForeignKey("suites.key"), primary_key=True)
    trace_url: Mapped[Plain] = mapped_column(primary_key=True)
    """As its import has it. It stands for the platform's project."""
    id: Mapped[Plain] = mapped_column(primary_key=True)
    """As its log has it."""
    span_hashes: Mapped[PlainJson]
    """Of the spans that were read. They are unknown for what release 0.2.0 pulled."""
    first_span_at: Mapped[datetime]
    last_span_at: Mapped[datetime]
    undone: Mapped[bool] = mapped_column(default=False)
    """A person removed its log by undoing the pull."""


class RefreshRow(Base):
    """A refresh that found something new, or a change in which sources fail."""

    __tablename__ = "refreshes"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    by: Mapped[Plain]
    at: Mapped[Stamp]
    found: Mapped[PlainJson]
    """Counts, and the ids of topics."""
