"""Findings, in the words that pages and commands share."""

from collections.abc import Sequence

from evalcore.errors import remedy
from evalcore.golden.personal_data.finding import Finding, Replacement
from evalcore.golden.personal_data.report import CaseReport, Report, SharedReport
from evalcore.store.tables import State
from evalcore.text import count, listing

WHY_REOPENED = "It may hold personal data."
MOST_LISTED = 50


def report_line(report: Report) -> str:
    """Say what holds unreviewed findings, and how many cases the model has not read."""
    cases, shared = len(report.unreviewed), len(report.unreviewed_shared)
    holders = [count(n, noun) for n, noun in ((cases, "case"), (shared, "shared text")) if n]
    lines = []
    if holders:
        holds = "holds" if cases + shared == 1 else "hold"
        lines.append(f"{' and '.join(holders)} {holds} unreviewed names or other personal data.")
    if unscanned := len(report.unscanned):
        lines.append(f"{count(unscanned, 'case')} {'is' if unscanned == 1 else 'are'} not scanned.")
    return " ".join(lines) or "No case holds an unreviewed name or other personal data."


def export_line(report: Report, *, allowed: bool) -> str:
    """Give `report_line` for an export that went ahead, with why it did."""
    if allowed or not (report.has_findings or report.unscanned):
        return f"{'The check for personal data was skipped. ' * allowed}{report_line(report)}"
    return f"{report_line(report)} An earlier export had the same content, so that stops nothing."


def refusal(report: Report, version: str | None) -> str:
    """Say why nothing was exported, and what to do about it."""
    advice = remedy(
        terminal="Replace the findings with `evalcore cases scan --replace`, adding"
        " `--keep TEXT` for each that is not personal, and `--held-out REASON` for held-out cases."
        " For public data, add --allow-personal-data to this command.",
        app="Replace or keep each finding on the Export page.",
    )
    if any(each.state == State.CHANGE_PENDING for each in report.unreviewed):
        advice += " A change that waits for review is exported only once it is approved."
    if version:
        advice += f" Version {version} can't change, so only a later one has the replacements."
    lines = [f"  {line}" for line in finding_lines(report)]
    if len(lines) > MOST_LISTED:
        lines[MOST_LISTED:] = [f"  and {len(lines) - MOST_LISTED:,} more."]
    return "\n".join([f"Nothing was exported. {report_line(report)}", *lines, advice])


def finding_lines(report: Report, *, show_held_out: bool = False) -> list[str]:
    """List the unreviewed findings, a line for each case and each shared text."""
    cases = [case_line(each, show_held_out=show_held_out) for each in report.unreviewed]
    return [*cases, *dict.fromkeys(map(shared_line, report.unreviewed_shared))]


def case_line(case: CaseReport, *, show_held_out: bool = False) -> str:
    found = case.findings
    name = case.name + " (a change to it waits for review)" * (case.state == State.CHANGE_PENDING)
    if case.held_out and not show_held_out:
        return f"{name}: {count(len(found.unreviewed), 'finding')}"
    notes = dict.fromkeys(found.in_id, ", in its id")
    notes |= dict.fromkeys(found.in_label, ", in its label")
    listed = (f"{each.text} ({each.kind}{notes.get(each, '')})" for each in found.unreviewed)
    return f"{name}: {'; '.join(listed)}"


def shared_line(shared: SharedReport) -> str:
    listed = (f"{each.text} ({each.kind})" for each in shared.findings)
    return f"{shared.source.place}: {'; '.join(listed)}"


def findings_line(findings: Sequence[Finding]) -> str:
    return listing(each.text for each in findings)


def label_warning(words: Sequence[Finding]) -> str:
    return (
        f"Its label has {listing(f'“{each.text}”' for each in words)}, which is also in a name. "
        "Edit the label if that word is the person's, and otherwise keep the word."
    )


def replacement_line(replacement: Replacement) -> str:
    return f"{replacement.finding.text} → {replacement.invented}"
