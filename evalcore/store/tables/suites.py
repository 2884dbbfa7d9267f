"""Suites, and the record of work done in them."""

from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store import scrubbers
from evalcore.store.personal_data import holds
from evalcore.store.tables.base import Base, Json, Key, Plain, PlainJson, Prose, Stamp, SuiteKey


class SuiteRow(Base):
    """A suite and its settings."""

    __tablename__ = "suites"

    key: Mapped[Key]
    name: Mapped[Plain] = mapped_column(unique=True)
    profile: Mapped[PlainJson]
    clustering: Mapped[PlainJson]
    """The model, count and seed that the topics were built with."""
    newest_from: Mapped[int | None]
    """The first of the imports whose logs were the last to be given topics."""
    filing: Mapped[PlainJson]
    """What the logs were last filed from, and how that went."""
    dev_elsewhere: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.case_ids))
    """Ids that a restored export had seen in dev."""
    audits_elsewhere: Mapped[PlainJson]
    """The sign-offs that a restored export listed."""


class EventRow(Base):
    """Something that a person did and that no other table records, such as an export."""

    __tablename__ = "events"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    at: Mapped[Stamp]
    by: Mapped[Plain]
    action: Mapped[Plain]
    subject: Mapped[Prose]
    reason: Mapped[Prose]


class JobRow(Base):
    """Long work that a page started, and how far it is."""

    __tablename__ = "jobs"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    kind: Mapped[Plain]
    title: Mapped[Plain]
    spec: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.job_spec))
    by: Mapped[Plain]
    at: Mapped[Stamp]
    status: Mapped[Plain]
    step: Mapped[Plain] = mapped_column(default="Starting")
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=1)
    outcome: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.sentences))
    heartbeat: Mapped[Stamp]
