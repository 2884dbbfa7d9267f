"""Previewing and importing files of cases."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.disk import parse_json, read_text, read_versioned
from evalcore.core.errors import InputError, remedy
from evalcore.core.text import count, listing, shorten
from evalcore.formats.columns import ColumnMapping
from evalcore.formats.golden import GOLDEN, HOLDOUT, MANIFEST
from evalcore.formats.manifest import Manifest
from evalcore.formats.tables.rows import ImportReport, Rejected
from evalcore.formats.tables.table import Table
from evalcore.workspace.cases import families
from evalcore.workspace.cases.differences import Change, Merge, changed_fields, changes
from evalcore.workspace.cases.drafts import REVIEW_DRAFTS, CaseDraft
from evalcore.workspace.cases.lifecycle import new_row, resubmit
from evalcore.workspace.cases.records import (
    DELETED_IN_FILE,
    IN_FILE,
    RevisionSource,
    author_of,
    case_rows,
    content,
    queue_ends,
    revise,
    revision_with,
    same,
    set_aside,
)
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import LIVE, CaseRow
from evalcore.workspace.sync.case_reader import WAS_ERASED, CaseReader, ReadCase
from evalcore.workspace.sync.file_merge import Exports, FileEdit
from evalcore.workspace.sync.spreadsheets import (
    SheetRow,
    edits_left_standing,
    is_alike,
    match_added_rows,
    merge_row,
)

KeptFields = Mapping[str, Collection[str]]
"""How conflicts are settled: for each case, the fields in which the sheet's value wins."""


@dataclass(frozen=True)
class Edit:
    """A change that a file makes to an existing case."""

    name: str
    case: Case
    changes: list[Change]


@dataclass(frozen=True)
class Conflict(Edit):
    """A file's edit of a field that someone else changed too, or of a withdrawn case.

    `merge` is what can be applied. It is None for a case that was rejected or retired. `fields`
    are the fields that are not applied, and `notice` tells the user so.
    """

    merge: Merge | None
    held_out: bool
    fields: list[str]
    is_partly_applied: bool
    notice: Rejected


@dataclass
class CaseImportReport(ImportReport):
    """The outcome of importing cases. A row in conflict is imported if any of its edits is."""

    conflicts: list[dict[str, str | list[str]]] = field(default_factory=list)
    """The `id` of each case in conflict, with the `fields` that were not applied."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The suite's id for each row whose own id is another case's."""
    deleted: list[str] = field(default_factory=list)
    """The cases that were deleted from an export, and are now proposed for retirement."""


@dataclass
class Preview:
    """What importing a file would change.

    Every row of the file is in exactly one of the first five lists. Held-out changes aren't shown.
    """

    new: list[Case] = field(default_factory=list)
    changed: list[Edit] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unchanged: list[Case] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    sheet_rows: dict[str, SheetRow] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    file_edits: list[FileEdit] = field(default_factory=list)
    """Each case that the suite exported, as the files have it now."""

    @property
    def deleted(self) -> list[FileEdit]:
        return [each for each in self.file_edits if each.case is None and each.is_new]

    def report(self) -> CaseImportReport:
        """Summarize the preview as the report of an import."""
        merged = [each.notice for each in self.conflicts if each.is_partly_applied]
        refused = [each.notice for each in self.conflicts if not each.is_partly_applied]
        deleted = [each.row.name for each in self.deleted]
        retiring = f"Deleted from the files, so proposed for retirement: {listing(deleted)}."
        return CaseImportReport(
            imported=len(self.new) + len(self.changed) + len(merged),
            already_present=len(self.unchanged),
            rejected=self.rejected + refused,
            warnings=[*map(str, merged), *self.warnings, *([retiring] if deleted else [])],
            deleted=deleted,
            conflicts=[{"id": each.name, "fields": each.fields} for each in self.conflicts],
            renamed=self.renamed,
        )


def preview_cases(
    suite: SuiteStore, *tables: Table, by: str = "", mapping: ColumnMapping | None = None
) -> Preview:
    """Return what importing these files would change, without changing anything."""
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        manifest = manifest_beside(tables[0])
        return compare_files(session, suite, rows, tables, by, mapping=mapping, manifest=manifest)


def manifest_beside(table: Table) -> Manifest | None:
    """Return the manifest of the export that a file on disk is part of, if it has a valid one."""
    if table.content is None and table.path.name in (GOLDEN, HOLDOUT):
        with suppress(InputError):
            document = parse_json(read_text(table.path.with_name(MANIFEST)), MANIFEST)
            return read_versioned(Manifest, document, MANIFEST, "a manifest")
    return None


def import_cases(
    suite: SuiteStore,
    table: Table,
    by: str,
    mapping: ColumnMapping | None = None,
    keep_mine: KeptFields | None = None,
) -> CaseImportReport:
    """Import a file of cases. New and changed ones arrive pending."""
    by, why = require_reviewer(by), f"Imported from {table.path.name}."
    with suite.writing() as session:
        return import_tables(
            session,
            suite,
            [table],
            by,
            why,
            mapping=mapping,
            keep_mine=keep_mine,
            manifest=manifest_beside(table),
        )


