"""Getting a judge's verdicts ready for audit: from a stored run, or from another tool's file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Select, select

from evalcore.audit.judge.items import JudgeInput
from evalcore.audit.judge.ratings import LabelColumn, PassMark, label_column, read_label
from evalcore.cases import UNCATEGORISED
from evalcore.errors import InputError, explain
from evalcore.files.tables.rows import ImportReport, Rejected, Row, by_column_key, require_columns
from evalcore.files.tables.table import Table, parse_json_cell
from evalcore.logs.tombstones import Tombstones
from evalcore.results import CaseResult, Results, Score, Trial
from evalcore.runs.history import list_runs, load_run
from evalcore.runs.wording import run_name
from evalcore.scoring.checks import checks_of
from evalcore.scoring.scorer import context_of
from evalcore.store.holdout_filter import held_out_ids
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import AuditRow, ItemRow, OpinionRow
from evalcore.text import as_text, digest, listing

NEEDED = ("id", "input", "output")

OPTIONAL_COLUMNS = ("history", "context", "rubric", "reference")
"""What a file of verdicts may say of the judge's input, beside the input and the output."""


@dataclass(frozen=True)
class Auditable:
    """A stored run's `name` is its number."""

    name: str
    label: str
    at: datetime
    opened: bool


def auditable(suite: Suite) -> list[Auditable]:
    """List imported verdicts and judged runs: those under audit first, then the newest."""
    with suite.reading() as session:
        rows = session.scalars(select(AuditRow).filter_by(suite_key=suite.key)).all()
    found = [Auditable(row.name, row.name, row.at, True) for row in rows if not row.run_key]
    opened = {row.run_key for row in rows}
    found += [
        Auditable(str(run.number), run_name(run), run.summary.run_at, run.number in opened)
        for run in list_runs(suite)
        if run.summary.judge and run.summary.errors < run.summary.total
    ]
    return sorted(found, key=lambda each: (each.opened, each.at), reverse=True)


def open_audit(suite: Suite, name: str, by: str) -> None:
    """Copy a stored run's verdicts, the first time that its number is named."""
    with suite.reading() as session:
        if not name.isdecimal() or len(name) > 8 or session.scalar(_named(suite, name)):
            return
    keep_verdicts(suite, name, load_run(suite, int(name)), by)


def keep_verdicts(suite: Suite, name: str, run: Results, by: str) -> None:
    """Store a run's verdicts for audit, except those of held-out cases."""
    held_out = held_out_ids(suite)
    items = [item for result in run.cases if result.id not in held_out and (item := _item(result))]
    if not run.judge or not items:
        raise InputError(f"The judge gave no verdict in run {name}, so there is nothing to audit.")
    with suite.writing() as session:
        if not session.scalar(_named(suite, name)):
            audit = AuditRow(suite_key=suite.key, name=name, judge=run.judge.model, by=by)
            audit.at, audit.run_key = run.run_at, int(name) if name.isdecimal() else None
            session.add(audit)
            session.flush()
            for item in items:
                item.audit_key = audit.key
            session.add_all(items)


def import_verdicts(
    suite: Suite, table: Table, name: str, by: str, judge: str = "", mark: PassMark | None = None
) -> ImportReport:
    """Store another tool's verdicts. None is replaced, and none joins once a sample is drawn."""
    name, report = " ".join(name.split()), ImportReport()
    if not name or name.isdecimal():
        raise InputError("Give the verdicts a name that is not just a number: those name runs.")
    rows = list(_rows(table, mark, report))
    if not rows:
        return report
    with suite.writing() as session:
        audit = session.scalar(_named(suite, name))
        if audit is None:
            judge = judge.strip() or as_text(rows[0][1].get("judge_name")).strip() or name
            audit = AuditRow(suite_key=suite.key, name=name, judge=judge, by=require_reviewer(by))
            session.add(audit)
            session.flush()
        known = {i.id: i for i in session.scalars(select(ItemRow).filter_by(audit_key=audit.key))}
        sampled = any(item.drawn is not None for item in known.values())
        tombstones = Tombstones(session, suite)
        for line, _, item in rows:
            earlier, refusal = known.get(item.id), ""
            if tombstones.has_message(item.judge_input):
                refusal = "its message was erased from the suite, and is not taken back"
            elif earlier and _content_hash(earlier) == _content_hash(item):
                report.already_present += 1
            elif earlier:
                refusal = f"the id {item.id!r} already has another verdict or output"
            elif sampled:
                refusal = f"a sample of {name} is drawn already; import it under another name"
            else:
                item.audit_key, known[item.id] = audit.key, item
                session.add(item)
                report.imported += 1
            report.rejected += [Rejected(table.name, line, refusal)] if refusal else []
    return report


