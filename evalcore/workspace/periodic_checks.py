"""The records of a suite's periodic checks: held-out checks and quarterly audits."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.results import Tally
from evalcore.formats.manifest import SignOff
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import HoldoutCheckRow, QuarterlyRow


@dataclass(frozen=True)
class HoldoutCheck:
    at: datetime
    by: str
    target: str
    dev: Tally
    holdout: Tally
    matched_dev: stats.Estimate | None
    """Dev's pass rate if it had the held-out cases' mix of categories and labels."""

    @classmethod
    def of(cls, row: HoldoutCheckRow) -> "HoldoutCheck":
        matched = stats.Estimate(**row.matched_dev) if row.matched_dev else None
        return cls(row.at, row.by, row.target, Tally(**row.dev), Tally(**row.holdout), matched)

    @property
    def gap(self) -> stats.Difference:
        """The dev pass rate minus the held-out pass rate."""
        return stats.unpaired_difference(self.matched_dev or self.dev.rate, self.holdout.rate)

    @property
    def beyond_noise(self) -> bool:
        return self.gap.low > 0 or self.gap.high < 0


def holdout_checks(suite: SuiteStore) -> list[HoldoutCheck]:
    """List the held-out checks, oldest first."""
    rows = select(HoldoutCheckRow).filter_by(suite_key=suite.key).order_by(HoldoutCheckRow.key)
    with suite.reading() as session:
        return [HoldoutCheck.of(row) for row in session.scalars(rows)]


QUARTER = timedelta(days=91)


@dataclass(frozen=True)
class Audit:
    """A quarterly audit. `outcomes` counts the cases confirmed, corrected or retired."""

    number: int
    at: datetime
    by: str
    size: int
    outcomes: Counter[str]
    signed: bool

    @property
    def left(self) -> int:
        return self.size - self.outcomes.total()


def audits(suite: SuiteStore) -> list[Audit]:
    """List the quarterly audits, newest first. Only the newest can be unsigned."""
    rows = select(QuarterlyRow).filter_by(suite_key=suite.key).order_by(QuarterlyRow.key.desc())
    with suite.reading() as session:
        return [summary_of(row) for row in session.scalars(rows)]


def summary_of(row: QuarterlyRow) -> Audit:
    outcomes = Counter(each.outcome for each in row.verifications if each.outcome)
    return Audit(row.key, row.at, row.by, len(row.verifications), outcomes, bool(row.record))


def sign_offs(session: Session, suite: SuiteStore) -> list[SignOff]:
    """List the signed quarterly audits, oldest first, including those of a restored export."""
    records = select(QuarterlyRow.record).filter_by(suite_key=suite.key).order_by(QuarterlyRow.key)
    own = [record["sign_off"] for record in session.scalars(records) if record]
    listed = [SignOff(**each) for each in (*(suite.row(session).audits_elsewhere or ()), *own)]
    return sorted({each.record_hash: each for each in listed}.values(), key=lambda s: s.signed_at)