def import_tables(
    session: Session,
    suite: SuiteStore,
    tables: Sequence[Table],
    by: str,
    why: str,
    *,
    mapping: ColumnMapping | None = None,
    keep_mine: KeptFields | None = None,
    manifest: Manifest | None = None,
) -> CaseImportReport:
    """Import files of cases in the caller's transaction, recording `why` on each revision."""
    rows = {row.id: row for row in case_rows(session, suite)}
    preview = compare_files(
        session, suite, rows, tables, by, mapping=mapping, keep_mine=keep_mine, manifest=manifest
    )
    report, positions = preview.report(), itertools.count(queue_ends(session, suite)[1])
    file_edits = {each.row.id: each for each in preview.file_edits if each.is_new}
    bases = {name: each.base for name, each in file_edits.items()}

    def source(case: Case) -> RevisionSource | None:
        return preview.sheet_rows[case.id].source if case.id in preview.sheet_rows else None

    def propose(case: Case) -> None:
        row = rows[case.id]
        revise(row, case, by, why, source(case))
        resubmit(session, row, by, why, next(positions))
        row.family = row.family or case.family

    for case in preview.new:
        rows[case.id] = new_row(suite, case, by, why, next(positions), source(case))
        session.add(rows[case.id])
    for edit in preview.changed:
        propose(edit.case)
    for conflict in preview.conflicts:
        row = rows[conflict.case.id]
        if conflict.merge and (conflict.is_partly_applied or row.id in file_edits):
            propose(conflict.merge.case)
        if row.id not in file_edits:
            base = preview.sheet_rows[row.id].revision or 1
            set_aside(row, conflict.case, base, by, f"{why} It came too late to apply.")
        elif conflict.merge:  # Review shows a draft's conflicts, with both values to choose from.
            REVIEW_DRAFTS.save(row, CaseDraft(conflict.case, bases[row.id]), IN_FILE)
    for each in file_edits.values():
        each.record(by, f"As it is in the files. {why}")
        if each.case is None:
            resubmit(session, each.row, by, DELETED_IN_FILE, next(positions))
    session.flush()
    read = *preview.new, *preview.unchanged, *(edit.case for edit in preview.changed)
    families.keep_in_dev(session, suite, [rows[case.id] for case in read if case.split == "dev"])
    return report


def compare_files(
    session: Session,
    suite: SuiteStore,
    rows: Mapping[str, CaseRow],
    tables: Sequence[Table],
    by: str = "",
    *,
    mapping: ColumnMapping | None = None,
    keep_mine: KeptFields | None = None,
    manifest: Manifest | None = None,
) -> Preview:
    """List each case of the files as new, changed, unchanged or in conflict."""
    exports = Exports.of(session, suite, manifest)
    contents = CaseReader.of(session, suite, rows).read(tables, mapping, exports.named_by_manifest)
    preview = Preview(rejected=list(contents.rejected), renamed=contents.renamed)
    sheet_rows = [each.sheet_row for each in contents.cases if each.sheet_row]
    matches = match_added_rows(sheet_rows, rows, by)
    seen, replaced = set(), []
    for each in contents.cases:
        case, sent, row = each.case, each.sheet_row, rows.get(each.id)
        if sent and case.id in matches:
            row = matches[case.id]
            sent = replace(sent, case=case.edit(id=row.id))
        if sent:
            preview.sheet_rows[sent.case.id] = sent
        if case.id in seen:
            preview.unchanged.append(case)  # It repeats an earlier row.
        elif row is None:
            preview.new.append(case)
        elif sent:
            _classify_sheet_row(preview, row, sent, by, (keep_mine or {}).get(row.id))
        elif (each.is_own_format or manifest) and (edit := exports.edit_of(row, case)):
            _classify_file_edit(preview, edit, each, (keep_mine or {}).get(row.id, ()))
        elif revision_with(row, case):
            preview.unchanged.append(case)  # So that a second import reverses nobody's edits.
        else:
            preview.changed.append(Edit(row.name, case, _visible_changes(row, content(row), case)))
            is_plain_edit = each.is_own_format and is_alike(content(row), case)
            replaced += [] if is_plain_edit else [row.name]
        seen.add(case.id)
    if not contents.rejected or all(row.reason == WAS_ERASED for row in contents.rejected):
        splits = {"holdout" if table.path.name == HOLDOUT else "dev" for table in tables}
        in_dev = set(manifest.ledger.been_in_dev if manifest else ())
        absent = (rows[name] for name in sorted(rows.keys() - seen))
        expected = (row for row in absent if ("dev" if row.id in in_dev else "holdout") in splits)
        preview.file_edits += exports.deletions(expected)
    if renames := [f"{old} as {new}" for old, new in preview.renamed.items() if new not in rows]:
        preview.warnings.append(
            "Added under a new id, since a case with another question has the row's own: "
            f"{listing(renames, 5)}. The suite's cases stay as they are."
        )
    if replaced:
        preview.warnings.append(
            f"The file changes {count(len(replaced), 'case')} that the suite has: "
            f"{listing(replaced, 5)}. Each keeps its earlier content in its history."
        )
    preview.warnings += contents.warnings
    return preview


