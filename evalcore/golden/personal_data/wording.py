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
    line = f"{count(found, 'case')} {holds} unreviewed names, addresses or placeholders."
    return f"{line} {count(unscanned, 'case')} {are} not scanned for names." if unscanned else line


def case_line(case: CaseReport) -> str:
    found = case.findings
    if case.held_out:
        return f"{case.name}: {count(len(found.unreviewed), 'finding')}"
    notes = {each: ", also in its id or category" for each in found.in_id}
    listed = (f"{each.text} ({each.kind}{notes.get(each, '')})" for each in found.unreviewed)
    return f"{case.name}: {'; '.join(listed)}"


def id_warning(names: Sequence[Finding]) -> str:
    return (
        f"Its id or its category has a word of {listing(f'“{each.text}”' for each in names)}, "
        "and replacing changes neither. If that word is the person's, choose another category, or "
        "write the case again under a new id and drop this one."
    )


def replacement_line(replacement: Replacement) -> str:
    return f"{replacement.finding.text} → {replacement.invented}"
