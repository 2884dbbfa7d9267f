"""Suites, and the record of work done in them."""

from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store.tables.base import Base, Json, Key, Stamp, SuiteKey


class SuiteRow(Base):
    __tablename__ = "suites"

    key: Mapped[Key]
    name: Mapped[str] = mapped_column(unique=True)
    profile: Mapped[Json]
    clustering: Mapped[Json]
    """The model, count and seed that the topics were built with."""
    newest_from: Mapped[int | None]
    """The first of the imports whose logs were the last to be given topics."""
    dev_elsewhere: Mapped[Json]
    """Ids that a restored export had seen in dev."""
    audits_elsewhere: Mapped[Json]
    """The sign-offs that a restored export listed."""


class EventRow(Base):
    """Something that a person did and that no other table records, such as a held-out look."""

    __tablename__ = "events"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    at: Mapped[Stamp]
    by: Mapped[str]
    action: Mapped[str]
    subject: Mapped[str]
    reason: Mapped[str]


class JobRow(Base):
    __tablename__ = "jobs"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    kind: Mapped[str]
    title: Mapped[str]
    spec: Mapped[Json] = mapped_column("order")
    by: Mapped[str]
    at: Mapped[Stamp]
    status: Mapped[str]
    step: Mapped[str] = mapped_column(default="Starting")
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=1)
    outcome: Mapped[Json]
    heartbeat: Mapped[Stamp]
