"""Reading another tool's verdicts from a file: of single outputs, by criterion, or of pairs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.orm import selectinload

from evalcore.core.cases import UNCATEGORISED
from evalcore.core.errors import InputError, explain, remedy
from evalcore.core.text import as_text, count, digest, listing
from evalcore.formats.columns import (
    CONTEXT_NAMES,
    HISTORY_NAMES,
    ID_NAMES,
    INPUT,
    OUTPUT_NAMES,
    REFERENCE_NAMES,
    ColumnMapping,
    Field,
    MappedTable,
    Schema,
    holds_answers,
)
from evalcore.formats.other_tools.conversion import generate_id
from evalcore.formats.tables.rows import ImportReport, Rejected, Row, column_key, normalize_id
from evalcore.formats.tables.table import Table, parse_json_cell
from evalcore.workspace.audits.items import (
    CHOICES,
    IMPORTED,
    PAIRS,
    VERDICTS,
    JudgeInput,
    audit_named,
    by_id,
    criteria_of,
    name_key,
)
from evalcore.workspace.audits.pairs import pair_item
from evalcore.workspace.audits.ratings import (
    LabelColumns,
    PassThreshold,
    Thresholds,
    criterion_suffix,
    filled_cells,
    read_choice,
    read_label,
)
from evalcore.workspace.logs.readers.feedback import as_score
from evalcore.workspace.privacy.tombstones import Tombstones
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import AuditRow, ItemRow, OpinionRow

Cells = dict[str, Any]

VERDICT_SCHEMA = Schema(
    "a verdict",
    INPUT,
    Field("output", OUTPUT_NAMES, holds_answers, required=True),
    Field("judge_verdict", ("judge_verdict", "verdict", "judge_label", "passed", "success")),
    Field("judge_score", ("judge_score", "score")),
    Field("judge_reason", ("judge_reason", "reason", "explanation", "rationale")),
    Field("judge_name", ("judge_name", "judge")),
    Field("id", ID_NAMES),
    Field("history", HISTORY_NAMES),
    Field("context", CONTEXT_NAMES),
    Field("reference", ("reference", *REFERENCE_NAMES)),
    *map(Field, ("criterion", "rubric", "category", "family")),
    *map(Field, ("output_1", "output_2", "judge_verdict_swapped")),
)
REQUIRED = ("input", "output")
REQUIRED_FOR_PAIRS = ("input", "output_1", "output_2", "judge_verdict", "judge_verdict_swapped")
OPTIONAL_COLUMNS = ("history", "context", "rubric", "reference")
"""What else the judge may have been shown, besides the input and the output."""


@dataclass(frozen=True)
class _Verdict:
    """A row of the file, with the judge that it names, if any."""

    line: int
    judge: str
    item: ItemRow


def import_verdicts(
    suite: SuiteStore,
    table: Table,
    name: str,
    by: str,
    judge: str = "",
    threshold: PassThreshold | None = None,
    thresholds: Thresholds | None = None,
    mapping: ColumnMapping | None = None,
) -> ImportReport:
    """Store another tool's verdicts. A stored verdict is never replaced: labels refer to it.

    The rows of one id give an output's criteria or judges. `thresholds` is by criterion, and
    `threshold` applies to the other criteria that have scores.
    """
    name, judge, report = " ".join(name.split()), judge.strip(), ImportReport()
    if not name or name.isdecimal():
        raise InputError("Give the verdicts a name that is not just a number: those name runs.")
    mapped = map_verdicts(table.name, list(table), mapping)
    kind = PAIRS if _holds_pairs(mapped) else IMPORTED
    columns = verdict_columns(mapped, thresholds, threshold)
    option = remedy(terminal=" (--pass-mark X)")
    columns.require_thresholds("scores", f"Say which is the lowest that passes{option}.")
    report.warnings = mapped.warnings + columns.warnings(threshold)
    read = partial(_pair_item, judge or name) if kind == PAIRS else partial(_single_item, columns)
    if not (verdicts := list(_read_rows(mapped, read, report))):
        return report
    named = list(dict.fromkeys(each.judge for each in verdicts if each.judge))
    if kind != PAIRS and judge and len(named) > 1 and judge not in named:
        raise InputError(f"{table.name} has the judges {listing(named)}, and not {judge}.")
    with suite.writing() as session:
        audit = session.scalar(audit_named(suite, name))
        if audit is None:
            audited = judge or next(iter(named), name)
            audit = AuditRow(suite_key=suite.key, name=name, judge=audited, kind=kind)
            audit.by = require_reviewer(by)
            session.add(audit)
            session.flush()
        elif (audit.kind == PAIRS) != (kind == PAIRS):
            raise InputError(f"{name} can't hold both pairs and single outputs. Use another name.")
        stored = select(ItemRow).filter_by(audit_key=audit.key)
        items = session.scalars(stored.options(selectinload(ItemRow.opinions)))
        store = _VerdictStore(audit, by_id(items), Tombstones(session, suite))

        def other_judge(verdict: _Verdict) -> str:
            """Return a row's judge, or an empty string if that is the audited judge."""
            given = (verdict.judge if len(named) > 1 else "") or judge or verdict.judge
            return "" if kind == PAIRS or given == audit.judge else given

        second_judges = []
        for verdict in sorted(verdicts, key=lambda each: bool(other_judge(each))):
            try:
                is_new = store.add(verdict.item, other := other_judge(verdict))
            except InputError as error:
                report.rejected.append(Rejected(table.name, verdict.line, str(error)))
                continue
            report.imported += is_new
            report.already_present += not is_new
            second_judges += [other] if other and is_new else []
        session.add_all(store.items.values())
        if report.imported:
            suite.note(session, require_reviewer(by), "imported verdicts", name)
    if second_judges:
        report.warnings.append(
            f"{name} audits the judge {audit.judge}. Stored as a second judge's opinion: "
            f"{count(len(second_judges), 'verdict')} by {listing(dict.fromkeys(second_judges))}."
        )
    report.rejected.sort(key=lambda row: row.line)
    return report


