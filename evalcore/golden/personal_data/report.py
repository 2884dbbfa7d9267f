"""The findings of a whole suite, and of the set that an export holds. No model runs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import contains_eager

from evalcore.golden.exchange.versions import dev_split
from evalcore.golden.personal_data.findings import CaseFindings, findings_in
from evalcore.golden.personal_data.records import Scan
from evalcore.golden.personal_data.replacing import replaced_suggestions
from evalcore.golden.records import case_rows, content, suggestions_of
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, CaseRow, RevisionRow, State, VersionRow


@dataclass(frozen=True)
class CaseReport:
    """One case's findings. `name` is its id or, if it is held out, its number."""

    id: str
    name: str
    status: str
    held_out: bool
    findings: CaseFindings

    def to_json(self) -> dict[str, Any]:
        """Return its unreviewed findings. Those of a held-out case have only their kind."""
        found = self.findings
        return {
            "id": self.name,
            "status": self.status,
            "held_out": self.held_out,
            "findings": [
                {"kind": each.kind, "text": None if self.held_out else each.text}
                | {"in_id": each in found.in_id}
                for each in found.unreviewed
            ],
        }


@dataclass(frozen=True)
class Report:
    cases: list[CaseReport]

    @property
    def unreviewed(self) -> list[CaseReport]:
        """The cases with a finding that nobody has replaced or kept."""
        return [each for each in self.cases if each.findings.unreviewed]

    @property
    def unscanned(self) -> int:
        return sum(not each.findings.is_scanned for each in self.cases)

    def to_json(self) -> dict[str, int]:
        return {"unreviewed": len(self.unreviewed), "unscanned": self.unscanned}


def suite_report(suite: Suite, patterns: Collection[str]) -> Report:
    """Report on the waiting and approved cases as they are now, with their suggestions."""
    reports = []
    with suite.reading() as session:
        for row in case_rows(session, suite, CaseRow.state.in_(LIVE)):
            case, scan = content(row), Scan.of(row)
            offered = replaced_suggestions(suggestions_of(row, case), case, scan)
            reports.append(_case_report(row, findings_in(case, scan, patterns, offered)))
    return Report(reports)


def export_report(suite: Suite, patterns: Collection[str], version: int | None = None) -> Report:
    """Report on the revisions that a version holds, by default those that are approved now."""
    found = select(CaseRow).filter_by(suite_key=suite.key).join(CaseRow.revisions)
    found = found.options(contains_eager(CaseRow.revisions))
    with suite.reading() as session:
        if version is None:  # A page waits for this, so only the approved revisions are read.
            found = found.where(RevisionRow.number == CaseRow.approved_revision)
        rows = session.scalars(found).unique().all()
        revisions = {row.id: row.approved_revision for row in rows}
        if version is not None:
            members = select(VersionRow.members).filter_by(suite_key=suite.key, number=version)
            revisions = {name: each[0] for name, each in session.scalars(members).one().items()}
        return Report(
            [
                _case_report(row, findings_in(content(row, number), Scan.of(row), patterns))
                for row in rows
                if (number := revisions.get(row.id)) and row.state != State.ERASED
            ]
        )


def dev_report(suite: Suite, patterns: Collection[str], version: str | None = None) -> Report:
    """Report on the dev split, which is all that another tool is given."""
    cases = dev_split(suite, version)
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        own = ((rows[case.id], case) for case in cases)
        return Report([_case_report(r, findings_in(case, Scan.of(r), patterns)) for r, case in own])


def _case_report(row: CaseRow, findings: CaseFindings) -> CaseReport:
    return CaseReport(row.id, row.name, row.state.status, row.held_out, findings)
