"""Exporting a blind labelling sheet, and importing labels and ratings from files."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.orm import Session

from evalcore.core.errors import InputError, remedy
from evalcore.core.text import as_text, count, listing
from evalcore.formats.columns import ID_NAMES, ColumnMapping, Field, MappedTable, Schema
from evalcore.formats.sheets import SheetFormat, fit_to_cell, sheet_bytes, unescape_formula
from evalcore.formats.tables.rows import ImportReport, Rejected, Row, column_key, normalize_id
from evalcore.formats.tables.table import Table
from evalcore.workspace.audits.items import (
    LABELLING,
    PAIRS,
    ReviewerNames,
    Vote,
    audit_row,
    by_id,
    item_rows,
    judgement,
    name_key,
    parts_of,
)
from evalcore.workspace.audits.labels import add_label, open_items, sampled_items, stored_thresholds
from evalcore.workspace.audits.ratings import (
    LabelColumns,
    PassThreshold,
    Thresholds,
    filled_cells,
    read_choice,
    read_label,
)
from evalcore.workspace.audits.verdicts import is_pair_audit, open_audit
from evalcore.workspace.logs.readers.feedback import as_score
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import AuditRow, ItemRow

LABEL_SCHEMA = Schema(
    "a label",
    Field("id", ID_NAMES, required=True),
    Field("label", ("label", "human_label", "human_verdict")),
    Field("rating", ("rating", "human_rating")),
    *map(Field, ("criterion", "reviewer", "note")),
)
SHEET_COLUMNS = {"id": 24, "label": 10, "note": 30, "history": 30, "input": 50, "output": 60}
SHEET_COLUMNS |= {"rubric": 50, "reference": 40, "context": 40, "tool_calls": 40}


@dataclass(frozen=True)
class _Label:
    item: ItemRow
    criterion: str | None
    reviewer: str
    vote: Vote


def require_sheet(suite: SuiteStore, name: str) -> None:
    """Raise InputError for an audit that can't be labelled in a spreadsheet."""
    if is_pair_audit(suite, name):
        raise InputError("Pairs are labelled in the app, which shuffles their sides.")


def blind_sheet(suite: SuiteStore, name: str, reviewer: str | None, form: SheetFormat) -> bytes:
    """Serialize the sample without the judge's verdicts, with a row for each criterion.

    With a `reviewer`, only the items that they still have to label are included.
    """
    require_sheet(suite, name)
    with suite.reading() as session:
        audit = audit_row(session, suite, name)
        sample, thresholds = sampled_items(session, audit), stored_thresholds(audit)
        if reviewer is not None:
            reviewer = ReviewerNames(session, audit).resolve(reviewer)
            left = set(open_items(session, audit, sample, reviewer))
            sample = [item for item in sample if item.key in left]
    rows = [
        {
            key: fit_to_cell(as_text(value))
            for key, value in cells.items()
            if value not in ([], None)
        }
        | {"id": item.id, "scale": str(thresholds.get(part.criterion, "pass or fail"))}
        for item in sample
        for part in parts_of(item)
        if (cells := item.judge_input | {"criterion": part.criterion, "rubric": part.rubric})
    ]
    columns = {"id": 24}
    columns |= {"criterion": 24} if any(item.criteria for item in sample) else {}
    columns |= {"scale": 24} if thresholds else {}
    return sheet_bytes(columns | SHEET_COLUMNS, rows, form)


def import_labels(
    suite: SuiteStore,
    name: str,
    table: Table,
    reviewer: str = "",
    threshold: PassThreshold | None = None,
    thresholds: Thresholds | None = None,
    mapping: ColumnMapping | None = None,
) -> ImportReport:
    """Store a file's labels, reading each rating on its criterion's stored scale.

    `thresholds` overrides that by criterion, and `threshold` applies to the rest. `reviewer` is
    for rows that name none. With login on, other people's rows are rejected.
    """
    reviewer, mapped = suite.signed_in or reviewer.strip(), map_labels(suite, name, table, mapping)
    if not (reviewer or filled_cells(mapped.rows, "reviewer")):
        raise InputError("Every label needs its reviewer: give a name, or a column reviewer.")
    open_audit(suite, name, reviewer or "a file of labels")
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        reader = _LabelReader(session, suite, audit, reviewer)
        columns = reader.columns(mapped, thresholds or {}, threshold)
        report, unsampled = ImportReport(warnings=mapped.warnings), 0
        if audit.kind != PAIRS:
            options = remedy(terminal=", as in --scale 1-4 --pass-from 3.", app=".")
            columns.require_thresholds(
                "ratings", f"Give their scale and the lowest that passes{options}"
            )
            report.warnings += columns.warnings(threshold)
        for row in mapped.rows:
            if isinstance(read := reader.read(row, columns), Rejected):
                report.rejected.append(read)
                continue
            is_new = add_label(read.item, read.criterion, read.reviewer, read.vote)
            report.imported += is_new
            report.already_present += not is_new
            unsampled += read.item.drawn is None
            used = columns.by_criterion[read.criterion].threshold
            if used and used.scale and read.vote.rating is not None:
                audit.scales = (audit.scales or {}) | {read.criterion or "": used.to_json()}
        is_census = all(judgement(item).is_labelled for item in reader.items.values())
    if unsampled and not is_census:
        report.warnings.append(
            f"{count(unsampled, 'label')} fell outside the random sample. Such labels count in the "
            "estimates only when every verdict has one."
        )
    return report


