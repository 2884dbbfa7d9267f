"""Labelling the sample blind. Nothing from here holds a verdict or another person's label."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, selectinload

from evalcore.audit.judge.items import (
    LABELLING,
    LABELS,
    JudgeInput,
    audit_row,
    current_labels,
    item_row,
    item_rows,
)
from evalcore.audit.judge.ratings import (
    LabelColumn,
    PassMark,
    filled_cells,
    label_column,
    read_label,
)
from evalcore.audit.judge.verdicts import open_audit
from evalcore.errors import InputError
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
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import AuditRow, ItemRow, LabelRow
from evalcore.store.work_queue import Draft
from evalcore.text import as_text, count

SHEET_COLUMNS = {"id": 24, "label": 10, "note": 30, "history": 30, "input": 50, "output": 60}
SHEET_COLUMNS |= {"rubric": 50, "reference": 40, "context": 40, "tool_calls": 40}


@dataclass(frozen=True)
class Task:
    """A reviewer's next item, with the note that they had begun."""

    id: str
    judge_input: JudgeInput
    note: str


@dataclass(frozen=True)
class QueueState:
    """Where a reviewer stands in a sample. `left` counts the items still open to them."""

    task: Task | None
    sampled: int
    labelled: int
    left: int


def take_next(suite: Suite, name: str, reviewer: str) -> QueueState:
    """Hand a reviewer an item that nobody else is handed, unless it is assigned to both."""
    reviewer = require_reviewer(reviewer)
    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        sample = session.scalars(_sample(audit)).all()
        left = _open_to(session, audit, sample, reviewer)
        task = None
        if item := LABELLING.take_next(session, audit.key, reviewer, left):
            task = Task(item.id, JudgeInput(**item.judge_input), LABELLING.note(item, reviewer))
        labelled = sum(bool(current_labels(item)) for item in sample)
        return QueueState(task, len(sample), labelled, len(left))


def save_note(suite: Suite, name: str, item_id: str, reviewer: str, note: str) -> None:
    with suite.writing() as session:
        item = item_row(session, audit_row(session, suite, name), item_id)
        LABELLING.save_draft(item, Draft(require_reviewer(reviewer), note))


def label(suite: Suite, name: str, item_id: str, reviewer: str, label: str, note: str = "") -> None:
    with suite.writing() as session:
        _label(item_row(session, audit_row(session, suite, name), item_id), reviewer, label, note)


def undo(suite: Suite, name: str, reviewer: str) -> None:
    """Take back the reviewer's last label. Its item is their next again, with its note."""

    def revert(last: LabelRow) -> tuple[ItemRow, Draft]:
        return session.get_one(ItemRow, last.item_key), Draft(last.by, last.note)

    with suite.writing() as session:
        audit = audit_row(session, suite, name)
        labels = select(LabelRow).join(ItemRow).where(ItemRow.audit_key == audit.key)
        LABELLING.undo(session, require_reviewer(reviewer), labels, revert)


def blind_sheet(suite: Suite, name: str, reviewer: str | None, form: SheetFormat) -> bytes:
    """Write the sample, or one reviewer's open part of it, with empty `label` and `note` cells."""
    with suite.reading() as session:
        audit = audit_row(session, suite, name)
        sample = session.scalars(_sample(audit)).all()
        if reviewer is not None:
            left = set(_open_to(session, audit, sample, reviewer.strip()))
            sample = [item for item in sample if item.key in left]
    rows = [
        {key: fit_to_cell(as_text(value)) for key, value in item.judge_input.items() if value != []}
        | {"id": item.id}
        for item in sample
    ]
    return sheet_bytes(SHEET_COLUMNS, rows, form)


def import_labels(
    suite: Suite, name: str, table: Table, reviewer: str, mark: PassMark | None = None
) -> ImportReport:
    """Store a reviewer's labels. Ratings need a pass mark, and are stored as pass or fail."""
    reviewer, rows = require_reviewer(reviewer), list(table)
    column = labels_in(table.name, rows, mark)
    if column.is_rated and mark is None:
        raise InputError(
            f"{table.name}: {column.name} holds ratings, and not pass or fail. Give their scale "
            "and the lowest that passes, as in --scale 1-4 --pass-from 3."
        )
    open_audit(suite, name, reviewer)
    report, unsampled = ImportReport(warnings=[column.doubt] if column.doubt else []), 0
    with suite.writing() as session:
        items = {item.id: item for item in item_rows(session, audit_row(session, suite, name))}
        seen: dict[str, str] = {}
        for row in rows:
            if isinstance(row, Rejected):
                report.rejected.append(row)
                continue
            cells = {
                k: unescape_formula(as_text(v)).strip()
                for k, v in by_column_key(row.padded()).items()
            }
            try:
                item, given = _read(
                    items, cells.get("id", ""), cells.get(column.name, ""), mark, seen
                )
            except InputError as error:
                report.rejected.append(Rejected(table.name, row.line, str(error)))
                continue
            is_new = _label(item, reviewer, given, _note(item, reviewer, cells.get("note")))
            report.imported += is_new
            report.already_present += not is_new
            unsampled += item.drawn is None
    if unsampled:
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


def _read(
    items: dict[str, ItemRow], name: str, word: str, mark: PassMark | None, seen: dict[str, str]
) -> tuple[ItemRow, str]:
    item = items.get(name) or items.get(name.removesuffix(FLOAT_ENDING))
    given = read_label(word, mark)
    if given is None:
        kind, wanted = ("rating", "a number") if mark else ("label", "pass, fail")
        raise InputError(
            f"the {kind} is {repr(word) if word else 'empty'}; write {wanted} or unsure"
        )
    if item is None:
        raise InputError(f"there is no verdict with the id {name!r}")
    if seen.setdefault(item.id, given) != given:
        raise InputError(f"an earlier row gives {item.id!r} another label")
    return item, given


def _note(item: ItemRow, reviewer: str, cell: str | None) -> str:
    """Return the note for an imported label: the file's, or else one begun in the app.

    A file that has no note column says nothing about notes, so the earlier label's stays.
    """
    if note := cell or LABELLING.note(item, reviewer):
        return note
    earlier = current_labels(item).get(reviewer)
    return earlier.note if earlier and cell is None else ""


def _label(item: ItemRow, reviewer: str, label: str, note: str) -> bool:
    if label not in LABELS:
        raise InputError("A label is pass, fail or unsure.")
    reviewer = require_reviewer(reviewer)
    earlier = current_labels(item).get(reviewer)
    if earlier and (earlier.label, earlier.note) == (label, note.strip()):
        return False
    item.labels.append(LabelRow(by=reviewer, label=label, note=note.strip()))
    LABELLING.finish(item, reviewer)
    return True


def _sample(audit: AuditRow) -> Select[ItemRow]:
    drawn = select(ItemRow).filter_by(audit_key=audit.key).where(ItemRow.drawn.is_not(None))
    related = selectinload(ItemRow.labels), selectinload(ItemRow.assignments)
    return drawn.order_by(ItemRow.drawn).options(*related)


def _open_to(
    session: Session, audit: AuditRow, sample: Sequence[ItemRow], reviewer: str
) -> list[int]:
    """Return what a reviewer could label. One label will do, unless more are assigned."""

    def needs_label(item: ItemRow) -> bool:
        labels = current_labels(item)
        return reviewer not in labels if LABELLING.assignees(item) else not labels

    waiting = [item.key for item in sample if needs_label(item)]
    return LABELLING.open_to(session, audit.key, reviewer, waiting)