def map_verdicts(
    file: str, rows: Sequence[Row | Rejected], given: ColumnMapping | None = None
) -> MappedTable:
    """Map a file's columns to the fields of a verdict.

    A file that has the essential fields under their own names is in evalcore's format, so no other
    name is guessed in it: its `score` or `reason` may be a person's.
    """
    mapped = MappedTable.of(file, rows, VERDICT_SCHEMA, given)
    exact = {name for name, column in mapped.mapping.items() if column_key(column) == name}
    guessed = mapped.mapping.keys() - exact - set(map(column_key, given or ()))
    has_verdicts = exact & {"judge_verdict", "judge_score"} and exact & {"output", "output_1"}
    if guessed and has_verdicts and exact >= {"id", "input"}:
        return MappedTable.of(
            file, rows, VERDICT_SCHEMA, {**dict.fromkeys(guessed, ""), **(given or {})}
        )
    return mapped


def verdict_columns(
    mapped: MappedTable, thresholds: Thresholds | None = None, default: PassThreshold | None = None
) -> LabelColumns:
    """Find the column of each criterion's verdicts, or raise if a needed column is missing."""
    is_pairs = _holds_pairs(mapped)
    verdict = "judge_score" if filled_cells(mapped.rows, "judge_score") else "judge_verdict"
    needed = REQUIRED_FOR_PAIRS if is_pairs else (*REQUIRED, verdict)
    VERDICT_SCHEMA.require(mapped.columns, mapped.mapping, *needed)
    singles = (row for row in mapped.rows if isinstance(row, Row) and not is_pairs)
    named = ((_criterion(row.values), row) for row in singles)
    fields = "judge_verdict", "judge_score"
    return LabelColumns.find(mapped.columns.file, named, fields, thresholds or {}, default)


def _holds_pairs(mapped: MappedTable) -> bool:
    """Whether each row compares two outputs."""
    return bool(filled_cells(mapped.rows, "output_1")) and not filled_cells(mapped.rows, "output")


