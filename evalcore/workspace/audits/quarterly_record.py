"""Signing a quarterly audit, and rendering its frozen record as HTML."""

from dataclasses import dataclass
from typing import Any

import jinja2
from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.errors import InputError
from evalcore.core.settings import Settings
from evalcore.core.text import count, digest, shorten
from evalcore.evals.strength.measurement import known_strength
from evalcore.evals.strength.report import Strength, strength_notes
from evalcore.formats.manifest import SignOff
from evalcore.workspace.audits.display import report_facts, verdicts_name
from evalcore.workspace.audits.items import OWN
from evalcore.workspace.audits.quarterly import LEFT, QUESTIONS, open_row
from evalcore.workspace.audits.report import Report, reports_over_time
from evalcore.workspace.audits.tryouts import adopted_at
from evalcore.workspace.cases.coverage import Coverage, coverage
from evalcore.workspace.cases.criteria import list_criteria
from evalcore.workspace.cases.differences import changes
from evalcore.workspace.cases.display import label_of
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.cases.strength import build_probes
from evalcore.workspace.periodic_checks import QUARTER
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow, QuarterlyRow, VerificationRow, now
from evalcore.workspace.sync.export import record_version


@dataclass(frozen=True)
class Findings:
    """The suite-wide results in a record, which are read before its write transaction."""

    coverage: Coverage
    judge: Report | None
    strength: Strength
    is_judge_changed: bool
    """Whether a judge was adopted, or a shared criterion saved, after the audited verdicts."""

    @classmethod
    def of(cls, suite: SuiteStore, settings: Settings, verdicts: str | None) -> "Findings":
        """Use the judge audit named `verdicts`, or else the latest of the suite's own judge."""
        reports = reports_over_time(suite)[::-1]
        matching = (e for e in reports if (e.name == verdicts if verdicts else e.kind == OWN))
        strength = known_strength(build_probes(suite, settings), suite.folder)
        judge = next(matching, None)
        changes = [each.approved_at for each in list_criteria(suite) if each.rubric]
        is_changed = any(judge and judge.at < at for at in [*changes, *adopted_at(suite)])
        return cls(coverage(suite), judge, strength, is_changed)


def sign_off(
    suite: SuiteStore,
    by: str,
    statement: str = "",
    verdicts: str | None = None,
    settings: Settings | None = None,
) -> int:
    """Freeze the record of the open audit, and return the audit's number."""
    findings = Findings.of(suite, settings or Settings(), verdicts)
    with suite.writing() as session:
        audit = open_row(session, suite)
        audit.record = _build_record(
            session, suite, audit, findings, require_reviewer(by), statement
        )
        suite.note(session, require_reviewer(by), "signed a quarterly audit", f"Audit {audit.key}")
        return audit.key


def preview_record(
    suite: SuiteStore, by: str, statement: str, verdicts: str | None, settings: Settings
) -> str:
    """Render the record as `sign_off` would freeze it. Nothing is stored."""
    findings = Findings.of(suite, settings, verdicts)
    with suite.writing() as session:
        record = _build_record(session, suite, open_row(session, suite), findings, by, statement)
        page = _render(session, suite, record, is_draft=True)
        session.rollback()
    return page


def html_report(suite: SuiteStore, number: int) -> str:
    """Render a signed audit as HTML.

    One file with no script and no link. Held-out cases appear by number, without their text.
    """
    signed = select(QuarterlyRow.record).filter_by(suite_key=suite.key, key=number)
    with suite.reading() as session:
        if not (record := session.scalar(signed)):
            raise InputError(f"There is no signed audit {number}.")
        return _render(session, suite, record, is_draft=False)


def _render(session: Session, suite: SuiteStore, record: dict[str, Any], *, is_draft: bool) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("evalcore.workspace.audits", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    checks = _with_text(session, suite, record["checks"])
    return pages.get_template("record.html").render(
        record, checks=checks, questions=QUESTIONS, label_of=label_of, is_draft=is_draft
    )


def _build_record(
    session: Session,
    suite: SuiteStore,
    audit: QuarterlyRow,
    found: Findings,
    by: str,
    statement: str,
) -> dict[str, Any]:
    outcomes = [each.outcome for each in audit.verifications]
    if None in outcomes:
        raise InputError(f"{count(outcomes.count(None), 'case')} must still be checked.")
    rows = [session.get_one(CaseRow, each.case_key) for each in audit.verifications]
    checked = [row for row, outcome in zip(rows, outcomes, strict=True) if outcome != LEFT]
    stale = stats.rate(len(checked) - outcomes.count("confirmed"), [r.family for r in checked])
    done, version = record_version(session, suite, by)
    counts, signed_at = done.manifest.counts, now()
    record: dict[str, Any] = {
        "suite": suite.name,
        "number": audit.key,
        "started": f"{audit.at:%Y-%m-%d} by {audit.by}",
        "signed": f"{signed_at:%Y-%m-%d %H:%M} UTC by {by}",
        "next_due": f"{signed_at + QUARTER:%Y-%m-%d}",
        "statement": statement.strip(),
        "set": f"Version {version.number}: {counts.dev:,} dev, {counts.holdout:,} held out",
        "content_hash": version.content_hash,
        "stale": str(stale),
        "coverage": str(found.coverage.nearby) if found.coverage.nearby.total else None,
        "gaps": len(found.coverage.gaps),
        "strength": _strength_lines(found.strength),
        "judge": found.judge and _judge_facts(found.judge, found.is_judge_changed),
        "checks": list(map(_case_entry, audit.verifications, rows)),
    }
    signature = SignOff(
        signed_by=by,
        signed_at=signed_at,
        version=version.number,
        checked=len(checked),
        corrected=outcomes.count("corrected"),
        retired=outcomes.count("retired"),
        record_hash=digest(record),
    )
    return record | {"sign_off": signature.model_dump(mode="json")}


def _strength_lines(strength: Strength) -> list[str]:
    if not strength.cases:
        return []
    return [f"{strength.total}.", *strength_notes(strength)]


def _judge_facts(report: Report, is_changed: bool) -> dict[str, str]:
    since = ". The judge or one of its criteria has changed since" if is_changed else ""
    return (
        {"Verdicts": verdicts_name(report) + since}
        | report_facts(report)
        | {"Finding": report.trust.advice}
    )


def _case_entry(done: VerificationRow, row: CaseRow) -> dict[str, Any]:
    """Return one case's entry in the signed record.

    The record points to revisions by number and holds no text, so erasing can't alter it.
    """
    names = "revision", "new_revision", "outcome", "faults", "by"
    return {name: getattr(done, name) for name in names} | {
        "key": done.key,
        "number": row.key,
        "held_out": row.held_out,
        "at": f"{done.at:%Y-%m-%d %H:%M}",
    }


def _with_text(
    session: Session, suite: SuiteStore, checks: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    chosen = CaseRow.key.in_([check["number"] for check in checks])
    rows, shown = {row.key: row for row in case_rows(session, suite, chosen)}, []
    for check in checks:
        row = rows[check["number"]]
        before = content(row, check["revision"])
        after = content(row, check["new_revision"] or check["revision"])
        note = session.get_one(VerificationRow, check["key"]).note
        text = {
            "category": before.category,
            "input": shorten(before.input, 200),
            "changes": changes(before, after),
            "note": note,
        }
        shown.append(text | check | {"id": row.id})
    return shown
