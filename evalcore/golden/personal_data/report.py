"""The findings of a whole suite, and of what an export holds. No model runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.files.manifest import Manifest
from evalcore.golden.criteria import known_versions, without_criteria
from evalcore.golden.personal_data.finding import Finding, id_words
from evalcore.golden.personal_data.findings import CaseFindings, findings_in
from evalcore.golden.personal_data.records import Review, Scan, SharedScan
from evalcore.golden.personal_data.replacing import replaced_suggestions, with_kept
from evalcore.golden.personal_data.shared import SharedText, shared_findings, shared_texts
from evalcore.golden.records import case_rows, content, same, suggestions_of
from evalcore.golden.suggestions.suggestion import Suggestion
from evalcore.store.suites import Suite
from evalcore.store.tables import LIVE, CaseRow, State, VersionRow


@dataclass(frozen=True)
class CaseReport:
    """One case's findings. `name` is its id or, if it is held out, its number."""

    case: Case
    key: int
    name: str
    state: State
    held_out: bool
    findings: CaseFindings
    suggestions: Sequence[Suggestion] = ()
    is_exempt: bool = False
    """Whether the same content was exported before exports were checked."""

    def to_json(self, *, show_held_out: bool = False) -> dict[str, Any]:
        """Return its unreviewed findings. Those of a held-out case have only their kind."""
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
        """The part that can stop an export."""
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


def live_report(suite: Suite, patterns: Mapping[str, str]) -> list[CaseReport]:
    """Report on the waiting and approved cases as they are now, with their suggestions."""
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
    suite: Suite, cases: Sequence[Case], manifest: Manifest | None, patterns: Mapping[str, str]
) -> Report:
    """Report on cases as they are exported, from any version, and on their manifest."""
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
    unread = set(scan.unread(each.prose for each in sources))
    return Report(
        reports,
        [
            SharedReport(
                each,
                shared_findings(each, scan, patterns, names),
                each.prose not in unread,
                each.text in exempt_texts,
            )
            for each in sources
        ],
    )


def _case_report(
    row: CaseRow, case: Case, patterns: Mapping[str, str], exempt: Mapping[str, list[Case]]
) -> CaseReport:
    """Report on a revision. What is kept as not personal now is kept in earlier ones too."""
    is_exempt = any(same(case, earlier) for earlier in exempt.get(row.id, ()))
    kept = Review.of(case).not_personal
    if newly_kept := set(Review.of(content(row, row.approved_revision)).not_personal) - set(kept):
        case = with_kept(case, [*kept, *sorted(newly_kept)])
    found = findings_in(case, Scan.of(row), patterns)
    return CaseReport(case, row.key, row.name, row.state, row.held_out, found, is_exempt=is_exempt)


def _exempt(
    session: Session, suite: Suite, rows: Mapping[str, CaseRow]
) -> tuple[dict[str, list[Case]], set[str]]:
    """Return the contents by id, and the shared texts, of the versions exported unchecked."""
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
