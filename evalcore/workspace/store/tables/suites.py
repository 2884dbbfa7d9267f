"""Tables of suites, their events, jobs, work queues and runs."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, declared_attr, mapped_column, relationship

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import erased_to, holds
from evalcore.workspace.store.tables.base import (
    AnnotationKey,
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
    SuiteKey,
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


class RunRow(Base):
    """A stored run."""

    __tablename__ = "runs"
    __table_args__ = (UniqueConstraint("suite_key", "fingerprint"),)

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    fingerprint: Mapped[Plain]
    run_at: Mapped[datetime]
    summary: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.run_summary))
    """The results file without its cases."""
    violations: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.by_criterion))
    """The rate at which its cases broke each shared criterion. Release 0.1.0 had none."""


class ResultRow(Base):
    """One case of a stored run. The suite need not have it, so erasure matches it by its text."""

    __tablename__ = "results"

    key: Mapped[Key]
    run_key: Mapped[int] = mapped_column(ForeignKey("runs.key"), index=True)
    case_id: Mapped[str] = mapped_column(index=True, info=holds(quoted=scrubbers.case_id))
    revision: Mapped[int | None]
    """The revision of the suite's case with this id and content, if it has one."""
    result: Mapped[Json] = mapped_column(
        info=holds(scrubbers.result, quoted=scrubbers.filing_of_result)
    )


class HoldoutCheckRow(Base):
    """A run of both splits. Only its totals are kept."""

    __tablename__ = "holdout_checks"

    key: Mapped[Key]
    suite_key: Mapped[SuiteKey]
    at: Mapped[Stamp]
    by: Mapped[Plain]
    target: Mapped[Plain]
    dev: Mapped[PlainJson]
    holdout: Mapped[PlainJson]
    matched_dev: Mapped[PlainJson]
    """Dev's pass rate, weighted to the held-out cases' categories. Release 0.1.0 kept none."""
