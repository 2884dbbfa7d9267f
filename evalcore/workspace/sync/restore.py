"""Importing an exported folder or zip, with the approvals and records of its manifest."""

import io
import zipfile
from collections.abc import Iterable
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from sqlalchemy.orm import Session

from evalcore.core.cases import Case
from evalcore.core.disk import parse_json, read_text, read_versioned
from evalcore.core.errors import InputError
from evalcore.core.text import listing
from evalcore.formats.golden import GOLDEN, HOLDOUT, MANIFEST, read_cases
from evalcore.formats.manifest import Manifest
from evalcore.formats.tables.table import Table
from evalcore.models.hub import check_hub_id
from evalcore.workspace.cases import families, lifecycle
from evalcore.workspace.cases.criteria import add_version, known_versions
from evalcore.workspace.cases.family_links import linking_texts
from evalcore.workspace.cases.records import AUTOMATIC, REVIEW, case_rows, content, record
from evalcore.workspace.cases.renames import follow_renames
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.suites import Profile, SuiteStore, require_reviewer
from evalcore.workspace.store.tables import WAITING, CaseRow, now
from evalcore.workspace.sync.export import record_version
from evalcore.workspace.sync.file_merge import Exports
from evalcore.workspace.sync.importer import CaseImportReport, import_tables
from evalcore.workspace.sync.ledger import approval_hash
from evalcore.workspace.topics.categories.catalogue import CategoryList

MAX_ZIPPED_FILE_BYTES = 500_000_000


def is_export(source: Table) -> bool:
    """Return whether the source is a folder or a zip file, and so an exported set."""
    return source.path.suffix.lower() == ".zip" or (source.content is None and source.path.is_dir())


def restore_export(suite: SuiteStore, source: Table, by: str) -> CaseImportReport:
    """Import an export with its approvals. What was edited in the files since waits for review.

    Anyone can write any name in a manifest. So with login on, its approvals are recorded under
    the signed-in person, and its audit sign-offs are left out.
    """
    document = parse_json(_read(source, MANIFEST), MANIFEST)
    manifest = read_versioned(Manifest, document, MANIFEST, "a manifest")
    profile = Profile().override(**manifest.settings)
    check_hub_id(profile.link_encoder)
    is_left_out = (
        source.content is None and source.path.is_dir() and not (source.path / HOLDOUT).exists()
    )
    names = [GOLDEN] if is_left_out else [GOLDEN, HOLDOUT]
    tables = [Table(Path(name), _read(source, name).encode()) for name in names]
    cases = [case for table in tables for case in read_cases(table) if isinstance(case, Case)]
    families.cache_vectors(suite, (text for case in cases for text in linking_texts(case)))
    with suite.writing() as session:
        follow_renames(session, suite, cases, require_reviewer(by))
        own, rows = suite.row(session), case_rows(session, suite)
        is_empty, tombstones = not rows, Tombstones(session, suite)
        if is_empty:
            own.profile = profile.model_dump()
            categories = CategoryList(session, suite)
            for entry in manifest.categories or ():
                row = categories.add(entry.name, named_from_logs=entry.named_from_logs)
                row.description = entry.description
        known = {each.name for each in known_versions(session, suite)}
        for criterion in manifest.criteria or ():
            if is_empty and criterion.name not in known:
                if suite.signed_in:
                    approval = {"approved_by": suite.signed_in, "approved_at": now()}
                    criterion = criterion.model_copy(update=approval)
                add_version(session, suite, criterion, f"Restored from {manifest.suite}.")
        how = "Restored from" if is_empty else "Changed in the files of"
        why = f"{how} version {manifest.version} of {manifest.suite}."
        report = import_tables(session, suite, tables, require_reviewer(by), why, manifest=manifest)

        def own_ids(names: Iterable[str]) -> set[str]:
            return {report.renamed.get(name, name) for name in map(tombstones.current_id, names)}

        in_dev = filterfalse(tombstones.new_id, own_ids(manifest.ledger.been_in_dev))
        own.dev_elsewhere = sorted({*(own.dev_elsewhere or ()), *in_dev})
        if not suite.signed_in:
            signed = [audit.model_dump(mode="json") for audit in manifest.ledger.audits]
            own.audits_elsewhere = [*(own.audits_elsewhere or ()), *signed]
        restored = _restore_approvals(session, suite, manifest, why)
        families.assign_splits(session, suite, restored)
        waiting = case_rows(session, suite, CaseRow.state.in_(WAITING))
        approved = own_ids(manifest.ledger.cases)
        if edited := [row.name for row in waiting if row.id in approved and row.why == why]:
            report.warnings.append(
                f"These are not as they were approved, so they wait for review: {listing(edited)}."
            )
        if suite.signed_in and (restored or manifest.ledger.audits):
            report.warnings.append(
                "Login can't verify the names in a file, so the approvals are recorded under "
                "yours, and no audit's sign-off is restored. Restoring on the server keeps both."
            )
        if is_empty and restored:
            done, version = record_version(session, suite, by, manifest.version)
            if done.manifest.content_hash == manifest.content_hash:
                version.name = manifest.version_name
                version.manifest = done.document if suite.signed_in else document
            else:
                version.number = done.manifest.version = manifest.version + 1
                version.manifest = done.document
            version.unchecked_manifest = document
    return report


def _restore_approvals(
    session: Session, suite: SuiteStore, manifest: Manifest, why: str
) -> list[CaseRow]:
    """Approve the pending cases whose content the manifest approved, and return them."""
    restored, exports = [], Exports.of(session, suite, manifest)
    for row in case_rows(session, suite, CaseRow.state.in_(WAITING)):
        was_exported = exports.named_by_manifest(row) in exports.revisions.get(row.id, ())
        is_edited_here = row.approved_revision and (row.why != why or was_exported)
        if row.approved_revision == row.revision or is_edited_here or REVIEW.draft(row):
            continue  # The suite's own reviewers have yet to decide on it.
        approval = manifest.ledger.cases.get(row.id)
        if approval and approval.hash == approval_hash(content(row)) and content(row).has_checks:
            row.conversation = row.conversation or approval.conversation
            by, at = approval.approved_by, approval.approved_at
            if suite.signed_in:
                by, at = suite.signed_in, now()
            lifecycle.restore_approval(session, row, by, why, at)
            if approval.verified_at != at:
                record(session, row, "verified", AUTOMATIC, why, at=approval.verified_at)
            restored.append(row)
    return restored


def _read(table: Table, name: str) -> str:
    """Return the text of one file in an exported folder or zip."""
    if table.content is None and table.path.is_dir():
        return read_text(table.path / name)
    source = table.path if table.content is None else io.BytesIO(table.content)
    try:
        with zipfile.ZipFile(source) as archive:
            entry = next(e for e in archive.infolist() if PurePosixPath(e.filename).name == name)
            if entry.file_size > MAX_ZIPPED_FILE_BYTES:
                raise InputError(f"{name} in {table.name} is larger than 500 MB.")
            return archive.read(entry).decode("utf-8-sig")
    except (OSError, RuntimeError, StopIteration, UnicodeError, zipfile.BadZipFile):
        raise InputError(f"{table.name} is not an exported set with a readable {name}.") from None
