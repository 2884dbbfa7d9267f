"""Importing a file of cases: seeing what it would change, and then changing it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.files.case_cells import by_field, fields_of, is_sheet_row
from evalcore.files.golden import read_cases
from evalcore.files.interop.columns import ColumnMapping
from evalcore.files.interop.reader import foreign_cases
from evalcore.files.sheets import unescape_formula
from evalcore.files.tables.rows import FLOAT_ENDING, ImportReport, Rejected, Row
from evalcore.files.tables.table import Table
from evalcore.golden.differences import Change, changes
from evalcore.golden.ids import stem_of
from evalcore.golden.lifecycle import new_row, resubmit
from evalcore.golden.records import add_revision, case_rows, content, queue_ends, revise, same
from evalcore.golden.split import families
from evalcore.logs.tombstones import Tombstones
from evalcore.scoring.checks import validate_checks
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import LIVE, CaseRow, State
from evalcore.text import as_text, digest, listing

WAS_ERASED = "this case was erased from the suite, and is not taken back"


@dataclass(frozen=True)
class Edit:
    name: str
    case: Case
    changes: list[Change]


@dataclass(frozen=True)
class Conflict(Edit):
    """An edit in a spreadsheet, to a case that someone else changed after the download."""

    theirs: list[Change]
    refusal: Rejected


@dataclass(frozen=True)
class _Origin:
    """A spreadsheet's row, and the revision that it was downloaded at."""

    file: str
    line: int
    base: Case
    status: str


@dataclass
class Preview:
    """What importing a file would change.

    Every row of the file is in exactly one of the first five. Held-out changes aren't shown.
    """

    new: list[Case] = field(default_factory=list)
    changed: list[Edit] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    unchanged: list[Case] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def report(self) -> ImportReport:
        refused = self.rejected + [conflict.refusal for conflict in self.conflicts]
        report = ImportReport(len(self.new) + len(self.changed), len(self.unchanged), refused)
        report.warnings = self.warnings
        return report


def preview_cases(suite: Suite, *tables: Table, mapping: ColumnMapping | None = None) -> Preview:
    with suite.reading() as session:
        return _compare(suite, {row.id: row for row in case_rows(session, suite)}, tables, mapping)


def import_cases(
    suite: Suite, table: Table, by: str, mapping: ColumnMapping | None = None
) -> ImportReport:
    """Import a file of cases. New and changed ones arrive pending."""
    why = f"Imported from {table.path.name}."
    with suite.writing() as session:
        return merge(session, suite, [table], require_reviewer(by), why, mapping=mapping)


def merge(
    session: Session,
    suite: Suite,
    tables: Iterable[Table],
    by: str,
    why: str,
    *,
    mapping: ColumnMapping | None = None,
) -> ImportReport:
    rows = {row.id: row for row in case_rows(session, suite)}
    found, positions = _compare(suite, rows, tables, mapping), count(queue_ends(session, suite)[1])
    for case in found.new:
        rows[case.id] = new_row(suite, case, by, why, next(positions))
        session.add(rows[case.id])
    for edit in found.changed:
        row = rows[edit.case.id]
        revise(row, edit.case, by, why)
        resubmit(session, row, by, why, next(positions))
        row.family = row.family or edit.case.family
    for edit in found.conflicts:
        if not _is_known(rows[edit.case.id], edit.case):
            add_revision(rows[edit.case.id], edit.case, by, f"{why} It came too late to apply.")
    session.flush()
    read = *found.new, *found.unchanged, *(edit.case for edit in found.changed)
    families.keep_in_dev(session, suite, [rows[case.id] for case in read if case.split == "dev"])
    return found.report()


