"""Looking at held-out cases on purpose. Every look goes into a log."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.workspace.cases.queries import StoredCase
from evalcore.workspace.cases.records import case_row
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, EventRow

LOOKED = "looked at held-out cases"


@dataclass(frozen=True)
class HoldoutAccess:
    at: datetime
    by: str
    subject: str
    reason: str


@dataclass(frozen=True)
class HoldoutStub:
    """What can be shown of a held-out case. Its id would give away its words."""

    number: int
    category: str
    kind: str
    status: str


def holdout_stubs(suite: SuiteStore) -> list[HoldoutStub]:
    columns = select(CaseRow.key, CaseRow.category, CaseRow.kind, CaseRow.state).where(
        CaseRow.held_out
    )
    with suite.reading() as session:
        rows = session.execute(columns.filter_by(suite_key=suite.key).order_by(CaseRow.key))
        return [
            HoldoutStub(key, category, kind, state.status) for key, category, kind, state in rows
        ]


def open_case(suite: SuiteStore, which: str | int, by: str, reason: str) -> StoredCase:
    """Return a case by its id or its stub's number, and log the access if it is held out."""
    _require_reason(reason)
    with suite.writing() as session:
        if isinstance(which, int):
            numbered = select(CaseRow.id).filter_by(suite_key=suite.key, key=which)
            which = session.scalar(numbered) or f"#{which}"
        row = case_row(session, suite, which)
        if row.held_out:
            log_access(session, suite, by, f"Case #{row.key}", reason.strip())
        return StoredCase.of(row)


def log_looks(suite: SuiteStore, ids: Collection[str], by: str, reason: str) -> None:
    """Log a look at each of these cases that is held out."""
    _require_reason(reason)
    held_out = (
        select(CaseRow.key, CaseRow.id).filter_by(suite_key=suite.key).where(CaseRow.held_out)
    )
    with suite.writing() as session:
        for key, case_id in session.execute(held_out.order_by(CaseRow.key)).all():
            if case_id in ids:
                log_access(session, suite, by, f"Case #{key}", reason.strip())


def reread(suite: SuiteStore, case_id: str) -> StoredCase:
    """Fetch again a case whose opening is already logged."""
    with suite.reading() as session:
        current_id = Tombstones(session, suite).current_id(case_id)
        return StoredCase.of(case_row(session, suite, current_id))


def log_access(session: Session, suite: SuiteStore, by: str, subject: str, reason: str) -> None:
    suite.note(session, require_reviewer(by), LOOKED, subject, reason)


def access_log(suite: SuiteStore, limit: int | None = None) -> list[HoldoutAccess]:
    """List who saw held-out cases and why, newest first."""
    columns = select(EventRow.at, EventRow.by, EventRow.subject, EventRow.reason)
    events = columns.filter_by(suite_key=suite.key, action=LOOKED).order_by(EventRow.key.desc())
    with suite.reading() as session:
        return [HoldoutAccess(*row) for row in session.execute(events.limit(limit))]


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise InputError("Say why you need to see a held-out case. It goes into the access log.")
