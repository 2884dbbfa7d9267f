"""Tables of judge audits and of quarterly audits of the golden set."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evalcore.workspace.store import scrubbers
from evalcore.workspace.store.personal_data import ERASED, derives_from, erased_to, holds
from evalcore.workspace.store.tables.base import (
    AttributionMixin,
    Base,
    CaseKey,
    Explanation,
    ItemKey,
    Json,
    Key,
    Name,
    Note,
    Plain,
    PlainJson,
    SuiteTable,
    Wording,
)
from evalcore.workspace.store.tables.suites import QueueItem


class AuditRow(AttributionMixin, SuiteTable):
    """One judge's verdicts, from a stored run or from another tool."""

    __tablename__ = "audits"
    __table_args__ = (UniqueConstraint("suite_key", "name"),)

    name: Mapped[Plain]
    run_key: Mapped[int | None] = mapped_column(ForeignKey("runs.key"))
    judge: Mapped[Plain]
    kind: Mapped[Plain] = mapped_column(default="imported", server_default="imported")
    """`own` for the suite's judge, `imported` for another tool's, `pairs` or `production`."""
    scales: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.by_criterion))
    """Each criterion's rating scale and pass threshold. The key "" is for the overall verdict."""


class LabelRow(AttributionMixin, Base):
    """A reviewer's latest label that is not undone is the one that counts."""

    __tablename__ = "labels"

    key: Mapped[Key]
    item_key: Mapped[ItemKey]
    criterion: Mapped[Wording | None]
    """None for a label of the whole output."""
    label: Mapped[Plain]
    rating: Mapped[float | None]
    note: Mapped[Note]
    undone: Mapped[bool] = mapped_column(default=False)


class RulingRow(AttributionMixin, Base):
    """How a disagreement was settled. The judge's verdict itself never changes."""

    __tablename__ = "rulings"

    key: Mapped[Key]
    item_key: Mapped[ItemKey]
    criterion: Mapped[Wording | None]
    ruling: Mapped[Plain]
    label: Mapped[Plain]
    note: Mapped[Note]
    undone: Mapped[bool] = mapped_column(default=False)


class OpinionRow(Base):
    """Another automatic verdict on an output, from the rule checks, a trial or another judge.

    For a pair of outputs, each judge has one opinion for each order.
    """

    __tablename__ = "opinions"

    key: Mapped[Key]
    item_key: Mapped[ItemKey]
    source: Mapped[Plain]
    by: Mapped[Plain]
    verdict: Mapped[Plain]
    reason: Mapped[Explanation]


class ItemRow(QueueItem, Base):
    """One verdict under audit. It may come from another tool, so erasure matches it by text."""

    __tablename__ = "audit_items"
    __table_args__ = (UniqueConstraint("audit_key", "id"),)

    audit_key: Mapped[int] = mapped_column(ForeignKey("audits.key"))
    id: Mapped[str] = mapped_column(info=holds(quoted=scrubbers.case_id))
    log_key: Mapped[int | None] = mapped_column(index=True, info=derives_from("logs.key"))
    case_key: Mapped[int | None] = mapped_column(info=derives_from("cases.key"))
    """For a verdict on a log: that log, and the case whose checks applied."""
    category: Mapped[Name]
    family: Mapped[str] = mapped_column(info=holds(quoted=scrubbers.case_id))
    judge_input: Mapped[Json] = mapped_column(
        info=erased_to({"input": ERASED, "output": ERASED}, quoted=scrubbers.judge_input)
    )
    """Everything that the judge was shown."""
    verdict: Mapped[Plain]
    reason: Mapped[Explanation]
    score: Mapped[float | None]
    criteria: Mapped[Json] = mapped_column(
        info=holds(scrubbers.criterion_verdicts, quoted=scrubbers.criterion_rubrics)
    )
    """The rubric and the judge's verdict, score and reason, by criterion name."""
    drawn: Mapped[int | None]
    """The item's position in the sample."""
    chance: Mapped[float | None]
    """The item's inclusion probability at the current sample size."""

    labels: Mapped[list[LabelRow]] = relationship(order_by=LabelRow.key)
    rulings: Mapped[list[RulingRow]] = relationship(order_by=RulingRow.key)
    opinions: Mapped[list[OpinionRow]] = relationship(order_by=OpinionRow.key)

    @property
    def queue_scope(self) -> int:
        return self.audit_key


class TryoutRow(AttributionMixin, SuiteTable):
    """Another judge's verdicts on the calibration set. Erasing one of its items deletes it."""

    __tablename__ = "tryouts"

    audit: Mapped[Plain]
    candidate: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.sentences))
    outcomes: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.sentences))


class BlindSpotRow(AttributionMixin, SuiteTable):
    """Counts of a judge's verdicts on planted faults and on harmless changes."""

    __tablename__ = "blind_spots"

    judge: Mapped[Plain]
    rates: Mapped[PlainJson]


class VerificationRow(Base):
    """One case of a quarterly audit. It has no outcome until an auditor has checked it."""

    __tablename__ = "verifications"

    key: Mapped[Key]
    quarterly_key: Mapped[int] = mapped_column(ForeignKey("quarterly_audits.key"), index=True)
    case_key: Mapped[CaseKey]
    why: Mapped[Plain]
    revision: Mapped[int | None]
    new_revision: Mapped[int | None]
    outcome: Mapped[Plain | None]
    faults: Mapped[PlainJson]
    note: Mapped[Note] = mapped_column(default="")
    by: Mapped[Plain | None]
    at: Mapped[datetime | None]


class QuarterlyRow(AttributionMixin, SuiteTable):
    """A quarterly audit of the golden set."""

    __tablename__ = "quarterly_audits"

    record: Mapped[Json] = mapped_column(info=holds(quoted=scrubbers.signed_record))
    """Written once, at sign-off. It refers to cases by key, so renaming a case can't change it."""

    verifications: Mapped[list[VerificationRow]] = relationship(order_by=VerificationRow.key)
