"""Tables of suites, their events, jobs, work queues and runs."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, declared_attr, mapped_column, relationship

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import erased_to, holds
from evalcore.workspace.store.tables.base import (
    AnnotationKey,
    AttributionMixin,
    Base,
    CaseKey,
    ItemKey,
    Json,
    Key,
    Note,
    Plain,
    PlainJson,
    Prose,
    QuestionKey,
    Stamp,
    SuiteTable,
)


class SuiteRow(Base):
    """A suite and its settings."""

    __tablename__ = "suites"

    key: Mapped[Key]
    name: Mapped[Plain] = mapped_column(unique=True)
    profile: Mapped[PlainJson]
    clustering: Mapped[PlainJson]
    """The model, count and seed that the topics were built with."""
    newest_from: Mapped[int | None]
    """The key of the first import in the latest batch of logs that were given topics."""
    filing: Mapped[PlainJson]
    """The inputs and the outcome of the latest classification of logs into categories."""
    dev_elsewhere: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.case_ids))
    """The case ids that a restored export listed as having been in the dev split."""
    audits_elsewhere: Mapped[PlainJson]
    """The sign-offs that a restored export listed."""


class EventRow(AttributionMixin, SuiteTable):
    """Something that a person did and that no other table records, such as an export."""

    __tablename__ = "events"

    action: Mapped[Plain]
    subject: Mapped[Prose]
    reason: Mapped[Prose]


class JobRow(AttributionMixin, SuiteTable):
    """A background job and its progress."""

    __tablename__ = "jobs"

    kind: Mapped[Plain]
    title: Mapped[Plain]
    spec: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.job_spec))
    status: Mapped[Plain]
    step: Mapped[Plain] = mapped_column(default="Starting")
    done: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=1)
    outcome: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.sentences))
    heartbeat: Mapped[Stamp]


class AssignmentRow(Base):
    """A queue item that is leased to a reviewer until a time, assigned permanently, or both."""

    __tablename__ = "assignments"
    __table_args__ = (Index(None, "queue", "scope"),)

    key: Mapped[Key]
    queue: Mapped[Plain]
    scope: Mapped[int]
    """The key of the suite or the audit that the queue belongs to."""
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
    content: Mapped[Json] = mapped_column(info=erased_to(None, quoted=scrubbers.case_references))
    """The edited case."""


class QueueItem:
    """A row that a work queue hands out. `assignments` and `drafts` need a key column for it."""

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
        """The key of the suite or the audit that the item belongs to."""
        raise NotImplementedError


class SuiteQueueItem(QueueItem, SuiteTable):
    __abstract__ = True

    @property
    def queue_scope(self) -> int:
        return self.suite_key


class RunRow(SuiteTable):
    """A stored run."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("suite_key", "fingerprint"),)

    fingerprint: Mapped[Plain]
    run_at: Mapped[datetime]
    summary: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.run_summary))
    """The results file without its cases."""
    violations: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.by_criterion))
    """The rate at which the run's cases broke each shared criterion. None before release 0.2.0."""


class ResultRow(Base):
    """One case's result in a run. The case may not be in the suite, so erasure matches by text."""

    __tablename__ = "results"

    key: Mapped[Key]
    run_key: Mapped[int] = mapped_column(ForeignKey("runs.key"), index=True)
    case_id: Mapped[str] = mapped_column(index=True, info=holds(quoted=scrubbers.case_id))
    revision: Mapped[int | None]
    """The revision of the suite's case with this id and content, if it has one."""
    result: Mapped[Json] = mapped_column(
        info=holds(scrubbers.result, quoted=scrubbers.result_references)
    )


class HoldoutCheckRow(AttributionMixin, SuiteTable):
    """A run of both splits. Only its totals are kept."""

    __tablename__ = "holdout_checks"

    target: Mapped[Plain]
    dev: Mapped[PlainJson]
    holdout: Mapped[PlainJson]
    matched_dev: Mapped[PlainJson]
    """The dev pass rate, weighted by the held-out cases' categories. None before release 0.2.0."""
