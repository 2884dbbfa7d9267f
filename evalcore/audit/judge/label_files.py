"""Labels in files: the blind sheet that goes out, and the labels and ratings that come back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalcore.audit.judge.items import LABELLING, PAIRS, audit_row, item_rows
from evalcore.audit.judge.judgements import Vote, judgement, parts_of
from evalcore.audit.judge.labelling import add_label, open_items, sampled_items
from evalcore.audit.judge.ratings import (
    LabelColumn,
    PassMark,
    filled_cells,
    label_column,
    read_choice,
    read_label,
)
from evalcore.audit.judge.verdicts import is_pair_audit, open_audit
from evalcore.errors import InputError, remedy
from evalcore.files.sheets import SheetFormat, fit_to_cell, sheet_bytes, unescape_formula
from evalcore.files.tables.rows import (
    FLOAT_ENDING,
    ImportReport,
    Rejected,
    Row,
    by_column_key,
    require_columns,
)
from evalcore.files.tables.table import Table
from evalcore.logs.reading.feedback import as_score
from evalcore.store.suites import Suite
from evalcore.store.tables import ItemRow
from evalcore.text import as_text, count, folded, listing

SHEET_COLUMNS = {"id": 24, "label": 10, "note": 30, "history": 30, "input": 50, "output": 60}
SHEET_COLUMNS |= {"rubric": 50, "reference": 40, "context": 40, "tool_calls": 40}


@dataclass(frozen=True)
class _Label:
    item: ItemRow
    criterion: str | None
    reviewer: str
    vote: Vote


def require_sheet(suite: Suite, name: str) -> None:
    """Raise InputError for an audit that can't be labelled in a spreadsheet."""
    if is_pair_audit(suite, name):
        raise InputError("Pairs are labelled in the app, which shuffles their sides.")


def blind_sheet(suite: Suite, name: str, reviewer: str | None, form: SheetFormat) -> bytes:
    """Write the sample, or one reviewer's open part of it, with a row for each criterion."""
    require_sheet(suite, name)
    with suite.reading() as session:
        audit = audit_row(session, suite, name)
        sample = sampled_items(session, audit)
        if reviewer is not None:
            left = set(open_items(session, audit, sample, reviewer.strip()))
            sample = [item for item in sample if item.key in left]
    rows = [
        {
            key: fit_to_cell(as_text(value))
            for key, value in cells.items()
            if value not in ([], None)
        }
        | {"id": item.id}
        for item in sample
        for part in parts_of(item)
        if (cells := item.judge_input | {"criterion": part.criterion, "rubric": part.rubric})
    ]
    named = {"id": 24, "criterion": 24} if any(item.criteria for item in sample) else {}
    return sheet_bytes(named | SHEET_COLUMNS, rows, form)


def import_labels(
    suite: Suite, name: str, table: Table, reviewer: str = "", mark: PassMark | None = None
) -> ImportReport:
    """Store a file's labels. Ratings need a pass mark, and `reviewer` stands in for a row's own."""
    reviewer, rows = reviewer.strip(), list(table)
    if not (reviewer or filled_cells(rows, "reviewer")):
        raise InputError("Every label needs its reviewer: give a name, or a column reviewer.")
    open_audit(suite, name, reviewer or "a file of labels")
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        is_pairs = audit.kind == PAIRS
        column = _choices_in(table.name, rows) if is_pairs else labels_in(table.name, rows, mark)
        if column.is_rated and mark is None:
            raise InputError(
                f"{table.name}: {column.name} holds ratings, and not pass or fail. Give their "
                "scale and the lowest that passes"
                + remedy(terminal=", as in --scale 1-4 --pass-from 3.", app=".")
            )
        report, unsampled = ImportReport(warnings=[column.doubt] if column.doubt else []), 0
        reader = _LabelReader(item_rows(session, audit), column.name, reviewer, mark, is_pairs)
        for row in rows:
            if isinstance(read := reader.read(table.name, row), Rejected):
                report.rejected.append(read)
                continue
            is_new = add_label(read.item, read.criterion, read.reviewer, read.vote)
            report.imported += is_new
            report.already_present += not is_new
            unsampled += read.item.drawn is None
            if mark and mark.scale:
                audit.scales = (audit.scales or {}) | {read.criterion or "": mark.to_json()}
        is_census = all(judgement(item).is_labelled for item in reader.items.values())
    if unsampled and not is_census:
        report.warnings.append(
            f"{count(unsampled, 'label')} fell outside the random sample. Such labels count in the "
            "estimates only when every verdict has one."
        )
    return report


