"""Turning a failed log or run result into a regression case, regardless of the mix's quotas."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core.cases import FAILURE_MODE, Case
from evalcore.core.errors import InputError
from evalcore.core.results import CaseResult
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import known_versions, without_criteria
from evalcore.workspace.cases.ids import TakenIds, stem_of
from evalcore.workspace.cases.lifecycle import new_row
from evalcore.workspace.cases.records import REVIEW, content, queue_ends, revise
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.logs.turns import failed_turn, turn_at
from evalcore.workspace.privacy.findings import Scan
from evalcore.workspace.proposals.from_logs import CaseCutter, find_case_at_turn, reload_log
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import CaseRow


def from_log(
    suite: SuiteStore,
    source: StoredLog,
    by: str,
    went_wrong: str,
    ticket: str = "",
    turn: int | None = None,
    mode: str | None = None,
) -> str:
    """Make a log's turn a regression case, put it first in the review queue, and return its id.

    `turn` defaults to the turn that the log says went wrong. If the turn already has a case, that
    case is reused. `mode` is the name of the failure mode's shared criterion.
    """
    with suite.writing() as session:
        source = reload_log(session, suite, source.key)
        number = failed_turn(source.log).number if turn is None else turn
        row = find_case_at_turn(session, suite, source, number)
        cutter = CaseCutter(session, suite)
        case = content(row) if row else cutter.cut(source, number)
        scan = Scan.of(row) if row else Scan()
        case = cutter.suggester.mark_answer_bad(case, source.log, turn_at(source.log, number), scan)
        case = _as_regression(case, went_wrong, ticket, mode)
        row = _queue_for_review(session, suite, row, case, require_reviewer(by))
        cutter.link(row, source)
        return row.id


def from_result(
    suite: SuiteStore,
    result: CaseResult,
    by: str,
    went_wrong: str,
    ticket: str = "",
    mode: str | None = None,
) -> str:
    """Queue a failed result's case for review as a regression case, and return its id.

    The case is added to the suite if the suite lacks it.
    """
    with suite.writing() as session:
        row = session.scalar(select(CaseRow).filter_by(suite_key=suite.key, id=result.id))
        if row and row.held_out:
            raise InputError("That case is held out.")
        if result.case.input == ERASED:
            raise InputError("Its text was erased.")
        if row and content(row).question_hash == result.case.question_hash:
            case = content(row)
        else:
            stem = stem_of(result.case.category)
            name = TakenIds(session, suite).take(stem) if row else result.id
            case = without_criteria(result.case, known_versions(session, suite))
            row, case = None, case.edit(id=name, split=None, family=None)
        case = _as_regression(case, went_wrong, ticket, mode)
        return _queue_for_review(session, suite, row, case, require_reviewer(by)).id


def _as_regression(case: Case, went_wrong: str, ticket: str, mode: str | None) -> Case:
    """Return the case as a regression case, with a rubric from `went_wrong` if it has no check."""
    if not went_wrong.strip():
        raise InputError("Say what went wrong, so that the case can check for it.")
    if mode and case.metadata.get(FAILURE_MODE) == mode:
        raise InputError(f"It has the case {case.id} already.")
    notes = {"went_wrong": went_wrong.strip(), "ticket": ticket.strip(), FAILURE_MODE: mode}
    rubric = f"The answer helps the person, and does not repeat this mistake: {went_wrong.strip()}"
    return case.edit(
        kind="regression",
        metadata=case.metadata | {name: note for name, note in notes.items() if note},
        rubric=case.rubric if case.has_checks else rubric,
    )


def _queue_for_review(
    session: Session, suite: SuiteStore, row: CaseRow | None, case: Case, by: str
) -> CaseRow:
    """Add the case, or revise its existing `row`, and put it first in the review queue."""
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
