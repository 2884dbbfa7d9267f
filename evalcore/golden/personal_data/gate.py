"""The check that all case text passes before it leaves the workspace for git or another service."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.files.manifest import Manifest
from evalcore.golden.personal_data.report import Report, export_report
from evalcore.golden.personal_data.scanning import scan_export
from evalcore.golden.personal_data.wording import refusal
from evalcore.progress import Progress, silent
from evalcore.store.suites import Suite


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

    def inspect(self, suite: Suite, cases: Sequence[Case], manifest: Manifest | None) -> Report:
        """Scan what is unscanned and not exempt, and report on everything."""
        self.report = export_report(suite, cases, manifest, self.patterns)
        checked = self.report.without_exempt
        if not self.allow and (checked.unscanned or checked.unscanned_shared):
            scan_export(suite, checked.unscanned, checked.unscanned_shared, self.progress)
            self.report = export_report(suite, cases, manifest, self.patterns)
        return self.report

    def check(
        self,
        suite: Suite,
        cases: Sequence[Case],
        manifest: Manifest | None = None,
        version: str | None = None,
    ) -> None:
        """Raise InputError with the list of findings, if these cases may not leave."""
        checked = self.inspect(suite, cases, manifest).without_exempt
        if checked.has_findings and not self.allow:
            raise InputError(refusal(checked, version))
