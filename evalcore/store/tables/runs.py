"""Runs and their results."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from evalcore.store import scrubbers
from evalcore.store.personal_data import holds
from evalcore.store.tables.base import Base, Json, Key, Plain, PlainJson, Stamp, SuiteKey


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
