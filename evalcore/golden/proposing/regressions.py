"""Turning a failure into a regression case. The mix never limits these."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.cases import Case
from evalcore.errors import InputError
from evalcore.golden import lifecycle
from evalcore.golden.ids import TakenIds
from evalcore.golden.lifecycle import new_row
from evalcore.golden.proposing.cutting import CaseCutter, case_at, current_log, link_to_log
from evalcore.golden.records import REVIEW, content, queue_ends, revise
from evalcore.logs.search import StoredLog
from evalcore.logs.turns import failed_turn
from evalcore.results import CaseResult
from evalcore.store.personal_data import ERASED
from evalcore.store.suites import Suite, require_reviewer
from evalcore.store.tables import CaseRow


def from_log(
    suite: Suite,
    source: StoredLog,
    by: str,
    went_wrong: str,
    ticket: str = "",
    turn: int | None = None,
) -> str:
    """Queue the case of a log's turn first for review, and return its id.

    `turn` defaults to the one that the log says went wrong. A case that the turn has is reused.
    """
    with suite.writing() as session:
        source = current_log(session, suite, source.key)
        number = failed_turn(source.log).number if turn is None else turn
        row = case_at(session, suite, source, number)
        case = content(row) if row else CaseCutter(session, suite).cut(source, number)
        row = _queue(
            session, suite, row, _as_regression(case, went_wrong, ticket), require_reviewer(by)
        )
        link_to_log(row, source)
        return row.id


def from_result(
    suite: Suite, result: CaseResult, by: str, went_wrong: str, ticket: str = ""
) -> str:
    """Make a failed result's case a regression case, adding it if the suite lacks it."""
    with suite.writing() as session:
        row = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=result.id))
        if row and row.held_out:
            raise InputError("That case is held out.")
        if result.case.input == ERASED:
            raise InputError("Its text was erased.")
        if row and content(row).question_hash == result.case.question_hash:
            case = content(row)
        else:
            name = TakenIds(session, suite).take(result.id) if row else result.id
            row, case = None, result.case.edit(id=name, split=None, family=None)
        return _queue(
            session, suite, row, _as_regression(case, went_wrong, ticket), require_reviewer(by)
        ).id


def _as_regression(case: Case, went_wrong: str, ticket: str) -> Case:
    if not went_wrong.strip():
        raise InputError("Say what went wrong, so that the case can check for it.")
    notes = {"went_wrong": went_wrong.strip()} | (
        {"ticket": ticket.strip()} if ticket.strip() else {}
    )
    rubric = f"The answer helps the person, and does not repeat this mistake: {went_wrong.strip()}"
    return case.edit(
        kind="regression",
        metadata=case.metadata | notes,
        rubric=case.rubric if case.has_checks else rubric,
    )


def _queue(session: Session, suite: Suite, row: CaseRow | None, case: Case, by: str) -> CaseRow:
    why = f"{by} reported a failure: {case.metadata['went_wrong']}"
    first = queue_ends(session, suite)[0]
    REVIEW.end_reviewer_leases(session, suite.key, by)
    if row is None:
        row = new_row(suite, case, by, why, first)
        session.add(row)
    else:
        revise(row, case, by, why)
        lifecycle.resubmit(session, row, by, why, first)
    return row