def _classify_file_edit(
    preview: Preview, edit: FileEdit, read: ReadCase, keep_mine: Collection[str]
) -> None:
    """Add an exported case to the preview as unchanged, changed or in conflict."""
    row, sent = edit.row, edit.case or read.case
    preview.file_edits.append(edit)
    if not edit.is_new:
        preview.unchanged.append(sent)
        return
    merged, current = edit.merge, content(row)
    case = merged.resolved(keep_mine).with_fields_of(sent, ["split", "family"])
    unsettled = [each for each in merged.conflicts if each.field not in keep_mine]
    is_withdrawn = row.state not in LIVE
    if not (unsettled or is_withdrawn):
        if same(case, current):
            preview.unchanged.append(sent)
        else:
            preview.changed.append(Edit(row.name, case, _visible_changes(row, current, case)))
        return
    base = content(row, edit.base)
    fields = changed_fields(base, sent) if is_withdrawn else [each.field for each in unsettled]
    choose = remedy(
        terminal="Choose in Review, or set it with `evalcore cases edit ID` and approve it by id",
        app="Choose between the two values in Review",
    )
    reason = f"the suite and the file both changed the {listing(fields)} of {row.name}. {choose}"
    if is_withdrawn:
        reason = f"{row.name} was {row.state.status}. The file's edit is kept in its history"
    conflict = Conflict(
        row.name,
        sent,
        _visible_changes(row, base, sent),
        merge=None if is_withdrawn else Merge(case, unsettled),
        held_out=row.held_out,
        fields=fields,
        is_partly_applied=not is_withdrawn and not same(case, current),
        notice=Rejected(read.file, read.line, f"conflict: {reason}"),
    )
    preview.conflicts.append(conflict)


def _classify_sheet_row(
    preview: Preview, row: CaseRow, sent: SheetRow, by: str, keep_mine: Collection[str] | None
) -> None:
    """Add a spreadsheet's row to the preview as unchanged, changed or in conflict."""
    current, status, merged = content(row), row.state.status, merge_row(row, sent, by)
    case = merged.resolved(keep_mine or ())
    unsettled = [each for each in merged.conflicts if each.field not in (keep_mine or ())]
    for name, sheet in sorted(edits_left_standing(row, sent, by).items()):
        preview.warnings.append(
            f"{row.name} keeps the {name} that {sheet} gave it. To take that back, give this file "
            "the same name, or edit the case."
        )
    if not unsettled and same(case, current):
        preview.unchanged.append(sent.case)
        if sent.revision and sent.status.strip().lower() not in (status, "pending", "approved"):
            preview.warnings.append(f"The status of {row.id} is not read from a spreadsheet.")
        return
    if sent.revision is None:
        preview.warnings.append(_correction_warning(row, sent))
    is_withdrawn = row.state not in LIVE and sent.status != status
    if not (unsettled or is_withdrawn):
        case = case.with_fields_of(sent.case, ["split", "family"])
        preview.changed.append(Edit(row.name, case, _visible_changes(row, current, case)))
        return
    edited = content(row, sent.revision or 1)
    applied = [] if is_withdrawn else changed_fields(current, case)
    if is_withdrawn:
        fields = changed_fields(edited, sent.case)
        event, outcome = f"{row.id} was {status}", "That stands"
    else:
        fields = [each.field for each in unsettled]
        event = f"{author_of(row, row.revision)} changed {row.id}"
        outcome = f"Their {listing(fields)} stays"
        outcome += f", this row's {listing(applied)} goes to review" if applied else ""
    reason = (
        f"conflict: {event} after the spreadsheet was downloaded. "
        f"{outcome}, and the whole row is kept in the case's history"
    )
    conflict = Conflict(
        row.name,
        sent.case,
        _visible_changes(row, edited, sent.case),
        merge=None if is_withdrawn else Merge(case, unsettled),
        held_out=row.held_out,
        fields=fields,
        is_partly_applied=bool(applied),
        notice=Rejected(sent.file, sent.line, reason),
    )
    preview.conflicts.append(conflict)


def _correction_warning(row: CaseRow, sent: SheetRow) -> str:
    """Say that a row with no id is treated as a correction of an earlier upload's case."""
    message = "" if row.held_out else f" (“{shorten(content(row).input)}”)"
    return (
        f"Line {sent.line} of {sent.sheet} has no id, and is taken as a correction of "
        f"{row.name}{message}, which an earlier upload added. The case's history keeps both."
    )


def _visible_changes(row: CaseRow, before: Case, after: Case) -> list[Change]:
    """Return the changes to show: none for a held-out case, and never the split or family."""
    listed = [] if row.held_out else changes(before, after)
    return [change for change in listed if change.field not in ("split", "family")]