def verdicts_in(
    file: str, rows: Sequence[Row | Rejected], mark: PassMark | None = None
) -> LabelColumn:
    """Return the column that holds a file's verdicts, or raise if a needed one is missing."""
    require_columns(file, rows, *NEEDED)
    return label_column(file, rows, "judge_verdict", "judge_score", mark)


def _named(suite: Suite, name: str) -> Select[AuditRow]:
    return select(AuditRow).filter_by(suite_key=suite.key, name=name)


def _content_hash(item: ItemRow) -> str:
    return digest(item.judge_input, item.verdict)


def _rows(
    table: Table, mark: PassMark | None, report: ImportReport
) -> Iterator[tuple[int, dict[str, Any], ItemRow]]:
    rows = list(table)
    column = verdicts_in(table.name, rows, mark)
    if column.is_rated and mark is None:
        raise InputError(
            f"{table.name}: {column.name} holds scores, and not pass or fail. Say which is the "
            "lowest that passes (--pass-mark X)."
        )
    report.warnings += [column.doubt] if column.doubt else []
    for row in rows:
        if isinstance(row, Rejected):
            report.rejected.append(row)
            continue
        cells = by_column_key(row.values)
        try:
            yield row.line, cells, _imported(cells, column.name, mark)
        except InputError as error:
            report.rejected.append(Rejected(table.name, row.line, str(error)))


def _imported(cells: dict[str, Any], column: str, mark: PassMark | None) -> ItemRow:
    name, verdict = as_text(cells.get("id")).strip(), read_label(cells.get(column), mark)
    if missing := [c for c in (*NEEDED, column) if cells.get(c) is None] or (
        [] if name else ["id"]
    ):
        raise InputError(f"it has no {listing(missing)}")
    if verdict not in ("pass", "fail"):
        raise InputError(
            f"{column} is {cells[column]!r}, not {'a score' if mark else 'pass or fail'}"
        )
    given = {key: cells[key] for key in OPTIONAL_COLUMNS if cells.get(key) not in (None, "")}
    given |= {
        "history": parse_json_cell(given.get("history", [])),
        "rubric": as_text(cells.get("rubric")) or None,
    }
    try:
        judge_input = JudgeInput(**given | {"input": cells["input"], "output": cells["output"]})
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return ItemRow(
        id=name,
        category=as_text(cells.get("category")).strip() or UNCATEGORISED,
        family=as_text(cells.get("family")).strip() or name,
        judge_input=judge_input.model_dump(),
        verdict=verdict,
        reason=as_text(cells.get("judge_reason")),
    )


def _item(result: CaseResult) -> ItemRow | None:
    """Make the item of a case's first judged trial. Other trials count only on the same output."""
    case = result.case
    checks = checks_of(case)
    judges = {name: check for name, check in checks.items() if check.uses_judge}

    def view(trial: Trial, *, judge: bool) -> tuple[str, str] | None:
        return _combined([s for name, s in trial.scores.items() if (name in judges) == judge])

    judged = [(n, t, v) for n, t in enumerate(result.trials, 1) if (v := view(t, judge=True))]
    if not judged:
        return None
    (_, trial, (verdict, reason)), *others = judged
    judge_input = JudgeInput(
        input=case.input,
        output=trial.output,
        history=case.messages,
        context=context_of(case, trial.response),
        tool_calls=trial.tool_calls,
        rubric="\n".join(judge.requirement for judge in judges.values()),
        reference=case.expected_output,
    )
    rivals = [
        ("trial", f"The judge, in trial {n}", v) for n, t, v in others if t.output == trial.output
    ]
    if rules := view(trial, judge=False):
        rivals.append(("rules", "The rule checks", rules))
    return ItemRow(
        id=case.id,
        category=case.category,
        family=result.family,
        judge_input=judge_input.model_dump(),
        verdict=verdict,
        reason=reason,
        opinions=[OpinionRow(source=s, by=by, verdict=v, reason=why) for s, by, (v, why) in rivals],
    )


def _combined(scores: list[Score]) -> tuple[str, str] | None:
    given = [score for score in scores if score.status != "skipped"]
    if not given or any(score.status == "error" for score in given):
        return None
    failed = [score for score in given if score.status == "fail"]
    return "fail" if failed else "pass", " ".join(score.reason for score in failed or given)
