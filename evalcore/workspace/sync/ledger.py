"""The manifest's ledger: who approved and verified each case, and which audits were signed."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.text import digest
from evalcore.formats.manifest import Approval, Ledger
from evalcore.workspace.cases.records import content, stored_form
from evalcore.workspace.periodic_checks import sign_offs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, DecisionRow


def approval_hash(case: Case) -> str:
    """Hash a case as it is stored, so that an import can tell if it changed since its approval."""
    return digest(stored_form(case))[:16]


def ledger(session: Session, suite: SuiteStore, rows: Sequence[CaseRow]) -> Ledger:
    """Build the manifest's ledger for these approved cases."""
    in_dev = session.scalars(select(CaseRow.id).filter_by(suite_key=suite.key, split="dev"))
    return Ledger(
        been_in_dev=sorted({*in_dev, *(suite.row(session).dev_elsewhere or ())}),
        cases=approvals(session, rows, CaseRow.suite_key == suite.key),
        audits=sign_offs(session, suite),
    )


def approvals(
    session: Session, rows: Sequence[CaseRow], among: ColumnElement[bool]
) -> dict[str, Approval]:
    """Return each case's approver and last verification time, by case id.

    `among` is a SQL condition that all the `rows` meet. A revision that only reclassifies a case
    changes neither its approver nor its verification.
    """
    decisions = (
        select(DecisionRow)
        .join(CaseRow, CaseRow.key == DecisionRow.case_key)
        .where(among, ~DecisionRow.undone)
        .where(DecisionRow.action.in_(["approved", "verified"]))
        .order_by(DecisionRow.key)
    )
    by_key = {row.key: row for row in rows}
    approved: dict[int, DecisionRow] = {}
    verified: dict[int, datetime] = {}
    for decision in session.scalars(decisions):
        if row := by_key.get(decision.case_key):
            last = approved.get(row.key)
            if decision.action == "verified":
                verified[row.key] = decision.at
            elif not last or _content_differs(row, last, decision):
                approved[row.key], verified[row.key] = decision, decision.at
    return {
        row.id: Approval(
            approved_by=approved[row.key].by,
            approved_at=approved[row.key].at,
            verified_at=verified[row.key],
            hash=approval_hash(content(row, row.approved_revision)),
            conversation=row.conversation,
        )
        for row in rows
    }


def _content_differs(row: CaseRow, earlier: DecisionRow, later: DecisionRow) -> bool:
    return content(row, earlier.revision).content_hash != content(row, later.revision).content_hash
