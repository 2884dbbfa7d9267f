"""Who did what in a suite, from every table that records a person."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Subquery, Text, case, cast, func, literal, select, union_all

from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import (
    AuditRow,
    CaseRow,
    DecisionRow,
    EventRow,
    ExampleRow,
    ImportRow,
    ItemRow,
    JobRow,
    LabelRow,
    LogRow,
    RevisionRow,
    RulingRow,
)

ROUTINE_JOBS = ("filing", "scan", "strength")
"""The kinds of job that start automatically, which the activity list omits."""


@dataclass(frozen=True)
class ActivityEntry:
    at: datetime
    by: str
    action: str
    subject: str
    reason: str


def activity(
    suite: SuiteStore, by: str | None = None, limit: int = 100, offset: int = 0
) -> list[ActivityEntry]:
    """List who did what, newest first, without revealing held-out cases or labels."""
    entries = _entries(suite)
    found = select(entries).where(entries.c.by == by) if by else select(entries)
    ordered = found.order_by(entries.c.at.desc(), entries.c.key.desc()).limit(limit).offset(offset)
    with suite.reading() as session:
        return [ActivityEntry(*row[1:]) for row in session.execute(ordered)]


def people(suite: SuiteStore) -> dict[str, int]:
    """Count each person's activity entries, the most active first."""
    entries = _entries(suite)
    counted = (
        select(entries.c.by, func.count()).group_by(entries.c.by).order_by(func.count().desc())
    )
    with suite.reading() as session:
        return dict(session.execute(counted).all())


def last_change(suite: SuiteStore, by: str) -> datetime | None:
    """Return the time of a person's newest entry."""
    return next((entry.at for entry in activity(suite, by, limit=1)), None)


def _entries(suite: SuiteStore) -> Subquery:
    def entries(row: Any, key: Any, action: Any, subject: Any, reason: Any = "") -> Select[Any]:
        texts = {"action": action, "subject": subject, "reason": reason}
        columns = ((literal(v) if isinstance(v, str) else v).label(n) for n, v in texts.items())
        return select(
            key.label("key"), row.at.label("at"), row.by.label("by"), *columns
        ).select_from(row)

    def of_case(row: Any, key: Any, action: Any, reason: Any) -> Select[Any]:
        name = case(
            (CaseRow.held_out, "Held-out case #" + cast(CaseRow.key, Text)), else_=CaseRow.id
        )
        found = entries(row, key, action, name, case((CaseRow.held_out, ""), else_=reason)).join(
            CaseRow
        )
        return found.where(CaseRow.suite_key == suite.key)

    def of_item(row: Any, action: str) -> Select[Any]:
        found = entries(row, row.key, action, ItemRow.id).join(ItemRow).join(AuditRow)
        return found.where(AuditRow.suite_key == suite.key)

    def of_suite(row: Any, *texts: Any) -> Select[Any]:
        return entries(row, row.key, *texts).where(row.suite_key == suite.key)

    # Within one second, a revision comes before the decision on it.
    revised = of_case(RevisionRow, literal(0), "revised", RevisionRow.why)
    return union_all(
        of_suite(EventRow, EventRow.action, EventRow.subject, EventRow.reason),
        of_suite(ImportRow, "imported logs", ImportRow.file).where(ImportRow.finished),
        of_suite(JobRow, "started", JobRow.title).where(JobRow.kind.not_in(ROUTINE_JOBS)),
        of_case(DecisionRow, DecisionRow.key, DecisionRow.action, DecisionRow.reason),
        revised.where(RevisionRow.number > 1),
        entries(ExampleRow, ExampleRow.key, "filed a log", LogRow.id)
        .join(LogRow, ExampleRow.log_key == LogRow.key)
        .where(ExampleRow.suite_key == suite.key, ExampleRow.source.in_(["queue", "person"])),
        of_item(LabelRow, "labelled a verdict"),
        of_item(RulingRow, "settled a disagreement"),
    ).subquery()
