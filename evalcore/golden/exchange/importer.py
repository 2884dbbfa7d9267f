"""Importing a file of cases: seeing what it would change, and then changing it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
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
from evalcore.golden.exchange.sheet_rows import (
    SheetRow,
    match_added_rows,
    merge_row,
    without_relatives,
)
from evalcore.golden.ids import stem_of
from evalcore.golden.lifecycle import new_row, resubmit
from evalcore.golden.merging import Merge
from evalcore.golden.records import (
    Provenance,
    author_of,
    case_rows,
    content,
    queue_ends,
    require_message,
    revise,
    revision_with,
    same,
    set_aside,
)
from evalcore.golden.split import families
from evalcore.logs.tombstones import Tombstones
from evalcore.scoring.checks import validate_checks
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import LIVE, CaseRow, State
from evalcore.text import as_text, digest, listing

WAS_ERASED = "this case was erased from the suite, and is not taken back"
ID_WAS_ERASED = "this id belonged to an erased case and can't be used again. Choose another"
KeptFields = Mapping[str, Collection[str]]
"""How conflicts are settled: for each case, the fields in which the sheet's value wins."""


@dataclass(frozen=True)
class Edit:
    name: str
    case: Case
    changes: list[Change]


@dataclass(frozen=True)
class Conflict(Edit):
    """A spreadsheet's edit of a field that someone else changed too, or of a withdrawn case.

    `merge` is what can be applied. It is None for a case that was rejected or retired.
    """

    merge: Merge | None
    held_out: bool
    refusal: Rejected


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
    sheet_rows: dict[str, SheetRow] = field(default_factory=dict)

    def report(self) -> ImportReport:
        refused = self.rejected + [conflict.refusal for conflict in self.conflicts]
        report = ImportReport(len(self.new) + len(self.changed), len(self.unchanged), refused)
        report.warnings = self.warnings
        return report


def preview_cases(
    suite: Suite, *tables: Table, by: str = "", mapping: ColumnMapping | None = None
) -> Preview:
    with suite.reading() as session:
        rows = {row.id: row for row in case_rows(session, suite)}
        return _compare(suite, rows, tables, by, mapping)


def import_cases(
    suite: Suite,
    table: Table,
    by: str,
    mapping: ColumnMapping | None = None,
    keep_mine: KeptFields | None = None,
) -> ImportReport:
    """Import a file of cases. New and changed ones arrive pending."""
    by, why = require_reviewer(by), f"Imported from {table.path.name}."
    with suite.writing() as session:
        return import_tables(session, suite, [table], by, why, mapping=mapping, keep_mine=keep_mine)


def import_tables(
    session: Session,
    suite: Suite,
    tables: Iterable[Table],
    by: str,
    why: str,
    *,
    mapping: ColumnMapping | None = None,
    keep_mine: KeptFields | None = None,
) -> ImportReport:
    rows = {row.id: row for row in case_rows(session, suite)}
    found = _compare(suite, rows, tables, by, mapping, keep_mine)
    positions = count(queue_ends(session, suite)[1])

    def source(case: Case) -> Provenance | None:
        return found.sheet_rows[case.id].provenance if case.id in found.sheet_rows else None

    def propose(case: Case) -> None:
        row = rows[case.id]
        revise(row, case, by, why, source(case))
        resubmit(session, row, by, why, next(positions))
        row.family = row.family or case.family

    for case in found.new:
        rows[case.id] = new_row(suite, case, by, why, next(positions), source(case))
        session.add(rows[case.id])
    for edit in found.changed:
        propose(edit.case)
    for conflict in found.conflicts:
        row, base = rows[conflict.case.id], found.sheet_rows[conflict.case.id].revision or 1
        if conflict.merge and not same(conflict.merge.case, content(row)):
            propose(conflict.merge.case)
        set_aside(row, conflict.case, base, by, f"{why} It came too late to apply.")
    session.flush()
    read = *found.new, *found.unchanged, *(edit.case for edit in found.changed)
    families.keep_in_dev(session, suite, [rows[case.id] for case in read if case.split == "dev"])
    return found.report()


