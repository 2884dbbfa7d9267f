"""Refusing to overwrite files that hold work which the suite lacks, or has not yet approved."""

from dataclasses import replace
from pathlib import Path

from evalcore.core.errors import InputError, remedy
from evalcore.core.text import listing
from evalcore.formats.golden import GOLDEN, HOLDOUT
from evalcore.formats.manifest import Manifest
from evalcore.formats.tables.table import Table
from evalcore.workspace.cases.records import case_rows, content
from evalcore.workspace.periodic_checks import sign_offs
from evalcore.workspace.store.holdout_filter import held_out_ids
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import WAITING, State
from evalcore.workspace.sync.case_reader import WAS_ERASED
from evalcore.workspace.sync.file_merge import EXPORTED_AGAIN
from evalcore.workspace.sync.importer import Preview, compare_files, manifest_beside, preview_cases


def refuse_unmerged(suite: SuiteStore, folder: Path) -> bool:
    """Raise InputError, saying what to do, if an export would lose work in a folder's files.

    Otherwise return whether the files have edits, all of which a reviewer has decided on.
    """
    if not (tables := _tables_in(folder)):
        return False
    manifest = manifest_beside(Table(folder / GOLDEN))
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        try:
            found = compare_files(session, suite, rows, tables, manifest=manifest)
        except InputError as error:
            raise InputError(f"Nothing is exported, since a file can't be read. {error}") from None
        new = (rows[case.id] for case in found.unchanged if case.id in rows)
        edited = [each.row for each in found.file_edits if each.is_edited]
        unapproved = [row for row in new if row.state == State.PENDING and not row.was_approved]
        waiting = [row.name for row in (*edited, *unapproved) if row.state in WAITING]
    if unread := [str(row) for row in found.rejected if row.reason != WAS_ERASED]:
        raise InputError(f"Nothing is exported, since a case can't be read: {listing(unread, 3)}")
    if lacking := _lacking_cases(found) + _lacking_records(suite, manifest):
        how = remedy(terminal=f"Run `evalcore cases import {folder}`", app="Take in the changes")
        raise InputError(
            f"Nothing is exported, since the files have work that this suite lacks: "
            f"{listing(lacking)}. {how}, review what it brings, and export again."
        )
    if waiting:
        raise InputError(
            "Nothing is exported, since changes that came from the files wait for review: "
            f"{listing(waiting)}. Approve or reject them, and export again."
        )
    return bool(edited)


def note_overwrite(suite: SuiteStore, folder: Path, by: str) -> None:
    """Record that a folder's edits are about to be replaced, so that making one again is news."""
    with suite.writing() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        manifest = manifest_beside(Table(folder / GOLDEN))
        found = compare_files(session, suite, rows, _tables_in(folder), manifest=manifest)
        for each in found.file_edits:
            if each.is_edited and each.row.approved_revision == each.exported:
                restored = replace(each, case=content(each.row, each.exported))
                restored.record(by, EXPORTED_AGAIN)


def refuse_edited(suite: SuiteStore, sheet: Path) -> None:
    """Raise InputError if an existing spreadsheet has edits that the suite has not imported."""
    if not sheet.is_file():
        return
    try:
        found = preview_cases(suite, Table(sheet))
        unread = (row for row in found.rejected if row.reason != WAS_ERASED)
        lacking = _lacking_cases(found) + [f"line {row.line}" for row in unread]
    except InputError:
        lacking = ["a file that can't be read"]
    if lacking:
        raise InputError(
            f"{sheet} has work that this suite lacks: {listing(lacking)}. Import it or delete it "
            "first, or write to another file."
        )


def _tables_in(folder: Path) -> list[Table]:
    return [Table(folder / name) for name in (GOLDEN, HOLDOUT) if (folder / name).is_file()]


def _lacking_cases(found: Preview) -> list[str]:
    """Describe each new, edited or deleted case that an import would bring."""
    lacking = ["a held-out case" if case.split == "holdout" else case.id for case in found.new]
    lacking += [edit.name for edit in (*found.changed, *found.conflicts)]
    return lacking + [f"the deletion of {each.row.name}" for each in found.deleted]


def _lacking_records(suite: SuiteStore, manifest: Manifest | None) -> list[str]:
    """Describe each audit or split record in a manifest that the suite lacks."""
    if manifest is None:
        return []
    with suite.reading() as session:
        known = sign_offs(session, suite)
    lacking = [
        f"an audit by {each.signed_by}" for each in manifest.ledger.audits if each not in known
    ]
    if not held_out_ids(suite).isdisjoint(manifest.ledger.been_in_dev):
        lacking.append("the record that a held-out case has been in dev")
    return lacking
