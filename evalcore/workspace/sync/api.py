"""The operations of `suite.files`, `suite.repository`, `suite.versions` and `suite.sources`."""

from dataclasses import dataclass
from pathlib import Path

from evalcore.formats.baseline import follow_export
from evalcore.formats.columns import ColumnMapping
from evalcore.formats.other_tools.conversion import ForeignFile, OtherTool
from evalcore.formats.tables.table import Table
from evalcore.workspace.operations import Context, Operations, delegate, operation
from evalcore.workspace.privacy.report import PersonalDataGate, Report
from evalcore.workspace.sync import export as sync_export
from evalcore.workspace.sync import (
    importer,
    other_tools,
    overwrite_guard,
    pull,
    repository,
    restore,
    spreadsheets,
    versions,
)
from evalcore.workspace.sync import other_tools as sync_push
from evalcore.workspace.sync import refresh as sync_refresh
from evalcore.workspace.sync.export import Export
from evalcore.workspace.sync.importer import CaseImportReport, KeptFields, Preview
from evalcore.workspace.sync.other_tools import Push, is_current
from evalcore.workspace.sync.platforms import PLATFORMS, connect
from evalcore.workspace.sync.refresh import SIZE, Refresh
from evalcore.workspace.sync.repository import Sent
from evalcore.workspace.sync.restore import is_export
from evalcore.workspace.sync.versions import Version

__all__ = [
    "PLATFORMS",
    "CaseImportReport",
    "Export",
    "Preview",
    "Version",
    "is_current",
    "is_export",
]
"""The types, constants and pure functions that callers of these operations need."""


@dataclass(frozen=True)
class ExportReport:
    """What an export to a folder wrote, and what its user should know."""

    export: Export
    personal_data: Report
    moved_to_dev: int
    """How many held-out cases moved, because a dev case's history has their question."""
    updated_baselines: list[Path]
    categories_without_dev_cases: list[str]


def _gate(context: Context, allow_personal_data: bool) -> PersonalDataGate:
    patterns = context.settings.redaction.patterns
    return PersonalDataGate(patterns, context.progress, allow_personal_data)


class FileOperations(Operations):
    """Export and import the set as files: evalcore's own, spreadsheets and other tools'."""

    @operation("reviewer")
    def write_export(
        self, folder: Path, version: str | None, allow_personal_data: bool
    ) -> ExportReport:
        """Write the set, or an earlier version, to a folder. `Suite.export` is the short form."""
        cases, gate = self._suite.cases, _gate(self._context, allow_personal_data)
        moved = cases.link_histories()
        has_edits = overwrite_guard.refuse_unmerged(self._store, folder)
        export = self._export(version, gate)
        if has_edits:
            overwrite_guard.note_overwrite(self._store, folder, self._reviewer)
        export.save(folder)
        baselines = filter(None, [self._settings.baseline_path, folder / "baseline.json"])
        updated = [path for path in baselines if not version and follow_export(path, export.cases)]
        untested = [] if version else cases.categories_without_dev_cases()
        return ExportReport(export, gate.report, moved, updated, untested)

    @operation("reviewer")
    def export_zip(self, version: str | None = None) -> bytes:
        """Return an export of the set, or of an earlier version, as a zip file."""
        return self._export(version, _gate(self._context, False)).zipped()

    @operation("reviewer")
    def export_for(
        self, tool: OtherTool, version: str | None = None, allow_personal_data: bool = False
    ) -> tuple[ForeignFile, Report]:
        """Return the dev split in another tool's format, with its findings of personal data."""
        gate = _gate(self._context, allow_personal_data)
        return other_tools.export_for(self._store, tool, version, gate), gate.report

    def _export(self, version: str | None, gate: PersonalDataGate) -> Export:
        if version:
            return versions.export_version(self._store, version, self._reviewer, gate)
        return sync_export.export(self._store, self._reviewer, gate)

    @operation("reviewer")
    def import_cases(
        self,
        table: Table,
        mapping: ColumnMapping | None = None,
        keep_mine: KeptFields | None = None,
    ) -> CaseImportReport:
        """Import a file of cases. New and changed ones arrive pending."""
        return importer.import_cases(self._store, table, self._reviewer, mapping, keep_mine)

    @operation("reviewer")
    def preview_import(self, *tables: Table, mapping: ColumnMapping | None = None) -> Preview:
        return importer.preview_cases(self._store, *tables, by=self._reviewer, mapping=mapping)

    @operation("reviewer")
    def restore_export(self, source: Table) -> CaseImportReport:
        """Import an export with its approvals. A case edited in the files since arrives pending."""
        return restore.restore_export(self._store, source, self._reviewer)

    case_sheet = delegate(spreadsheets.case_sheet, "viewer")
    preview_export = delegate(sync_export.preview, "viewer")
    refuse_edited = delegate(overwrite_guard.refuse_edited, "viewer")
    sheet_warnings = delegate(spreadsheets.sheet_warnings, "viewer")
    stale_files = delegate(sync_export.stale_files, "viewer")


class RepositoryOperations(Operations):
    """Exchange the set with the git repository that the settings name."""

    @operation("reviewer")
    def take_in(self, branch: str | None = None) -> CaseImportReport:
        """Import what changed in the repository. Its edits and deletions wait for review."""
        self._progress("Reading the repository", 0, 1)
        return repository.take_in(self._store, self._settings, self._reviewer, branch)

    @operation("reviewer")
    def send(self, base: str | None = None) -> Sent:
        """Push the set to a new branch off `base`, and on GitHub open a pull request."""
        self._progress("Sending the set", 0, 1)
        # The baseline that the settings name is this machine's, and not the clone's.
        gate = self._settings.gate.model_copy(update={"baseline": None})
        suite = self._suite.using(settings=self._settings.model_copy(update={"gate": gate}))
        return repository.send(
            self._store,
            self._settings,
            self._reviewer,
            lambda folder: suite.export(folder).export,
            base,
        )


class VersionOperations(Operations):
    """Name, compare and export the versions of the set."""

    @operation("reviewer")
    def freeze(self, name: str, note: str) -> Version:
        return versions.freeze(self._store, name, note, self._reviewer)

    compare = delegate(versions.compare_versions, "viewer")
    preview = delegate(versions.preview_version, "viewer")
    list = delegate(versions.list_versions, "viewer")


class SourceOperations(Operations):
    """Pull logs from tracing platforms, and push cases to them."""

    @operation("reviewer")
    def push(
        self,
        source: str,
        dataset: str | None = None,
        version: str | None = None,
        allow_personal_data: bool = False,
    ) -> tuple[Push, Report]:
        """Make a platform's data set equal to the dev split, and report on its personal data."""
        gate = _gate(self._context, allow_personal_data)
        self._progress("Sending the cases", 0, 1)
        with connect(source, self._settings, dataset=dataset) as platform:
            push = sync_push.push_cases(self._store, platform, self._reviewer, version, gate)
        return push, gate.report

    @operation("reviewer")
    def refresh(self, size: int = SIZE) -> Refresh:
        return sync_refresh.refresh(
            self._store, self._settings, self._reviewer, size, self._progress
        )

    checkpoint = delegate(pull.load_checkpoint, "viewer")
    latest_digest = delegate(sync_refresh.latest_digest, "viewer")