def _compare(
    suite: Suite,
    rows: Mapping[str, CaseRow],
    tables: Iterable[Table],
    by: str,
    mapping: ColumnMapping | None,
    keep_mine: KeptFields | None = None,
) -> Preview:
    found, strays, cases = Preview(), set[str](), list[Case]()
    downloaded, added = dict[str, SheetRow](), dict[str, SheetRow]()
    with suite.reading() as session:
        tombstones = Tombstones(session, suite)

    def validate(case: Case) -> None:
        validate_checks(case)
        _refuse_erased(tombstones, rows.get(case.id), case)

    def parse(file: str, row: Row) -> Case:
        cells = by_field(row)
        base, revision = _base(rows, cells)
        fields = fields_of(cells, base)
        is_added = is_sheet_row(cells) and not as_text(fields.get("id")).strip()
        if is_added:
            fields = without_relatives(fields)
            stem = stem_of(as_text(fields.get("category")), fields.get("input"))
            fields["id"] = f"{stem}-{digest(fields.get('input'), fields.get('history'))[:4]}"
        case = Case.parse(fields)
        validate(case)
        strays.update((fields.keys() - Case.model_fields.keys()) & case.metadata.keys())
        if base or is_added:
            require_message(case, base)
            sent = SheetRow(case, file, row.line, as_text(cells["status"]), revision)
            (added if is_added else downloaded).setdefault(case.id, sent)
        return case

    for table in tables:
        foreign = foreign_cases(table, mapping, validate)
        for entry in foreign or read_cases(table, partial(parse, table.name)):
            if isinstance(entry, Rejected):
                found.rejected.append(entry)
            elif isinstance(entry, str):
                found.warnings.append(entry)
            else:
                cases.append(entry)
    matches = match_added_rows(added.values(), downloaded, rows, by)
    for case in cases:
        row, sent = rows.get(case.id), downloaded.get(case.id) or added.get(case.id)
        if sent and case.id in matches:
            row = matches[case.id]
            sent = replace(sent, case=case.edit(id=row.id))
        if sent:
            found.sheet_rows[sent.case.id] = sent
        if row is None:
            found.new.append(case)
        elif sent and row.state != State.ERASED:
            _sort_sheet_row(found, row, sent, by, (keep_mine or {}).get(row.id))
        elif row.state == State.ERASED or revision_with(row, case):
            found.unchanged.append(case)  # So that a second import reverses nobody's edits.
        else:
            found.changed.append(Edit(row.name, case, _visible(row, content(row), case)))
    if strays:
        found.warnings.append(
            f"These are not fields of a case, so they check nothing: {listing(sorted(strays))}. "
            "They are kept as metadata. A reference answer belongs in expected_output."
        )
    return found


def _base(rows: Mapping[str, CaseRow], cells: dict[str, Any]) -> tuple[Case | None, int | None]:
    """Find the revision that a spreadsheet's row was downloaded at, and its number."""
    row = rows.get(unescape_formula(as_text(cells.get("id"))).strip())
    if row is None or not is_sheet_row(cells):
        return None, None
    number = as_text(cells["revision"]).strip().removesuffix(FLOAT_ENDING)
    if number not in {str(revision.number) for revision in row.revisions}:
        if number:
            return None, None  # The sheet is from another workspace.
        raise InputError(f"the id {row.id!r} is taken. Leave the id empty for a new case")
    return content(row, int(number)), int(number)


def _sort_sheet_row(
    found: Preview, row: CaseRow, sent: SheetRow, by: str, keep_mine: Collection[str] | None
) -> None:
    """List a row as unchanged, changed or in conflict."""
    current, status, merged = content(row), row.state.status, merge_row(row, sent, by)
    case = merged.settled(keep_mine or ())
    unsettled = [each for each in merged.conflicts if each.field not in (keep_mine or ())]
    if not unsettled and same(case, current):
        found.unchanged.append(sent.case)
        if sent.revision and sent.status.strip().lower() not in (status, "pending", "approved"):
            found.warnings.append(f"The status of {row.id} is not read from a spreadsheet.")
        return
    is_withdrawn = row.state not in LIVE and sent.status != status
    if not (unsettled or is_withdrawn):
        case = case.with_fields_of(sent.case, ["split", "family"])
        found.changed.append(Edit(row.name, case, _visible(row, current, case)))
        return
    if is_withdrawn:
        event, outcome = f"{row.id} was {status}", "That stands"
    else:
        event = f"{author_of(row, row.revision)} changed {row.id}"
        fields = listing([each.field for each in unsettled])
        outcome = f"Their {fields} stays, any other edit goes to review"
    reason = (
        f"conflict: {event} after the spreadsheet was downloaded. "
        f"{outcome}, and this row is kept in the case's history"
    )
    edits = _visible(row, content(row, sent.revision or 1), sent.case)
    applicable = None if is_withdrawn else Merge(case, unsettled)
    refusal = Rejected(sent.file, sent.line, reason)
    found.conflicts.append(Conflict(row.name, sent.case, edits, applicable, row.held_out, refusal))


def _visible(row: CaseRow, before: Case, after: Case) -> list[Change]:
    listed = [] if row.held_out else changes(before, after)
    return [change for change in listed if change.field not in ("split", "family")]


def _refuse_erased(tombstones: Tombstones, row: CaseRow | None, case: Case) -> None:
    """Refuse a copy of an erased case, unless its `row` asks the same, and an erased id."""
    if tombstones.has_case(case.to_json()):
        asked = {content(row, each.number).question_hash for each in row.revisions} if row else ()
        if case.question_hash not in asked:
            raise InputError(WAS_ERASED)
    if row is None and tombstones.new_id(case.id):
        raise InputError(ID_WAS_ERASED)
