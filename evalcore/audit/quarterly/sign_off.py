"""Signing a quarterly audit, and the report that its frozen record becomes."""

from typing import Any

import jinja2
from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore import stats
from evalcore.audit.judge.report import reports_over_time
from evalcore.audit.judge.wording import report_facts
from evalcore.audit.quarterly.verification import LEFT, QUARTER, QUESTIONS, open_row
from evalcore.errors import InputError
from evalcore.files.manifest import SignOff
from evalcore.golden.coverage import coverage
from evalcore.golden.differences import changes
from evalcore.golden.exchange.export import record_version
from evalcore.golden.records import case_rows, content
from evalcore.golden.wording import label_of
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow, QuarterlyRow, VerificationRow, now
from evalcore.text import count, digest, shorten


def sign_off(suite: Suite, by: str, statement: str = "") -> int:
    """Freeze the record of the audit that is under way, and return its number."""
    covered, judged = coverage(suite), reports_over_time(suite)
    with suite.writing() as session:
        audit = open_row(session, suite)
        outcomes = [each.outcome for each in audit.verifications]
        if None in outcomes:
            raise InputError(f"{count(outcomes.count(None), 'case')} must still be checked.")
        rows = [session.get_one(CaseRow, each.case_key) for each in audit.verifications]
        checked = [row for row, outcome in zip(rows, outcomes, strict=True) if outcome != LEFT]
        stale = stats.rate(len(checked) - outcomes.count("confirmed"), [r.family for r in checked])
        done, version = record_version(session, suite, require_reviewer(by))
        counts, signed_at = done.manifest.counts, now()
        record: dict[str, Any] = {
            "suite": suite.name,
            "number": audit.key,
            "started": f"{audit.at:%Y-%m-%d} by {audit.by}",
            "signed": f"{signed_at:%Y-%m-%d %H:%M} UTC by {require_reviewer(by)}",
            "next_due": f"{signed_at + QUARTER:%Y-%m-%d}",
            "statement": statement.strip(),
            "set": f"Version {version.number}: {counts.dev:,} dev, {counts.holdout:,} held out",
            "content_hash": version.content_hash,
            "stale": str(stale),
            "coverage": str(covered.nearby) if covered.nearby.total else None,
            "gaps": len(covered.gaps),
            "judge": report_facts(judged[-1]) | {"Finding": judged[-1].trust.advice}
            if judged
            else None,
            "checks": list(map(_check, audit.verifications, rows)),
        }
        signature = SignOff(
            signed_by=require_reviewer(by),
            signed_at=signed_at,
            version=version.number,
            checked=len(checked),
            corrected=outcomes.count("corrected"),
            retired=outcomes.count("retired"),
            record_hash=digest(record),
        )
        audit.record = record | {"sign_off": signature.model_dump(mode="json")}
        suite.note(session, require_reviewer(by), "signed a quarterly audit", f"Audit {audit.key}")
        return audit.key


def html_report(suite: Suite, number: int) -> str:
    """Render a signed audit as HTML.

    One file with no script and no link. Held-out cases appear by number, without their text.
    """
    signed = select(QuarterlyRow.record).filter_by(suite_key=suite.key, key=number)
    with suite.reading() as session:
        record = session.scalar(signed)
        if not record:
            raise InputError(f"There is no signed audit {number}.")
        checks = _with_text(session, suite, record["checks"])
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("evalcore.audit.quarterly", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    template = pages.get_template("record.html")
    return template.render(record, checks=checks, questions=QUESTIONS, label_of=label_of)


def _check(done: VerificationRow, row: CaseRow) -> dict[str, Any]:
    """Return one case's entry in the signed record.

    The record points to revisions by number and holds no text, so erasing can't alter it.
    """
    names = "revision", "new_revision", "outcome", "faults", "by"
    return {name: getattr(done, name) for name in names} | {
        "key": done.key,
        "number": row.key,
        "category": row.category,
        "held_out": row.held_out,
        "at": f"{done.at:%Y-%m-%d %H:%M}",
    }


def _with_text(
    session: Session, suite: Suite, checks: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    chosen = CaseRow.key.in_([check["number"] for check in checks])
    rows, shown = {row.key: row for row in case_rows(session, suite, chosen)}, []
    for check in checks:
        row = rows[check["number"]]
        before = content(row, check["revision"])
        after = content(row, check["new_revision"] or check["revision"])
        note = session.get_one(VerificationRow, check["key"]).note
        text = {
            "input": shorten(before.input, 200),
            "changes": changes(before, after),
            "note": note,
        }
        shown.append(check | text | {"id": row.id})
    return shown