def _compare(
    suite: Suite,
    rows: Mapping[str, CaseRow],
    tables: Iterable[Table],
    mapping: ColumnMapping | None,
) -> Preview:
    found, origins, strays = Preview(), dict[str, _Origin](), set[str]()
    with suite.reading() as session:
        tombstones = Tombstones(session, suite)

    def validate(case: Case) -> None:
        validate_checks(case)
        if _was_erased(tombstones, rows, case):
            raise InputError(WAS_ERASED)

    def parse(file: str, row: Row) -> Case:
        cells = by_field(row)
        base = _base(rows, cells)
        fields = fields_of(cells, base)
        if is_sheet_row(cells) and not as_text(fields.get("id")).strip():
            stem = stem_of(as_text(fields.get("category")), fields.get("input"))
            fields["id"] = f"{stem}-{digest(fields.get('input'), fields.get('history'))[:4]}"
        case = Case.parse(fields)
        validate(case)
        strays.update((fields.keys() - Case.model_fields.keys()) & case.metadata.keys())
        if base:
            origins.setdefault(case.id, _Origin(file, row.line, base, as_text(cells["status"])))
        return case

    for table in tables:
        foreign = foreign_cases(table, mapping, validate)
        for entry in foreign or read_cases(table, partial(parse, table.name)):
            if isinstance(entry, Rejected):
                found.rejected.append(entry)
            elif isinstance(entry, str):
                found.warnings.append(entry)
            elif entry.id in rows:
                _sort(found, rows[entry.id], entry, origins.get(entry.id))
            else:
                found.new.append(entry)
    if strays:
        found.warnings.append(
            f"These are not fields of a case, so they check nothing: {listing(sorted(strays))}. "
            "They are kept as metadata. A reference answer belongs in expected_output."
        )
    return found


def _base(rows: Mapping[str, CaseRow], cells: dict[str, Any]) -> Case | None:
    """Find the revision that a spreadsheet's row was downloaded at."""
    if not is_sheet_row(cells):
        return None
    row = rows.get(unescape_formula(as_text(cells.get("id"))).strip())
    number = as_text(cells["revision"]).strip().removesuffix(FLOAT_ENDING)
    if row is None:
        return None
    if number not in {str(revision.number) for revision in row.revisions}:
        if number:
            return None  # The sheet is from another workspace.
        raise InputError(f"the id {row.id!r} is taken. Leave the id empty for a new case")
    return content(row, int(number))


def _sort(found: Preview, row: CaseRow, case: Case, origin: _Origin | None) -> None:
    def visible(before: Case, after: Case) -> list[Change]:
        listed = [] if row.held_out else changes(before, after)
        return [change for change in listed if change.field not in ("split", "family")]

    current, base, status = content(row), origin and origin.base, row.state.status
    known = same(case, base) or same(case, current) if base else _is_known(row, case)
    if known or row.state == State.ERASED:
        found.unchanged.append(case)
        if origin and origin.status.strip().lower() not in (status, "pending", "approved"):
            found.warnings.append(f"The status of {row.id} is not read from a spreadsheet.")
    elif origin and base and (not same(base, current) or _was_withdrawn(row, origin)):
        author = next(each.by for each in row.revisions if each.number == row.revision)
        event = f"{row.id} was {status}" if same(base, current) else f"{author} changed {row.id}"
        reason = (
            f"conflict: {event} after the spreadsheet was downloaded. "
            "That change stands, and this row is kept in the case's history"
        )
        refusal = Rejected(origin.file, origin.line, reason)
        sides = visible(base, case), visible(base, current)
        found.conflicts.append(Conflict(row.name, case, *sides, refusal))
    else:
        found.changed.append(Edit(row.name, case, visible(current, case)))


def _was_withdrawn(row: CaseRow, origin: _Origin) -> bool:
    return row.state not in LIVE and origin.status != row.state.status


def _is_known(row: CaseRow, case: Case) -> bool:
    """Whether any revision has this content, so that a second import reverses nobody's edits."""
    return any(same(content(row, revision.number), case) for revision in row.revisions)


def _was_erased(tombstones: Tombstones, rows: Mapping[str, CaseRow], case: Case) -> bool:
    """Whether a case has an erased one's id or message, unless the suite has it as it is."""
    if case.id in rows and (
        _is_known(rows[case.id], case) or not tombstones.has_message(case.input)
    ):
        return False
    return tombstones.new_id(case.id) is not None or tombstones.has_case(case)
