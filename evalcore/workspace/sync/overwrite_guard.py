"""Protecting exported files that contain work which the suite lacks from being overwritten."""

import json
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from evalcore.core.disk import json_bytes, parse_json, read_text, read_versioned, write_atomically
from evalcore.core.errors import InputError
from evalcore.core.text import listing
from evalcore.formats.golden import GOLDEN, HOLDOUT, MANIFEST
from evalcore.formats.manifest import Manifest
from evalcore.formats.tables.table import Table
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.holdout_filter import held_out_ids
from evalcore.workspace.store.scrubbers import case_references
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import now
from evalcore.workspace.store.workspace import BACKUPS
from evalcore.workspace.sync.case_reader import WAS_ERASED
from evalcore.workspace.sync.export import zip_files
from evalcore.workspace.sync.importer import preview_cases
from evalcore.workspace.sync.ledger import sign_offs

KEPT_COPY = "replaced-"
"""The prefix of the backups that are made before an exported folder is overwritten."""


def keep_unknown_work(suite: SuiteStore, folder: Path) -> str | None:
    """Back up an export folder if it contains work that the suite lacks, and return a warning."""
    files = [folder / name for name in (GOLDEN, HOLDOUT, MANIFEST) if (folder / name).is_file()]
    lacking = _unknown_cases(suite, [f for f in files if f.name != MANIFEST])
    with suppress(InputError):  # Every export makes the manifest afresh.
        lacking += _unknown_records(suite, folder / MANIFEST)
    if not lacking:
        return None
    copy = suite.folder / BACKUPS / f"{KEPT_COPY}{now():%Y%m%d-%H%M%S-%f}.zip"
    _write_copy(suite, copy, {path.name: path.read_bytes() for path in files})
    return (
        f"{folder} had work that this suite lacks: {listing(lacking)}. Its files are kept in "
        f"{copy}. Unzip that, and give the folder or a file to `evalcore cases import`."
    )


def refuse_edited(suite: SuiteStore, sheet: Path) -> None:
    """Raise InputError if an existing spreadsheet has edits that the suite has not imported."""
    if sheet.is_file() and (lacking := _unknown_cases(suite, [sheet])):
        raise InputError(
            f"{sheet} has work that this suite lacks: {listing(lacking)}. Import it or delete it "
            "first, or write to another file."
        )


def scrub_kept_copies(suite: SuiteStore) -> None:
    """Remove erased cases from the backups that `keep_unknown_work` made."""
    for path in (suite.folder / BACKUPS).glob(f"{KEPT_COPY}*.zip"):
        with zipfile.ZipFile(path) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        _write_copy(suite, path, files)


def _write_copy(suite: SuiteStore, path: Path, files: dict[str, bytes]) -> None:
    """Write the files to a zip archive, without any erased cases."""
    with suite.reading() as session:
        tombstones = Tombstones(session, suite)
    scrubbed = {name: _without_erased(data, tombstones) for name, data in files.items()}
    write_atomically(path, zip_files(scrubbed))


def _without_erased(file: bytes, tombstones: Tombstones) -> bytes:
    """Return an exported file without erased cases and names. Invalid JSON is returned as is."""
    try:
        document = json.loads(file)
    except ValueError:
        return file
    match document:
        case list():
            scrubbed: Any = _kept_cases(document, tombstones)
        case {"ledger": _}:
            scrubbed = _with_replacements(document, tombstones)
        case _:
            return file
    return file if scrubbed == document else json_bytes(scrubbed)


def _kept_cases(entries: list[Any], tombstones: Tombstones) -> list[Any]:
    kept = [each for each in entries if not (isinstance(each, dict) and tombstones.has_case(each))]
    rewrites = tombstones.replacements_in([each for each in kept if isinstance(each, dict)])
    return [case_references(each, rewrites) if isinstance(each, dict) else each for each in kept]


def _with_replacements(value: Any, tombstones: Tombstones) -> Any:
    """Replace the keys and strings of a JSON value that are former ids, names or wordings."""
    match value:
        case str():
            return tombstones.current_text(value)
        case list():
            return [_with_replacements(item, tombstones) for item in value]
        case dict():
            return dict(_with_replacements(list(pair), tombstones) for pair in value.items())
    return value


def _unknown_cases(suite: SuiteStore, files: list[Path]) -> list[str]:
    """Describe each case, edit or unreadable row in these files that the suite lacks."""
    try:
        found = preview_cases(suite, *map(Table, files))
    except InputError:
        return ["a file that can't be read"]
    unread = [row for row in found.rejected if row.reason != WAS_ERASED]
    lacking = ["a held-out case" if case.split == "holdout" else case.id for case in found.new]
    lacking += [edit.name for edit in (*found.changed, *found.conflicts)]
    lacking += [f"line {row.line} of {Path(row.file).name}" for row in unread]
    return lacking


def _unknown_records(suite: SuiteStore, path: Path) -> list[str]:
    """Describe each audit or split record in a manifest that the suite lacks."""
    document = parse_json(read_text(path), MANIFEST)
    ledger = read_versioned(Manifest, document, MANIFEST, "a manifest").ledger
    with suite.reading() as session:
        known = sign_offs(session, suite)
    lacking = [f"an audit by {each.signed_by}" for each in ledger.audits if each not in known]
    if not held_out_ids(suite).isdisjoint(ledger.been_in_dev):
        lacking.append("the record that a held-out case has been in dev")
    return lacking