def map_labels(
    suite: SuiteStore, name: str, table: Table, given: ColumnMapping | None = None
) -> MappedTable:
    """Map a file's columns to the fields of a label, preferring `human_label` for pairs."""
    rows, given = list(table), given or {}
    if "label" not in map(column_key, given):
        human = MappedTable.of(table.name, rows, Schema("a label", Field("human_label")), None)
        if filled_cells(human.rows, "human_label") and is_pair_audit(suite, name):
            given = {"label": human.mapping["human_label"], **given}
    return MappedTable.of(table.name, rows, LABEL_SCHEMA, given)


def label_columns(suite: SuiteStore, name: str, mapped: MappedTable) -> LabelColumns:
    """Return how a file's labels would be read, which shows the criteria that need a scale."""
    with suite.reading() as session:
        reader = _LabelReader(session, suite, audit_row(session, suite, name))
        return reader.columns(mapped, {}, None)


def has_labels(table: Table) -> bool:
    """Return whether a file has any label or rating filled in."""
    rows = MappedTable.of(table.name, list(table), LABEL_SCHEMA, None).rows
    return bool(filled_cells(rows, "label") or filled_cells(rows, "rating"))


class _LabelReader:
    """Reads each row as a label of one of an audit's items."""

    def __init__(
        self, session: Session, suite: SuiteStore, audit: AuditRow, reviewer: str = ""
    ) -> None:
        self.items, self._tombstones = by_id(item_rows(session, audit)), Tombstones(session, suite)
        self._audit, self._names = audit, ReviewerNames(session, audit)
        self._reviewer = reviewer and self._names.resolve(reviewer)
        self._own_only = bool(suite.signed_in)
        self._seen: dict[tuple[str, str | None, str], tuple[str, float | None]] = {}

    def columns(
        self, mapped: MappedTable, thresholds: Thresholds, default: PassThreshold | None
    ) -> LabelColumns:
        """Find each criterion's column and scale, or raise if a needed column is missing."""
        is_pairs, file = self._audit.kind == PAIRS, mapped.columns.file
        label = "rating" if filled_cells(mapped.rows, "rating") and not is_pairs else "label"
        LABEL_SCHEMA.require(mapped.columns, mapped.mapping, "id", label)
        known = []
        for row in (row for row in mapped.rows if isinstance(row, Row)):
            with suppress(InputError):  # `read` rejects the row.
                known.append((self._subject(_cells(row))[1], row))
        if is_pairs:
            return LabelColumns.find(file, known, ("label", "label"), {})
        thresholds = {**stored_thresholds(self._audit), **thresholds}
        return LabelColumns.find(file, known, ("label", "rating"), thresholds, default)

    def read(self, row: Row | Rejected, columns: LabelColumns) -> _Label | Rejected:
        """Parse a row as a label, or return its rejection."""
        if isinstance(row, Rejected):
            return row
        try:
            return self._label(_cells(row), columns)
        except InputError as error:
            return Rejected(columns.file, row.line, str(error))

    def _label(self, cells: Mapping[str, str], columns: LabelColumns) -> _Label:
        item, criterion = self._subject(cells)
        reviewer = self._reviewer_of(cells)
        word = columns.cell(criterion, cells) or ""
        label = self._parse_label(word, columns.by_criterion[criterion].threshold)
        if self._seen.setdefault((item.id, criterion, reviewer), label) != label:
            raise InputError(f"an earlier row by {reviewer} gives {item.id!r} another label")
        note = cells.get("note") or LABELLING.note(item, reviewer)
        earlier = judgement(item, criterion).votes.get(reviewer)
        if earlier and not note and "note" not in cells:  # The file has no note column.
            note = earlier.note
        return _Label(item, criterion, reviewer, Vote(*label, note))

    def _subject(self, cells: Mapping[str, str]) -> tuple[ItemRow, str | None]:
        """Return the item and the criterion that a row labels."""
        name = cells.get("id", "")
        forms = name, normalize_id(name), self._tombstones.current_id(name)
        if not (item := next(filter(None, map(self.items.get, forms)), None)):
            raise InputError(f"there is no verdict with the id {name!r}")
        return item, _criterion(item, cells.get("criterion", ""))

    def _reviewer_of(self, cells: Mapping[str, str]) -> str:
        """Return a row's reviewer. Raise if it has none, or is not the signed-in person."""
        if not (name := cells.get("reviewer") or self._reviewer):
            raise InputError("it has no reviewer")
        reviewer = self._names.resolve(name)
        if self._own_only and reviewer != self._reviewer:
            raise InputError(
                f"its reviewer is {name}, and you are signed in as {self._reviewer}. Everyone "
                "uploads their own labels. If this one is yours, empty its reviewer cell"
            )
        return reviewer

    def _parse_label(self, word: str, threshold: PassThreshold | None) -> tuple[str, float | None]:
        """Return a cell's label, and the rating that the label comes from, if any."""
        if self._audit.kind == PAIRS:
            given, kind, wanted = read_choice(word), "label", "1, 2, tie"
        else:
            given = read_label(word, threshold)
            kind, wanted = ("rating", "a number") if threshold else ("label", "pass, fail")
        if given is None:
            said = repr(word) if word else "empty"
            raise InputError(f"the {kind} is {said}; write {wanted} or unsure")
        return given, as_score(word) if threshold else None


def _cells(row: Row) -> dict[str, str]:
    """Return a row's cells as trimmed text, without formula escapes."""
    cells = row.padded()
    return {name: unescape_formula(as_text(cell)).strip() for name, cell in cells.items()}


def _criterion(item: ItemRow, cell: str) -> str | None:
    """Return the criterion that a row labels, defaulting to the item's only criterion."""
    names: list[str] = list(item.criteria or ())
    if not (cell and names):
        return names[0] if len(names) == 1 else None
    if found := next((name for name in names if name_key(name) == name_key(cell)), None):
        return found
    raise InputError(f"the judge graded {item.id!r} on {listing(names)}, and not on {cell!r}")
