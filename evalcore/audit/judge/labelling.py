"""Labelling the sample blind. Nothing from here holds a verdict or another person's label."""

from dataclasses import dataclass

from sqlalchemy import Select, select
from sqlalchemy.orm import selectinload

from evalcore.audit.judge.items import (
    LABELS,
    JudgeInput,
    audit_row,
    item_row,
    item_rows,
    standing_labels,
)
from evalcore.audit.judge.verdicts import open_audit, read_label
from evalcore.errors import InputError
from evalcore.files.sheets import SheetFormat, fitted, sheet_bytes, unguarded
from evalcore.files.tables.rows import FLOAT_ENDING, ImportReport, Rejected, keyed, require_columns
from evalcore.files.tables.table import Table
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import AuditRow, ItemRow, LabelRow, TurnRow, now
from evalcore.store.tables.base import CLAIM
from evalcore.text import as_text, count

SHEET_COLUMNS = {"id": 24, "label": 10, "note": 30, "history": 30, "input": 50, "output": 60}
SHEET_COLUMNS |= {"rubric": 50, "reference": 40, "context": 40}


@dataclass(frozen=True)
class Task:
    """A reviewer's next item, with the note that they had begun."""

    id: str
    material: JudgeInput
    note: str


@dataclass(frozen=True)
class QueueState:
    """`left` counts the items that this reviewer could still be handed."""

    task: Task | None
    sampled: int
    labelled: int
    left: int


def take_next(suite: Suite, name: str, reviewer: str) -> QueueState:
    """Nobody else is handed the same item, unless it was shared out to both."""
    reviewer = require_reviewer(reviewer)
    with suite.writing() as session:
        sample = session.scalars(_sample(audit_row(session, suite, name))).all()
        open_ones = [item for item in sample if _is_for(item, reviewer)]
        task = None
        if open_ones:
            item = open_ones[0]
            turn = _hold(item, reviewer)
            task = Task(item.id, JudgeInput(**item.material), turn.note)
        return QueueState(
            task, len(sample), sum(bool(standing_labels(i)) for i in sample), len(open_ones)
        )


def save_note(suite: Suite, name: str, item_id: str, reviewer: str, note: str) -> None:
    with suite.writing() as session:
        item = item_row(session, audit_row(session, suite, name), item_id)
        _hold(item, require_reviewer(reviewer)).note = note


def label(suite: Suite, name: str, item_id: str, reviewer: str, label: str, note: str = "") -> None:
    with suite.writing() as session:
        _label(item_row(session, audit_row(session, suite, name), item_id), reviewer, label, note)


def undo(suite: Suite, name: str, reviewer: str) -> None:
    """Take back the reviewer's last label. Its item is their next again, with its note."""
    with suite.writing() as session:
        audit, reviewer = audit_row(session, suite, name), require_reviewer(reviewer)
        own = select(LabelRow).join(ItemRow).where(ItemRow.audit_key == audit.key, ~LabelRow.undone)
        last = session.scalar(own.where(LabelRow.by == reviewer).order_by(LabelRow.key.desc()))
        if last is None:
            raise InputError("There is nothing to undo.")
        last.undone = True
        _hold(session.get_one(ItemRow, last.item_key), reviewer).note = last.note


def blind_sheet(suite: Suite, name: str, reviewer: str | None, form: SheetFormat) -> bytes:
    """The sample, or one reviewer's open part of it, with empty `label` and `note` columns."""
    with suite.reading() as session:
        sample = session.scalars(_sample(audit_row(session, suite, name)))
        rows = [
            {
                key: fitted(as_text(value)) if value != [] else ""
                for key, value in item.material.items()
            }
            | {"id": item.id}
            for item in sample
            if reviewer is None or _is_for(item, reviewer.strip())
        ]
    return sheet_bytes(SHEET_COLUMNS, rows, form)


def import_labels(suite: Suite, name: str, table: Table, reviewer: str) -> ImportReport:
    open_audit(suite, name, reviewer)
    report, rows, unsampled = ImportReport(), list(table), 0
    require_columns(table.name, rows, "id", "label")
    with suite.writing() as session:
        items = {item.id: item for item in item_rows(session, audit_row(session, suite, name))}
        seen: dict[str, str] = {}
        for row in rows:
            if isinstance(row, Rejected):
                report.rejected.append(row)
                continue
            cells = {k: unguarded(as_text(v)).strip() for k, v in keyed(row.values).items()}
            try:
                item, given = _read(items, cells, seen)
            except InputError as error:
                report.rejected.append(Rejected(table.name, row.line, str(error)))
                continue
            is_new = _label(item, reviewer, given, cells.get("note", ""))
            report.imported += is_new
            report.already_present += not is_new
            unsampled += item.drawn is None
    if unsampled:
        report.warnings.append(
            f"{count(unsampled, 'label')} fell outside the random sample. Such labels count in the "
            "estimates only when every verdict has one."
        )
    return report


def has_labels(table: Table) -> bool:
    return any(keyed(row.values).get("label") for row in table if not isinstance(row, Rejected))


def _read(
    items: dict[str, ItemRow], cells: dict[str, str], seen: dict[str, str]
) -> tuple[ItemRow, str]:
    name, word = cells.get("id", ""), cells.get("label", "")
    item, given = items.get(name) or items.get(name.removesuffix(FLOAT_ENDING)), read_label(word)
    if given is None:
        raise InputError(
            f"the label is {repr(word) if word else 'empty'}; write pass, fail or unsure"
        )
    if item is None:
        raise InputError(f"there is no verdict with the id {name!r}")
    if seen.setdefault(item.id, given) != given:
        raise InputError(f"an earlier row gives {item.id!r} another label")
    return item, given


def _label(item: ItemRow, reviewer: str, label: str, note: str) -> bool:
    if label not in LABELS:
        raise InputError("A label is pass, fail or unsure.")
    earlier = standing_labels(item).get(require_reviewer(reviewer))
    if earlier and (earlier.label, earlier.note) == (label, note.strip()):
        return False
    item.labels.append(LabelRow(by=require_reviewer(reviewer), label=label, note=note.strip()))
    return True


def _sample(audit: AuditRow) -> Select[ItemRow]:
    drawn = select(ItemRow).filter_by(audit_key=audit.key).where(ItemRow.drawn.is_not(None))
    related = selectinload(ItemRow.labels), selectinload(ItemRow.turns)
    return drawn.order_by(ItemRow.drawn).options(*related)


def _is_for(item: ItemRow, reviewer: str) -> bool:
    labels = standing_labels(item)
    if assigned := {turn.reviewer for turn in item.turns if turn.until is None}:
        return reviewer in assigned and reviewer not in labels
    holders = {turn.reviewer for turn in item.turns if turn.until and turn.until > now()}
    return not labels and not holders - {reviewer}


def _turn(item: ItemRow, reviewer: str) -> TurnRow | None:
    return next((turn for turn in item.turns if turn.reviewer == reviewer), None)


def _hold(item: ItemRow, reviewer: str) -> TurnRow:
    turn = _turn(item, reviewer)
    if turn is None:
        turn = TurnRow(reviewer=reviewer, until=now(), note="")
        item.turns.append(turn)
    turn.until = turn.until and now() + CLAIM
    return turn
