"""The operations of `suite.privacy`."""

from collections.abc import Sequence, Set
from typing import Any

from evalcore.core.cases import Case
from evalcore.formats.manifest import Manifest
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.privacy import decisions, erasure, replacement
from evalcore.workspace.privacy import report as privacy_report
from evalcore.workspace.privacy import scan as privacy_scan
from evalcore.workspace.privacy.detection import CaseFindings, findings_in
from evalcore.workspace.privacy.erasure_plan import Erasure
from evalcore.workspace.privacy.erasure_scope import Subject
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.privacy.replacement import (
    needs_new_id,
    replaced_response,
    replacements_in,
    restore_originals,
    with_kept,
)
from evalcore.workspace.privacy.report import (
    MOST_LISTED,
    CaseReport,
    PersonalDataGate,
    Report,
    export_line,
    finding_lines,
    findings_line,
    label_warning,
    replacement_line,
    report_line,
    shared_line,
)

__all__ = [
    "MOST_LISTED",
    "CaseFindings",
    "Redactor",
    "Report",
    "Scan",
    "Subject",
    "export_line",
    "finding_lines",
    "findings_in",
    "findings_line",
    "label_warning",
    "needs_new_id",
    "replaced_response",
    "replacement_line",
    "replacements_in",
    "report_line",
    "restore_originals",
    "shared_line",
    "with_kept",
]
"""The types, constants and pure functions that callers of these operations need."""


class PrivacyOperations(Operations):
    """Find and replace personal data in cases, and erase a person's data."""

    @operation("viewer")
    def report(self) -> list[CaseReport]:
        """Return the findings of each waiting or approved case."""
        return privacy_report.live_report(self._store, self._settings.redaction.patterns)

    @operation("viewer")
    def masked(self, value: Any, reviewed: Case | None = None) -> Any:
        """Return JSON data with placeholders for its personal data, except what a case has kept."""
        return privacy_scan.masked(value, self._settings.redaction.patterns, reviewed)

    @operation("viewer")
    def inspect_export(self, cases: Sequence[Case], manifest: Manifest) -> Report:
        """Return the findings of an export. For a person who may export, scan what is unscanned."""
        is_viewer = self._context.role == "viewer"
        gate = PersonalDataGate(self._settings.redaction.patterns, self._progress, is_viewer)
        return gate.inspect(self._store, cases, manifest)

    @operation("reviewer")
    def decide(self, report: Report, keep: Set[str], *, replace: bool) -> int:
        """Keep these findings and, if asked, replace the others. Return how many cases changed."""
        patterns = self._settings.redaction.patterns
        return decisions.decide(
            self._store, report, keep, patterns, self._reviewer, replace=replace
        )

    @operation("reviewer")
    def scan(self) -> int:
        return privacy_scan.scan_cases(self._store, self._progress)

    @operation("reviewer")
    def reopen_cases(self, reports: Sequence[CaseReport]) -> int:
        """Put approved cases first in the queue, and return how many. They stay in the set."""
        return decisions.reopen_cases(self._store, reports, self._reviewer)

    @operation("admin")
    def erase(
        self, subject: Subject, reason: str = "", previewed: Erasure | None = None
    ) -> Erasure:
        """Erase logs and all that was made from them. Keyed hashes stay, to bar a new import."""
        return erasure.erase(self._store, subject, self._reviewer, reason, previewed)

    finish_erasure = delegate(erasure.finish, "admin")
    has_unfinished_erasure = delegate(erasure.is_unfinished, "viewer")
    preview_erasure = delegate(erasure.preview, "admin")
    replace_findings = delegate(replacement.replace_findings, "reviewer")

    subject_of_logs = delegate(Subject.of_ids, "admin")
    subject_of_user = delegate(Subject.of_user, "admin")
