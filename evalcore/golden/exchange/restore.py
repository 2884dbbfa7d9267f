"""Rebuilding a suite from an exported folder or its zip, approvals included."""

import io
import zipfile
from itertools import filterfalse
from pathlib import Path, PurePosixPath

from sqlalchemy.orm import Session

from evalcore.disk import parse_json, read_text, read_versioned
from evalcore.errors import InputError
from evalcore.files.golden import GOLDEN, HOLDOUT, MANIFEST, read_cases
from evalcore.files.manifest import Manifest
from evalcore.files.tables.rows import ImportReport, Rejected
from evalcore.files.tables.table import Table
from evalcore.golden import lifecycle
from evalcore.golden.criteria import add_version, known_versions
from evalcore.golden.exchange.export import record_version
from evalcore.golden.exchange.importer import import_tables
from evalcore.golden.exchange.ledger import approval_hash
from evalcore.golden.records import AUTOMATIC, case_rows, content, linking_words, record
from evalcore.golden.split import families
from evalcore.logs.tombstones import Tombstones
from evalcore.models.hub import check_hub_id
from evalcore.store.suites import Profile, Suite, require_reviewer
from evalcore.store.tables import WAITING, CaseRow
from evalcore.text import listing
from evalcore.topics.categories.catalogue import CategoryList

LARGEST_ZIPPED_FILE = 500_000_000


def is_export(source: Table) -> bool:
    return source.path.suffix.lower() == ".zip" or (source.content is None and source.path.is_dir())


def restore_export(suite: Suite, source: Table, by: str) -> ImportReport:
    """Import an export with its approvals. A case edited in the files since arrives pending."""
    document = parse_json(_read(source, MANIFEST), MANIFEST)
    manifest = read_versioned(Manifest, document, MANIFEST, "a manifest")
    profile = Profile().override(**manifest.settings)
    check_hub_id(profile.link_encoder)
    tables = [Table(Path(name), _read(source, name).encode()) for name in (GOLDEN, HOLDOUT)]
    cases = (case for table in tables for case in read_cases(table))
    families.cache_vectors(suite, (linking_words(c) for c in cases if not isinstance(c, Rejected)))
    with suite.writing() as session:
        own, rows = suite.row(session), case_rows(session, suite)
        is_empty, was_erased = not rows, Tombstones(session, suite).new_id
        if is_empty:
            own.profile = profile.model_dump()
            categories = CategoryList(session, suite)
            for entry in manifest.categories or ():
                row = categories.add(entry.name, named_from_logs=entry.named_from_logs)
                row.description = entry.description
        names = {each.name for each in known_versions(session, suite)}
        for criterion in manifest.criteria or ():
            if is_empty and criterion.name not in names:
                add_version(session, suite, criterion, f"Restored from {manifest.suite}.")
        own.dev_elsewhere = sorted(
            {*(own.dev_elsewhere or ()), *filterfalse(was_erased, manifest.ledger.been_in_dev)}
        )
        signed = [audit.model_dump(mode="json") for audit in manifest.ledger.audits]
        own.audits_elsewhere = [*(own.audits_elsewhere or ()), *signed]
        why = f"Restored from version {manifest.version} of {manifest.suite}."
        report = import_tables(session, suite, tables, require_reviewer(by), why)
        restored = _restore_approvals(session, suite, manifest, why)
        families.assign_sides(session, suite, restored)
        waiting = case_rows(session, suite, CaseRow.state.in_(WAITING))
        if edited := [row.id for row in waiting if row.id in manifest.ledger.cases]:
            report.warnings.append(
                f"These are not as they were approved, so they wait for review: {listing(edited)}."
            )
        if is_empty and restored:
            done, version = record_version(session, suite, by, manifest.version)
            if done.manifest.content_hash == manifest.content_hash:
                version.name, version.manifest = manifest.version_name, document
            else:
                version.number = done.manifest.version = manifest.version + 1
                version.manifest = done.document
            version.unchecked_manifest = document
    return report


def _restore_approvals(
    session: Session, suite: Suite, manifest: Manifest, why: str
) -> list[CaseRow]:
    restored = []
    for row in case_rows(session, suite, CaseRow.state.in_(WAITING)):
        if row.approved_revision == row.revision:
            continue  # Someone asked for it to be looked at again.
        approval = manifest.ledger.cases.get(row.id)
        if approval and approval.hash == approval_hash(content(row)) and content(row).has_checks:
            row.conversation = row.conversation or approval.conversation
            lifecycle.restore_approval(
                session, row, approval.approved_by, why, approval.approved_at
            )
            if approval.verified_at != approval.approved_at:
                record(session, row, "verified", AUTOMATIC, why, at=approval.verified_at)
            restored.append(row)
    return restored


def _read(table: Table, name: str) -> str:
    if table.content is None and table.path.is_dir():
        return read_text(table.path / name)
    source = table.path if table.content is None else io.BytesIO(table.content)
    try:
        with zipfile.ZipFile(source) as archive:
            entry = next(e for e in archive.infolist() if PurePosixPath(e.filename).name == name)
            if entry.file_size > LARGEST_ZIPPED_FILE:
                raise InputError(f"{name} in {table.name} is larger than 500 MB.")
            return archive.read(entry).decode("utf-8-sig")
    except (OSError, RuntimeError, StopIteration, UnicodeError, zipfile.BadZipFile):
        raise InputError(f"{table.name} is not an exported set with a readable {name}.") from None