def labels_in(
    file: str, rows: Sequence[Row | Rejected], mark: PassMark | None = None
) -> LabelColumn:
    """Return the column that holds a file's labels, or raise if a needed one is missing."""
    require_columns(file, rows, "id")
    return label_column(file, rows, "label", "rating", mark)


def has_labels(table: Table) -> bool:
    rows = list(table)
    return bool(filled_cells(rows, "label") or filled_cells(rows, "rating"))


class _LabelReader:
    """Reads each row as a label of one of an audit's items."""

    def __init__(
        self,
        items: Sequence[ItemRow],
        column: str,
        reviewer: str,
        mark: PassMark | None,
        is_pairs: bool,
    ) -> None:
        self.items = {item.id: item for item in items}
        self._column, self._reviewer, self._mark, self._is_pairs = column, reviewer, mark, is_pairs
        self._seen: dict[tuple[str, str | None, str], tuple[str, float | None]] = {}

    def read(self, file: str, row: Row | Rejected) -> _Label | Rejected:
        if isinstance(row, Rejected):
            return row
        cells = by_column_key(row.padded())
        try:
            return self._label({k: unescape_formula(as_text(v)).strip() for k, v in cells.items()})
        except InputError as error:
            return Rejected(file, row.line, str(error))

    def _label(self, cells: Mapping[str, str]) -> _Label:
        name, word = cells.get("id", ""), cells.get(self._column, "")
        given = self._given(word)
        if not (item := self.items.get(name) or self.items.get(name.removesuffix(FLOAT_ENDING))):
            raise InputError(f"there is no verdict with the id {name!r}")
        if not (reviewer := cells.get("reviewer") or self._reviewer):
            raise InputError("it has no reviewer")
        criterion = _criterion(item, cells.get("criterion", ""))
        rating = as_score(word) if self._mark else None
        said = given, rating
        if self._seen.setdefault((item.id, criterion, reviewer), said) != said:
            raise InputError(f"an earlier row gives {item.id!r} another label")
        note = cells.get("note") or LABELLING.note(item, reviewer)
        earlier = judgement(item, criterion).votes.get(reviewer)
        if earlier and not note and "note" not in cells:  # Such a file says nothing about notes.
            note = earlier.note
        return _Label(item, criterion, reviewer, Vote(given, rating, note))

    def _given(self, word: str) -> str:
        if self._is_pairs:
            given, kind, wanted = read_choice(word), "label", "1, 2, tie"
        else:
            given = read_label(word, self._mark)
            kind, wanted = ("rating", "a number") if self._mark else ("label", "pass, fail")
        if given is None:
            said = repr(word) if word else "empty"
            raise InputError(f"the {kind} is {said}; write {wanted} or unsure")
        return given


def _criterion(item: ItemRow, cell: str) -> str | None:
    """Return the criterion that a row labels. With none named, that is an item's only one."""
    names: list[str] = list(item.criteria or ())
    if not (cell and names):
        return names[0] if len(names) == 1 else None
    if found := next((name for name in names if folded(name) == folded(cell)), None):
        return found
    raise InputError(f"the judge marked {item.id!r} on {listing(names)}, and not on {cell!r}")


def _choices_in(file: str, rows: Sequence[Row | Rejected]) -> LabelColumn:
    name = "human_label" if filled_cells(rows, "human_label") else "label"
    require_columns(file, rows, "id", name)
    return LabelColumn(name, is_rated=False)
