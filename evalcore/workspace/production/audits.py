"""Auditing a week's verdicts on logs, as a run's are audited, for a corrected pass rate."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, time

from sqlalchemy import select

from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.text import listing
from evalcore.evals.scorers.grounded import REQUIREMENT, Grounded
from evalcore.formats.manifest import CriterionEntry
from evalcore.workspace.audits.items import PRODUCTION, JudgeInput, audit_named
from evalcore.workspace.audits.report import report
from evalcore.workspace.audits.verdicts import Auditable
from evalcore.workspace.cases.criteria import list_criteria
from evalcore.workspace.cases.queries import dev_cases
from evalcore.workspace.logs.log import proposed_turn
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.production.quality import WEEK, week_of
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import AuditRow, CaseRow, ItemRow, LogRow, LogScoreRow

PREFIX = "production-"
"""An audit's name is this, and the Monday of its week."""
IS_DECIDED = LogScoreRow.status.in_(["pass", "fail"])


def audit_name(week: date) -> str:
    return f"{PREFIX}{week}"


def unopened_weeks(suite: SuiteStore) -> list[Auditable]:
    """List the weeks with verdicts that have no audit yet, the newest first."""
    times = select(LogScoreRow.logged_at).filter_by(suite_key=suite.key).where(IS_DECIDED)
    with suite.reading() as session:
        weeks = sorted(set(map(week_of, session.scalars(times.distinct()))), reverse=True)
        opened = set(session.scalars(select(AuditRow.name).filter_by(suite_key=suite.key)))
    return [
        Auditable(name, name, datetime.combine(week, time(), UTC), False, False)
        for week in weeks
        if (name := audit_name(week)) not in opened
    ]


def open_week(suite: SuiteStore, name: str, by: str) -> None:
    """Create the audit of a week on first use. It has the verdicts that exist by then."""
    with suite.reading() as session:
        if session.scalar(audit_named(suite, name)):
            return
    weeks = {each.name: each.at for each in unopened_weeks(suite)}
    if name not in weeks:
        raise InputError(f"That week has no scored logs. These do: {listing(weeks) or 'none'}.")
    with suite.writing() as session:
        if not session.scalar(audit_named(suite, name)):
            audit = AuditRow(suite_key=suite.key, name=name, judge="the suite's checks", by=by)
            audit.kind, audit.at = PRODUCTION, weeks[name]
            session.add(audit)
            session.flush()
            session.add_all(_items(suite, audit))


def corrected_rates(suite: SuiteStore) -> dict[date, stats.Estimate]:
    """Return the pass rate that people would find, for each week whose audit has labels."""
    audits = select(AuditRow.name, AuditRow.at).filter_by(suite_key=suite.key, kind=PRODUCTION)
    with suite.reading() as session:
        found = session.execute(audits.order_by(AuditRow.at)).all()
    rates = {
        at.date(): report(suite, name, categories=False).overall.corrected for name, at in found
    }
    return {week: rate for week, rate in rates.items() if rate}


def _items(suite: SuiteStore, audit: AuditRow) -> Iterator[ItemRow]:
    """Yield an item for each log of the audit's week that passed or failed."""
    cases = {case.id: case for case in dev_cases(suite)}
    rubrics = {each.name: _criterion_text(each) for each in list_criteria(suite)}
    rubrics[Grounded.name] = REQUIREMENT
    scored = select(LogScoreRow, LogRow, CaseRow.id).join(LogRow, LogScoreRow.log_key == LogRow.key)
    scored = scored.outerjoin(CaseRow, LogScoreRow.case_key == CaseRow.key)
    in_week = LogScoreRow.logged_at >= audit.at, LogScoreRow.logged_at < audit.at + WEEK
    scored = scored.where(suite.live_logs, ~held_out_logs(suite), IS_DECIDED, *in_week)
    with suite.reading() as session:
        rows = session.execute(scored.order_by(LogRow.key)).all()
    ids = Counter(log.id for _, log, _ in rows)
    for score, log, case_id in rows:
        source, case = StoredLog.of(log), cases.get(case_id)
        turn = proposed_turn(source.log)
        required = [*(_case_text(case) if case else ()), *map(rubrics.get, score.outcomes)]
        shown = JudgeInput(
            input=turn.input,
            output=turn.output,
            history=turn.history,
            context=turn.retrieved,
            tool_calls=turn.response.tool_calls,
            rubric="\n".join(filter(None, required)),
            reference=case.expected_output if case else None,
        )
        yield ItemRow(
            audit_key=audit.key,
            id=log.id if ids[log.id] == 1 else f"{log.id} ({log.key})",
            log_key=log.key,
            case_key=score.case_key,
            category=source.default_category,
            family=log.conversation,
            judge_input=shown.model_dump(),
            verdict=score.status,
            reason=" ".join(filter(None, (each["reason"] for each in score.outcomes.values()))),
        )


def _criterion_text(criterion: CriterionEntry) -> str:
    return " ".join(
        [criterion.rubric, *_phrases("does not say", criterion.must_not_contain)]
    ).strip()


def _case_text(case: Case) -> list[str]:
    """Word a case's checks for a person who labels an answer to it."""
    return [
        "The answer is right.",
        *_phrases("conveys", [each.fact for each in case.expected_facts]),
        *_phrases("says", case.expected_contains),
        *_phrases("does not say", case.must_not_contain),
        *_phrases("is the label", [case.expected_label] if case.expected_label else []),
        *_phrases("calls", [str(call["name"]) for call in case.expected_tools]),
        case.judged_rubric or "",
    ]


def _phrases(verb: str, phrases: list[str]) -> list[str]:
    return [f"The answer {verb} “{phrase}”." for phrase in phrases]