class _VerdictStore:
    """Adds rows to an audit's items, and never changes a verdict that an item has."""

    def __init__(self, audit: AuditRow, items: dict[str, ItemRow], tombstones: Tombstones) -> None:
        self.items, self._audit, self._tombstones = items, audit, tombstones
        self._is_sampled = any(item.drawn is not None for item in items.values())
        self._criteria = {name_key(name): name for name in criteria_of(items.values())}
        self._erased_ids = {i.id for i in items.values() if i.judge_input["input"] == ERASED}

    def add(self, item: ItemRow, second_judge: str) -> bool:
        """Store a row and return whether it is new, or raise InputError with the cause."""
        if item.id not in self.items:
            item.id, item.family = map(self._tombstones.current_id, (item.id, item.family))
        earlier = self.items.get(item.id)
        if item.criteria:
            ((name, verdict),) = item.criteria.items()
            item.criteria = {self._criteria.setdefault(name_key(name), name): verdict}
        if self._was_erased(item):
            raise InputError("its message was erased from the suite, and is not taken back")
        if earlier and not _is_same_output(earlier, item):
            raise _conflict_error(item, "verdict, on another input, rubric or output")
        if second_judge:
            return self._add_opinion(earlier, item, second_judge)
        if earlier and _already_has(earlier, item):
            return False
        if self._is_sampled:
            raise InputError(
                f"a sample of {self._audit.name} is drawn already; import it under another name"
            )
        if earlier:
            _merge_into(earlier, item)
        else:
            item.audit_key, self.items[item.id] = self._audit.key, item
        return True

    def _was_erased(self, item: ItemRow) -> bool:
        """Whether an item's message or id was erased from the suite."""
        tombstones, shown = self._tombstones, item.judge_input
        if tombstones.has_message(shown) or tombstones.has_case(shown | {"id": item.id}):
            return True
        return bool(self._erased_ids) and not self._erased_ids.isdisjoint(
            [item.id, tombstones.new_id(item.id), tombstones.id_of_copy(item.id)]
        )

    def _add_opinion(self, earlier: ItemRow | None, item: ItemRow, judge: str) -> bool:
        """Store a second judge's verdict on a whole output, beside the audited judge's."""
        if not earlier or list(earlier.criteria or ()) != list(item.criteria or ()):
            cause = "judged it by other or more criteria" if earlier else "has no verdict on it"
            raise InputError(
                f"its judge is {judge}, and the audited judge, {self._audit.judge}, {cause}. To "
                f"audit {judge}, import its rows under another name"
            )
        score = "" if item.score is None else f"(Score {item.score}.)"
        given = item.verdict, f"{item.reason} {score}".strip()
        stored = [(each.verdict, each.reason) for each in earlier.opinions if each.by == judge]
        if stored and given not in stored:
            raise _conflict_error(item, f"verdict, score or reason by {judge}")
        if not stored:
            opinion = OpinionRow(source="second judge", by=judge, verdict=given[0], reason=given[1])
            earlier.opinions.append(opinion)
        return not stored


def _read_rows(
    mapped: MappedTable, read: Callable[[Cells], ItemRow], report: ImportReport
) -> Iterator[_Verdict]:
    """Yield each row's verdict, and add unreadable rows to `report`."""
    for row in mapped.rows:
        if isinstance(row, Rejected):
            report.rejected.append(row)
            continue
        cells = row.values
        try:
            if "id" in mapped.mapping and not normalize_id(cells.get("id")):
                raise InputError("it has no id")
            item = read(cells)
        except InputError as error:
            report.rejected.append(Rejected(mapped.columns.file, row.line, str(error)))
            continue
        shown = item.judge_input | ({"rubric": None} if item.criteria else {})
        item.id = normalize_id(cells.get("id")) or generate_id("verdict", shown)
        item.category = as_text(cells.get("category")).strip() or UNCATEGORISED
        item.family = normalize_id(cells.get("family")) or item.id
        yield _Verdict(row.line, as_text(cells.get("judge_name")).strip(), item)


def _criterion(cells: Cells) -> str | None:
    return as_text(cells.get("criterion")).strip() or None


