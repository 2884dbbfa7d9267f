"""A suite's counts, pending work and due dates."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from sqlalchemy import func, select

from evalcore.workspace.cases.counts import CaseCounts, case_counts
from evalcore.workspace.logs.search import Query, count_logs
from evalcore.workspace.periodic_checks import (
    QUARTER,
    Audit,
    HoldoutCheck,
    audits,
    holdout_checks,
    sign_offs,
)
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    AuditRow,
    CaseRow,
    DecisionRow,
    ItemRow,
    LabelRow,
    TopicRow,
    now,
)

MONTH = timedelta(days=30)


@dataclass(frozen=True)
class Due:
    """The date of the next periodic check."""

    on: date

    @property
    def is_due(self) -> bool:
        return self.on <= now().date()


@dataclass(frozen=True)
class Status:
    """A suite's counts, pending work and due dates.

    `unplaced` logs have no topic. `unguarded` production failures have no regression case.
    """

    logs: int
    unplaced: int
    topics: int
    cases: CaseCounts
    unguarded: int
    past_review_date: int
    unlabelled: int
    disagreements: int
    holdout_check: Due | None
    last_check: HoldoutCheck | None
    quarterly_audit: Due | None
    open_audit: Audit | None

    def to_json(self) -> dict[str, Any]:
        dates = {"holdout_check": self.holdout_check, "quarterly_audit": self.quarterly_audit}
        counts = "pending", "dev", "holdout", "synthetic"
        return {
            **{name: value for name, value in vars(self).items() if isinstance(value, int)},
            **{name: getattr(self.cases, name) for name in counts},
            **{
                name: due and {"on": str(due.on), "is_due": due.is_due}
                for name, due in dates.items()
            },
            "open_audit": self.open_audit and {"left": self.open_audit.left},
        }


def status(suite: SuiteStore) -> Status:
    """Return a suite's status. An audit is due a quarter after the last or the first approval."""
    cases, checks, logs = case_counts(suite), holdout_checks(suite), count_logs(suite)
    in_suite = CaseRow.suite_key == suite.key
    topics = select(func.count(), func.sum(TopicRow.size)).where(suite.live_topics)
    first = select(func.min(DecisionRow.at)).join(CaseRow)
    first = first.where(in_suite, DecisionRow.action == "approved")
    overdue = select(func.count()).where(in_suite, IN_SET, CaseRow.review_by < now().date())
    drawn = select(func.count(ItemRow.key)).join(AuditRow).where(AuditRow.suite_key == suite.key)
    drawn = drawn.where(ItemRow.drawn.is_not(None), ~ItemRow.labels.any(~LabelRow.undone))
    with suite.reading() as session:
        topic_count, placed = session.execute(topics).one()
        signed = sign_offs(session, suite)
        since = signed[-1].signed_at if signed else session.scalar(first)
        past_review_date, unlabelled = session.scalars(overdue).one(), session.scalars(drawn).one()
    next_check = checks[-1].at + MONTH if checks else now()
    return Status(
        logs=logs,
        unplaced=logs - (placed or 0),
        topics=topic_count,
        cases=cases,
        unguarded=count_logs(suite, Query(outcome="unguarded")),
        past_review_date=past_review_date,
        unlabelled=unlabelled,
        disagreements=_open_disagreements(suite),
        holdout_check=Due(next_check.date()) if cases.holdout else None,
        last_check=checks[-1] if checks else None,
        quarterly_audit=Due((since + QUARTER).date()) if since and cases.approved else None,
        open_audit=next((audit for audit in audits(suite) if not audit.signed), None),
    )


def _open_disagreements(suite: SuiteStore) -> int:
    with suite.reading() as session:
        if session.scalar(select(AuditRow.key).filter_by(suite_key=suite.key).limit(1)) is None:
            return 0
    from evalcore.workspace.audits.disagreements import count_open  # It imports every scorer.

    return count_open(suite)


def due_phrase(due: Due) -> str:
    if due.on == now().date():
        return "due today"
    return f"{'overdue since' if due.is_due else 'due on'} {due.on.day} {due.on:%B %Y}"
