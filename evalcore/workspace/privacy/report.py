"""Reports of a suite's unreviewed personal data, and the gate that blocks exporting it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.errors import InputError, remedy
from evalcore.core.progress import Progress, silent
from evalcore.core.text import count, listing
from evalcore.formats.manifest import Manifest
from evalcore.workspace.cases.criteria import known_versions, without_criteria
from evalcore.workspace.cases.records import case_rows, content, same, suggestions_of
from evalcore.workspace.privacy.detection import CaseFindings, findings_in
from evalcore.workspace.privacy.findings import (
    Finding,
    Replacement,
    Review,
    Scan,
    SharedScan,
    id_words,
)
from evalcore.workspace.privacy.replacement import replaced_suggestions, with_kept
from evalcore.workspace.privacy.scan import SharedText, scan_export, shared_findings, shared_texts
from evalcore.workspace.proposals.suggestion import Suggestion
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import LIVE, CaseRow, State, VersionRow

WHY_REOPENED = "It may hold personal data."
MOST_LISTED = 50


@dataclass(frozen=True)
class CaseReport:
    """One case's findings. `name` is the case's id or, if it is held out, its number."""

    case: Case
    key: int
    name: str
    state: State
    held_out: bool
    findings: CaseFindings
    suggestions: Sequence[Suggestion] = ()
    is_exempt: bool = False
    """Whether the same content was exported before exports were checked for personal data."""

    def to_json(self, *, show_held_out: bool = False) -> dict[str, Any]:
        """Serialize the unreviewed findings, hiding a held-out case's text by default."""
        found, is_hidden = self.findings, self.held_out and not show_held_out
        return {
            "id": self.name,
            "status": self.state.status,
            "held_out": self.held_out,
            "findings": [
                {"kind": each.kind, "text": None if is_hidden else each.text}
                | {"in_id": each in found.in_id}
                for each in found.unreviewed
            ],
        }


@dataclass(frozen=True)
class SharedReport:
    """The unreviewed findings of one shared text."""

    source: SharedText
    findings: list[Finding]
    is_scanned: bool
    is_exempt: bool

    def to_json(self) -> dict[str, Any]:
        findings = [each.model_dump(include={"kind", "text"}) for each in self.findings]
        return {"place": self.source.place, "findings": findings}


@dataclass(frozen=True)
class Report:
    """The findings in a set of cases and in their shared texts."""

    cases: list[CaseReport] = field(default_factory=list)
    shared: list[SharedReport] = field(default_factory=list)

    @property
    def unreviewed(self) -> list[CaseReport]:
        """The cases with a finding that nobody has replaced or kept."""
        return [each for each in self.cases if each.findings.unreviewed]

    @property
    def unreviewed_shared(self) -> list[SharedReport]:
        return [each for each in self.shared if each.findings]

    @property
    def has_findings(self) -> bool:
        return bool(self.unreviewed or self.unreviewed_shared)

    @property
    def unscanned(self) -> list[Case]:
        return [each.case for each in self.cases if not each.findings.is_scanned]

    @property
    def unscanned_shared(self) -> list[SharedText]:
        return [each.source for each in self.shared if not each.is_scanned]

    @property
    def without_exempt(self) -> "Report":
        """The part of the report that can block an export."""
        cases = [each for each in self.cases if not each.is_exempt]
        return Report(cases, [each for each in self.shared if not each.is_exempt])

    @property
    def without_held_out(self) -> "Report":
        return Report([each for each in self.cases if not each.held_out], self.shared)

    @property
    def texts(self) -> set[str]:
        """The text of each unreviewed finding, in lower case."""
        found = [*(c.findings.unreviewed for c in self.cases), *(s.findings for s in self.shared)]
        return {each.text.lower() for findings in found for each in findings}

    def to_json(self) -> dict[str, int]:
        return {"unreviewed": len(self.unreviewed), "unscanned": len(self.unscanned)}


@dataclass
class PersonalDataGate:
    """Refuses an export until each of its findings is replaced or kept.

    `patterns` are the team's own redaction patterns. With `allow`, nothing is scanned or refused.
    """

    patterns: Mapping[str, str] = field(default_factory=dict)
    progress: Progress = silent
    allow: bool = False
    report: Report = field(default_factory=Report, init=False)
    """The report on the last export that was inspected."""

    def inspect(
        self, suite: SuiteStore, cases: Sequence[Case], manifest: Manifest | None
    ) -> Report:
        """Scan what is unscanned and not exempt, and report on everything."""
        self.report = export_report(suite, cases, manifest, self.patterns)
        checked = self.report.without_exempt
        if not self.allow and (checked.unscanned or checked.unscanned_shared):
            scan_export(suite, checked.unscanned, checked.unscanned_shared, self.progress)
            self.report = export_report(suite, cases, manifest, self.patterns)
        return self.report

    def check(
        self,
        suite: SuiteStore,
        cases: Sequence[Case],
        manifest: Manifest | None = None,
        version: str | None = None,
    ) -> None:
        """Raise InputError, listing the findings, if these cases may not be exported."""
        checked = self.inspect(suite, cases, manifest).without_exempt
        if checked.has_findings and not self.allow:
            raise InputError(refusal_message(checked, version))


