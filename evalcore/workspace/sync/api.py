"""The operations of `suite.files`, `suite.versions` and `suite.sources`."""

from evalcore.formats.other_tools.columns import ColumnMapping
from evalcore.formats.tables.rows import ImportReport
from evalcore.formats.tables.table import Table
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.privacy.report import PersonalDataGate
from evalcore.workspace.sync import export as sync_export
from evalcore.workspace.sync import (
    importer,
    other_tools,
    overwrite_guard,
    pull,
    restore,
    spreadsheets,
    versions,
)
from evalcore.workspace.sync import push as sync_push
from evalcore.workspace.sync import refresh as sync_refresh
from evalcore.workspace.sync.export import Export
from evalcore.workspace.sync.importer import CaseImportReport, KeptFields, Preview
from evalcore.workspace.sync.other_tools import is_current
from evalcore.workspace.sync.platforms import PLATFORMS, connected
from evalcore.workspace.sync.platforms.platform import Platform
from evalcore.workspace.sync.pull import Pull
from evalcore.workspace.sync.push import Push
from evalcore.workspace.sync.refresh import SIZE, Refresh
from evalcore.workspace.sync.restore import is_export
from evalcore.workspace.sync.versions import Version

__all__ = [
    "PLATFORMS",
    "Export",
    "Preview",
    "Pull",
    "Version",
    "connected",
    "is_current",
    "is_export",
]
"""The types, constants and pure functions that callers of these operations need."""


class FileOperations(Operations):
    """Export and import the set as files: evalcore's own, spreadsheets and other tools'."""

    @operation("reviewer")
    def export(self, gate: PersonalDataGate | None = None) -> Export:
        """Export the set. The version goes up by one whenever the content has changed."""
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
    def restore_export(self, source: Table) -> ImportReport:
        """Import an export with its approvals. A case edited in the files since arrives pending."""
        return restore.restore_export(self._store, source, self._reviewer)

    case_sheet = delegate(spreadsheets.case_sheet, "viewer")
    export_for = delegate(other_tools.export_for, "viewer")
    keep_unknown_work = delegate(overwrite_guard.keep_unknown_work, "viewer")
    preview_export = delegate(sync_export.preview, "viewer")
    refuse_edited = delegate(overwrite_guard.refuse_edited, "viewer")
    sheet_warnings = delegate(spreadsheets.sheet_warnings, "viewer")
    stale_files = delegate(sync_export.stale_files, "viewer")


class VersionOperations(Operations):
    """Name, compare and export the versions of the set."""

    @operation("reviewer")
    def export(self, version: str, gate: PersonalDataGate | None = None) -> Export:
        """Give the same bytes as at the time, unless personal data has been erased since."""
        return versions.export_version(self._store, version, self._reviewer, gate)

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
        self, platform: Platform, version: str | None = None, gate: PersonalDataGate | None = None
    ) -> Push:
        """Add, change and remove this suite's examples. With nothing to change, only read."""
        return sync_push.push_cases(self._store, platform, self._reviewer, version, gate)

    @operation("reviewer")
    def refresh(self, size: int = SIZE) -> Refresh:
        return sync_refresh.refresh(
            self._store, self._settings, self._reviewer, size, self._progress
        )

    checkpoint = delegate(pull.load_checkpoint, "viewer")
    latest_digest = delegate(sync_refresh.latest_digest, "viewer")
