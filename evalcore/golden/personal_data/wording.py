"""Findings, in the words that pages and commands share."""

from collections.abc import Sequence

from evalcore.golden.personal_data.finding import Finding, Replacement
from evalcore.golden.personal_data.report import CaseReport, Report
from evalcore.text import count, listing

WHY_REOPENED = "It may hold personal data."


def report_line(report: Report) -> str:
    """Say how many cases hold unreviewed findings, and how many the model has not read."""
    found, unscanned = len(report.unreviewed), report.unscanned
    if not (found or unscanned):
        return "No case holds an unreviewed name, address or placeholder that the scan can find."
    holds, are = "holds" if found == 1 else "hold", "is" if unscanned == 1 else "are"
    lines = {
        f"{count(found, 'case')} {holds} unreviewed names, addresses or placeholders.": found,
        f"{count(unscanned, 'case')} {are} not yet scanned for names.": unscanned,
    }
    return " ".join(line for line, number in lines.items() if number)


def export_line(report: Report) -> str:
    """Give `report_line` with the command that deals with it."""
    if not (report.unreviewed or report.unscanned):
        return report_line(report)
    remedy = "`evalcore cases scan --reopen` lists the findings, and sends their cases to Review."
    return f"{report_line(report)} {remedy}"


def case_line(case: CaseReport) -> str:
    found = case.findings
    if case.held_out:
        return f"{case.name}: {count(len(found.unreviewed), 'finding')}"
    notes = dict.fromkeys(found.in_id, ", also in its id or category")
    listed = (f"{each.text} ({each.kind}{notes.get(each, '')})" for each in found.unreviewed)
    return f"{case.name}: {'; '.join(listed)}"


def findings_line(findings: Sequence[Finding]) -> str:
    return listing(each.text for each in findings)


def id_warning(names: Sequence[Finding]) -> str:
    return (
        f"Its id, category or label has a word of {listing(f'“{each.text}”' for each in names)}, "
        "and replacing leaves those. If that word is the person's, choose another category or "
        "label, or write the case again under a new id and drop this one."
    )


def replacement_line(replacement: Replacement) -> str:
    return f"{replacement.finding.text} → {replacement.invented}"