def _single_item(columns: LabelColumns, cells: Cells) -> ItemRow:
    """Build an audit item from a row that judges one output."""
    criterion = _criterion(cells)
    column, cell = columns.by_criterion[criterion], columns.cell(criterion, cells)
    _require(cells | {column.name: cell}, *REQUIRED, column.name)
    if (verdict := read_label(cell, column.threshold)) not in VERDICTS:
        wanted = "a score" if column.threshold else "pass or fail"
        raise InputError(f"{column.name} is {cell!r}, not {wanted}")
    shown = _judge_input(cells, output=cells["output"])
    score = as_score(cell if column.threshold else cells.get("judge_score"))
    item = ItemRow(verdict=verdict, score=score, reason=as_text(cells.get("judge_reason")))
    if criterion:
        grade = {"verdict": verdict, "score": score, "reason": item.reason, "rubric": shown.rubric}
        item.criteria = {criterion: grade}
    item.judge_input = shown.model_dump()
    return item


def _pair_item(judge: str, cells: Cells) -> ItemRow:
    """Build an audit item from a row that compares two outputs in both orders."""
    _require(cells, *REQUIRED_FOR_PAIRS)
    first, swapped = choices = [read_choice(cells[column]) for column in REQUIRED_FOR_PAIRS[-2:]]
    if first not in CHOICES or swapped not in CHOICES:
        raise InputError("a pair's verdicts are 1, 2 or tie, by the outputs' own numbers")
    shown = _judge_input(cells, output=cells["output_1"], other_output=cells["output_2"])
    reason = as_text(cells.get("judge_reason"))
    by = as_text(cells.get("judge_name")).strip() or judge
    return pair_item(shown, by, [(choice or "", reason) for choice in choices])


def _require(cells: Cells, *columns: str) -> None:
    """Raise InputError if the row lacks any of these cells."""
    if missing := [column for column in columns if cells.get(column) is None]:
        raise InputError(f"it has no {listing(missing)}")


def _judge_input(cells: Cells, **outputs: Any) -> JudgeInput:
    """Collect what the judge was shown from a row's cells."""
    given = {key: cells[key] for key in OPTIONAL_COLUMNS if cells.get(key) not in (None, "")}
    given["history"] = parse_json_cell(given.get("history", []))
    given["rubric"] = as_text(cells.get("rubric")) or None
    try:
        return JudgeInput(input=cells["input"], **given, **outputs)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def _verdicts(item: ItemRow) -> dict[str, dict[str, Any]]:
    """Return an item's verdicts, keyed by a phrase that names their criterion or judge.

    The verdict on a whole output has the key "".
    """
    if "other_output" in item.judge_input:
        return {
            f" by {each.by}, in the {each.source}": {"verdict": each.verdict, "reason": each.reason}
            for each in item.opinions
        }
    whole = {"verdict": item.verdict, "score": item.score, "reason": item.reason}
    return {
        criterion_suffix(name): grade for name, grade in (item.criteria or {None: whole}).items()
    }


def _is_same_output(a: ItemRow, b: ItemRow) -> bool:
    """Whether two rows show the judge the same material, ignoring a criterion's rubric."""
    ignored = {"rubric": None} if a.criteria else {}
    return digest(a.judge_input | ignored) == digest(b.judge_input | ignored)


def _already_has(earlier: ItemRow, item: ItemRow) -> bool:
    """Whether a stored item has every verdict of a row. Raise InputError if they conflict."""
    stored, given = _verdicts(earlier), _verdicts(item)
    if ("" in stored) != ("" in given):
        raise InputError(f"{item.id!r} can't have verdicts both by criterion and as a whole")
    for subject in sorted(stored.keys() & given.keys()):
        for detail, value in given[subject].items():
            if value not in (None, "", stored[subject].get(detail)):
                raise _conflict_error(item, detail + subject)
    return given.keys() <= stored.keys()


def _conflict_error(item: ItemRow, what: str) -> InputError:
    return InputError(
        f"the id {item.id!r} already has another {what}, which is never replaced. Import changed "
        "verdicts under another name"
    )


def _merge_into(earlier: ItemRow, item: ItemRow) -> None:
    """Add a row's criterion or judge to its item. An output passes if all its criteria do."""
    earlier.opinions += list(item.opinions)
    if item.criteria:
        earlier.criteria = earlier.criteria | item.criteria
        earlier.verdict = "fail" if item.verdict == "fail" else earlier.verdict
        earlier.score, earlier.reason = None, f"{earlier.reason} {item.reason}".strip()
        earlier.judge_input = earlier.judge_input | {"rubric": None}
