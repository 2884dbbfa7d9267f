"""Noticing that a file which is about to be replaced holds work that the suite lacks."""

from contextlib import suppress
from pathlib import Path

from evalcore.disk import parse_json, read_text, read_versioned, write_atomically
from evalcore.errors import InputError
from evalcore.files.golden import GOLDEN, HOLDOUT, MANIFEST
from evalcore.files.manifest import Manifest
from evalcore.files.tables.table import Table
from evalcore.golden.exchange.export import zipped
from evalcore.golden.exchange.importer import WAS_ERASED, preview_cases
from evalcore.golden.exchange.ledger import sign_offs
from evalcore.store.holdout_filter import held_out_ids
from evalcore.store.suites import Suite
from evalcore.store.tables import now
from evalcore.store.workspace import BACKUPS
from evalcore.text import listing


def keep_unknown_work(suite: Suite, folder: Path) -> str | None:
    """Copy an exported folder if it holds anything that the suite lacks, and return a warning."""
    files = [folder / name for name in (GOLDEN, HOLDOUT, MANIFEST) if (folder / name).is_file()]
    lacking, has_erased = _unknown_cases(suite, [f for f in files if f.name != MANIFEST])
    with suppress(InputError):  # Every export makes the manifest afresh.
        lacking += _unknown_records(suite, folder / MANIFEST)
    if not lacking:
        return None
    copy = suite.folder / BACKUPS / f"replaced-{now():%Y%m%d-%H%M%S-%f}.zip"
    write_atomically(copy, zipped({path.name: path.read_bytes() for path in files}))
    erased = " It holds the text of an erased case, so delete it afterwards." if has_erased else ""
    return (
        f"{folder} had work that this suite lacks: {listing(lacking)}. Its files are kept in "
        f"{copy}. Unzip that, and give the folder or a file to `evalcore cases import`.{erased}"
    )


def refuse_edited(suite: Suite, sheet: Path) -> None:
    if sheet.is_file() and (lacking := _unknown_cases(suite, [sheet])[0]):
        raise InputError(
            f"{sheet} has work that this suite lacks: {listing(lacking)}. Import it or delete it "
            "first, or write to another file."
        )


def _unknown_cases(suite: Suite, files: list[Path]) -> tuple[list[str], bool]:
    """Name what the suite has never had, and say whether an erased case is there too."""
    try:
        found = preview_cases(suite, *map(Table, files))
    except InputError:
        return ["a file that can't be read"], False
    unread = [row for row in found.rejected if row.reason != WAS_ERASED]
    lacking = ["a held-out case" if case.split == "holdout" else case.id for case in found.new]
    lacking += [edit.name for edit in (*found.changed, *found.conflicts)]
    lacking += [f"line {row.line} of {Path(row.file).name}" for row in unread]
    return lacking, len(unread) < len(found.rejected)


def _unknown_records(suite: Suite, path: Path) -> list[str]:
    document = parse_json(read_text(path), MANIFEST)
    ledger = read_versioned(Manifest, document, MANIFEST, "a manifest").ledger
    with suite.reading() as session:
        known = sign_offs(session, suite)
    lacking = [f"an audit by {each.signed_by}" for each in ledger.audits if each not in known]
    if not held_out_ids(suite).isdisjoint(ledger.been_in_dev):
        lacking.append("the record that a held-out case has been in dev")
    return lacking
