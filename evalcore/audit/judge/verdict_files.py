"""Reading another tool's verdicts from a file: of single outputs, by criterion, or of pairs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from evalcore.audit.judge.items import CHOICES, IMPORTED, PAIRS, VERDICTS, JudgeInput
from evalcore.audit.judge.pairs import pair_item
from evalcore.audit.judge.ratings import (
    LabelColumn,
    PassMark,
    filled_cells,
    label_column,
    read_choice,
    read_label,
)
from evalcore.audit.judge.verdicts import audit_named
from evalcore.cases import UNCATEGORISED
from evalcore.errors import InputError, explain, remedy
from evalcore.files.tables.rows import ImportReport, Rejected, Row, by_column_key, require_columns
from evalcore.files.tables.table import Table, parse_json_cell
from evalcore.logs.reading.feedback import as_score
from evalcore.logs.tombstones import Tombstones
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import AuditRow, ItemRow
from evalcore.text import as_text, digest, listing

Cells = dict[str, Any]

NEEDED = ("id", "input", "output")
NEEDED_FOR_PAIRS = ("id", "input", "output_1", "output_2", "judge_verdict", "judge_verdict_swapped")
OPTIONAL_COLUMNS = ("history", "context", "rubric", "reference")
"""What a file of verdicts may say of the judge's input, beside the input and the output."""


def import_verdicts(
    suite: Suite, table: Table, name: str, by: str, judge: str = "", mark: PassMark | None = None
) -> ImportReport:
    """Store another tool's verdicts. None is replaced, and none joins once a sample is drawn.

    The rows of one id give an output's criteria, or a pair's judges.
    """
    name, report, rows = " ".join(name.split()), ImportReport(), list(table)
    if not name or name.isdecimal():
        raise InputError("Give the verdicts a name that is not just a number: those name runs.")
    kind = PAIRS if holds_pairs(rows) else IMPORTED
    read = list(
        _items(table.name, rows, _reader(table.name, rows, judge or name, mark, report), report)
    )
    if not read:
        return report
    with suite.writing() as session:
        audit = session.scalar(audit_named(suite, name))
        if audit is None:
            judge = judge.strip() or as_text(read[0][1].get("judge_name")).strip() or name
            audit = AuditRow(suite_key=suite.key, name=name, judge=judge, kind=kind)
            audit.by = require_reviewer(by)
            session.add(audit)
            session.flush()
        elif (audit.kind == PAIRS) != (kind == PAIRS):
            raise InputError(f"{name} can't hold both pairs and single outputs. Use another name.")
        stored = select(ItemRow).filter_by(audit_key=audit.key)
        known = {i.id: i for i in session.scalars(stored.options(selectinload(ItemRow.opinions)))}
        sampled = any(item.drawn is not None for item in known.values())
        tombstones = Tombstones(session, suite)
        for line, _, item in read:
            earlier, refusal = known.get(item.id), ""
            if tombstones.has_message(item.judge_input):
                refusal = "its message was erased from the suite, and is not taken back"
            elif earlier and _holds(earlier, item):
                report.already_present += 1
            elif earlier and not _can_join(earlier, item):
                refusal = f"the id {item.id!r} already has another verdict or output"
            elif sampled:
                refusal = f"a sample of {name} is drawn already; import it under another name"
            elif earlier:
                _join(earlier, item)
                report.imported += 1
            else:
                item.audit_key, known[item.id] = audit.key, item
                session.add(item)
                report.imported += 1
            report.rejected += [Rejected(table.name, line, refusal)] if refusal else []
        if report.imported:
            suite.note(session, require_reviewer(by), "imported verdicts", name)
    return report


def holds_pairs(rows: Sequence[Row | Rejected]) -> bool:
    return bool(filled_cells(rows, "output_1")) and not filled_cells(rows, "output")


def verdicts_in(
    file: str, rows: Sequence[Row | Rejected], mark: PassMark | None = None
) -> LabelColumn:
    """Return the column that holds a file's verdicts, or raise if a needed one is missing."""
    if holds_pairs(rows):
        require_columns(file, rows, *NEEDED_FOR_PAIRS)
        return LabelColumn("judge_verdict", is_rated=False)
    require_columns(file, rows, *NEEDED)
    return label_column(file, rows, "judge_verdict", "judge_score", mark)


def _reader(
    file: str,
    rows: Sequence[Row | Rejected],
    judge: str,
    mark: PassMark | None,
    report: ImportReport,
) -> Callable[[Cells], ItemRow]:
    column = verdicts_in(file, rows, mark)
    if column.is_rated and mark is None:
        raise InputError(
            f"{file}: {column.name} holds scores, and not pass or fail. Say which is the "
            f"lowest that passes{remedy(terminal=' (--pass-mark X)')}."
        )
    report.warnings += [column.doubt] if column.doubt else []
    return partial(_pair, judge) if holds_pairs(rows) else partial(_single, column.name, mark)