def live_report(suite: SuiteStore, patterns: Mapping[str, str]) -> list[CaseReport]:
    """Report the findings in each waiting or approved case, including its suggestions."""
    reports = []
    with suite.reading() as session:
        for row in case_rows(session, suite, CaseRow.state.in_(LIVE)):
            case, scan = content(row), Scan.of(row)
            offered = replaced_suggestions(suggestions_of(row, case), case, scan)
            found = findings_in(case, scan, patterns, offered)
            reports.append(
                CaseReport(case, row.key, row.name, row.state, row.held_out, found, offered)
            )
    return reports


def export_report(
    suite: SuiteStore, cases: Sequence[Case], manifest: Manifest | None, patterns: Mapping[str, str]
) -> Report:
    """Report the findings in the cases and the manifest of an export, without scanning."""
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        criteria, scan = known_versions(session, suite), SharedScan.of_suite(session, suite)
        exempt_cases, exempt_texts = _exempt(session, suite, rows)
        reports = [
            _case_report(rows[case.id], without_criteria(case, criteria), patterns, exempt_cases)
            for case in cases
            if rows[case.id].state != State.ERASED
        ]
    names: defaultdict[str, set[Finding]] = defaultdict(set)
    for name in (name for each in reports for name in each.findings.names):
        for word in id_words(name.text):
            names[word].add(name)
    sources = shared_texts(cases, manifest)
    unread, shared = set(scan.unread(each.prose for each in sources)), []
    for source in sources:
        found = shared_findings(source, scan, patterns, names)
        is_scanned, is_exempt = source.prose not in unread, source.text in exempt_texts
        shared.append(SharedReport(source, found, is_scanned, is_exempt))
    return Report(reports, shared)


def _case_report(
    row: CaseRow, case: Case, patterns: Mapping[str, str], exempt: Mapping[str, list[Case]]
) -> CaseReport:
    """Report on one revision. Findings that are kept now count as kept in earlier revisions too."""
    is_exempt = any(same(case, earlier) for earlier in exempt.get(row.id, ()))
    kept = Review.of(case).not_personal
    if newly_kept := set(Review.of(content(row, row.approved_revision)).not_personal) - set(kept):
        case = with_kept(case, [*kept, *sorted(newly_kept)])
    found = findings_in(case, Scan.of(row), patterns)
    return CaseReport(case, row.key, row.name, row.state, row.held_out, found, is_exempt=is_exempt)


def _exempt(
    session: Session, suite: SuiteStore, rows: Mapping[str, CaseRow]
) -> tuple[dict[str, list[Case]], set[str]]:
    """Return the cases (by id) and shared texts of the versions that were exported unchecked."""
    versions = select(VersionRow).filter_by(suite_key=suite.key)
    versions = versions.where(VersionRow.unchecked_manifest.is_not(None))
    members: set[tuple[str, int]] = set()
    texts: set[str] = set()
    for version in session.scalars(versions):
        members.update((name, revision) for name, (revision, _, _) in version.members.items())
        texts.update(family for _, _, family in version.members.values())
        texts.update(each.text for each in shared_texts([], Manifest(**version.unchecked_manifest)))
    cases: defaultdict[str, list[Case]] = defaultdict(list)
    for name, revision in members:
        cases[name].append(content(rows[name], revision))
    every = [case for revisions in cases.values() for case in revisions]
    return cases, {*texts, *cases, *(each.text for each in shared_texts(every, None))}


def report_line(report: Report) -> str:
    """Summarize how many cases and shared texts have unreviewed findings or are unscanned."""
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
    """Summarize the findings of a completed export, and say why they didn't block it."""
    if allowed or not (report.has_findings or report.unscanned):
        return f"{'The check for personal data was skipped. ' * allowed}{report_line(report)}"
    return f"{report_line(report)} An earlier export had the same content, so that stops nothing."


def refusal_message(report: Report, version: str | None) -> str:
    """Return the error message for a blocked export, with its findings and how to fix them."""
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
    """Format the unreviewed findings, with one line for each case and each shared text."""
    cases = [case_line(each, show_held_out=show_held_out) for each in report.unreviewed]
    return [*cases, *dict.fromkeys(map(shared_line, report.unreviewed_shared))]


def case_line(case: CaseReport, *, show_held_out: bool = False) -> str:
    """Format one case's unreviewed findings. A held-out case shows only their number by default."""
    found = case.findings
    name = case.name + " (a change to it waits for review)" * (case.state == State.CHANGE_PENDING)
    if case.held_out and not show_held_out:
        return f"{name}: {count(len(found.unreviewed), 'finding')}"
    notes = dict.fromkeys(found.in_id, ", in its id")
    notes |= dict.fromkeys(found.in_label, ", in its label")
    listed = (f"{each.text} ({each.kind}{notes.get(each, '')})" for each in found.unreviewed)
    return f"{name}: {'; '.join(listed)}"


def shared_line(shared: SharedReport) -> str:
    """Format one shared text's findings, after the place where the text appears."""
    listed = (f"{each.text} ({each.kind})" for each in shared.findings)
    return f"{shared.source.place}: {'; '.join(listed)}"


def findings_line(findings: Sequence[Finding]) -> str:
    """List the findings' texts in one line."""
    return listing(each.text for each in findings)


def label_warning(words: Sequence[Finding]) -> str:
    """Return the warning that a case's label contains words of a personal name."""
    return (
        f"Its label has {listing(f'“{each.text}”' for each in words)}, which is also in a name. "
        "Edit the label if that word is the person's, and otherwise keep the word."
    )


def replacement_line(replacement: Replacement) -> str:
    """Format a replacement as "original → invented"."""
    return f"{replacement.finding.text} → {replacement.invented}"