def _items(
    file: str,
    rows: Sequence[Row | Rejected],
    read: Callable[[Cells], ItemRow],
    report: ImportReport,
) -> Iterator[tuple[int, Cells, ItemRow]]:
    for row in rows:
        if isinstance(row, Rejected):
            report.rejected.append(row)
            continue
        cells = by_column_key(row.values)
        try:
            item = read(cells)
        except InputError as error:
            report.rejected.append(Rejected(file, row.line, str(error)))
            continue
        item.id = as_text(cells["id"]).strip()
        item.category = as_text(cells.get("category")).strip() or UNCATEGORISED
        item.family = as_text(cells.get("family")).strip() or item.id
        yield row.line, cells, item


def _single(column: str, mark: PassMark | None, cells: Cells) -> ItemRow:
    verdict = read_label(cells.get(column), mark)
    _require(cells, *NEEDED, column)
    if verdict not in VERDICTS:
        raise InputError(
            f"{column} is {cells[column]!r}, not {'a score' if mark else 'pass or fail'}"
        )
    seen = _judge_input(cells, output=cells["output"])
    score = as_score(cells.get(column if mark else "judge_score"))
    item = ItemRow(verdict=verdict, score=score, reason=as_text(cells.get("judge_reason")))
    if criterion := as_text(cells.get("criterion")).strip():
        marks = {"verdict": verdict, "score": score, "reason": item.reason, "rubric": seen.rubric}
        item.criteria = {criterion: marks}
    item.judge_input = seen.model_dump()
    return item


def _pair(judge: str, cells: Cells) -> ItemRow:
    _require(cells, *NEEDED_FOR_PAIRS)
    first, swapped = choices = [read_choice(cells[column]) for column in NEEDED_FOR_PAIRS[-2:]]
    if first not in CHOICES or swapped not in CHOICES:
        raise InputError("a pair's verdicts are 1, 2 or tie, by the outputs' own numbers")
    seen = _judge_input(cells, output=cells["output_1"], other_output=cells["output_2"])
    reason = as_text(cells.get("judge_reason"))
    by = as_text(cells.get("judge_name")).strip() or judge
    return pair_item(seen, by, [(choice or "", reason) for choice in choices])


def _require(cells: Cells, *columns: str) -> None:
    missing = [column for column in columns if cells.get(column) is None]
    if missing or not as_text(cells["id"]).strip():
        raise InputError(f"it has no {listing(missing or ['id'])}")


def _judge_input(cells: Cells, **outputs: Any) -> JudgeInput:
    given = {key: cells[key] for key in OPTIONAL_COLUMNS if cells.get(key) not in (None, "")}
    given["history"] = parse_json_cell(given.get("history", []))
    given["rubric"] = as_text(cells.get("rubric")) or None
    try:
        return JudgeInput(input=cells["input"], **given, **outputs)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _verdicts(item: ItemRow) -> dict[tuple[str, ...], str]:
    """Return an item's verdicts by what they are of: a criterion, or a judge and an order."""
    found = {(name,): own["verdict"] for name, own in (item.criteria or {}).items()}
    return {**found, **{(o.by, o.source): o.verdict for o in item.opinions}} or {(): item.verdict}


def _is_same_output(a: ItemRow, b: ItemRow) -> bool:
    """Whether two rows show the judge the same. Each criterion may have a rubric of its own."""
    ignored = {"rubric": None} if a.criteria else {}
    return digest(a.judge_input | ignored) == digest(b.judge_input | ignored)


def _holds(earlier: ItemRow, item: ItemRow) -> bool:
    if not (earlier.criteria or item.opinions):
        return digest(earlier.judge_input, earlier.verdict) == digest(
            item.judge_input, item.verdict
        )
    return _is_same_output(earlier, item) and _verdicts(item).items() <= _verdicts(earlier).items()


def _can_join(earlier: ItemRow, item: ItemRow) -> bool:
    ours, theirs = _verdicts(earlier), _verdicts(item)
    is_named = () not in ours and () not in theirs
    return is_named and ours.keys().isdisjoint(theirs) and _is_same_output(earlier, item)


def _join(earlier: ItemRow, item: ItemRow) -> None:
    """Add a row's criterion or judge to its item. An output passes if all its criteria do."""
    earlier.opinions += list(item.opinions)
    if item.criteria:
        earlier.criteria = earlier.criteria | item.criteria
        earlier.verdict = "fail" if item.verdict == "fail" else earlier.verdict
        earlier.score, earlier.reason = None, f"{earlier.reason} {item.reason}".strip()
        earlier.judge_input = earlier.judge_input | {"rubric": None}
