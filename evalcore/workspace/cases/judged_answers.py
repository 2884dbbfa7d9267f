"""Storing people's verdicts on real answers with their cases, and proposing repairs from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.cases import CHECK_FIELDS, Case, JudgedAnswer
from evalcore.core.messages import Response
from evalcore.evals.repairs import Repair, propose_repair
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.criteria import current_criteria, with_criteria
from evalcore.workspace.cases.queries import StoredCase, dev_cases, get_cases
from evalcore.workspace.cases.records import (
    AUTOMATIC,
    REVIEW,
    case_row,
    content,
    queue_ends,
    revise,
)
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, State

Verdict = Literal["pass", "fail"]
REPAIR = "Repair:"
"""How the reason of a pending repair starts."""


@dataclass(frozen=True)
class Agreement:
    """How often the checks said what a person then said, on the answers that people have judged."""

    overall: stats.Rate
    false_alarms: stats.Rate
    """Of the answers that people found fine, those that the checks had failed."""
    missed: stats.Rate
    """Of the answers that people found wrong, those that the checks had passed."""


def judge_answer(
    session: Session,
    suite: SuiteStore,
    row: CaseRow,
    response: Response,
    verdict: Verdict | None,
    by: str,
    why: str,
    *,
    criterion: str | None = None,
    checks_said: Verdict | None = None,
) -> None:
    """Store a verdict on an answer to a case of the set, at once. None removes the verdict."""
    approved = with_criteria(content(row, row.approved_revision), current_criteria(session, suite))
    judged = verdict and JudgedAnswer(
        output=response.output,
        verdict=verdict,
        tool_calls=[call.to_plain_json() for call in response.tool_calls],
        criterion=criterion,
        judged_for=approved.own_hash,
        covers=[] if criterion else [each.fingerprint for each in approved.shared_criteria],
        checks_said=checks_said,
    )

    def with_verdict(case: Case) -> Case:
        others = [
            each
            for each in case.judged_answers
            if each.criterion != criterion or not each.is_of(response)
        ]
        return case.model_copy(update={"judged_answers": [*others, judged] if judged else others})

    if has_pending_repair(row):
        lifecycle.withdraw_change(session, row, by)  # It was made without this verdict.
    lifecycle.amend_approved(session, row, with_verdict, by, why)


def has_pending_repair(case: CaseRow | StoredCase) -> bool:
    """Whether the change that waits for a case is a repair that nobody has worked on."""
    draft = REVIEW.draft(case) if isinstance(case, CaseRow) else case.draft
    is_repair = case.state == State.CHANGE_PENDING and case.drafted_by == AUTOMATIC
    return is_repair and not (draft and draft.content)


def propose_repairs(
    suite: SuiteStore, ids: Sequence[str], report: Callable[[int], None] = lambda done: None
) -> dict[str, str]:
    """Queue a repair for each of these cases whose checks disagree with a judged answer.

    Returns what each repair changes, by case id. A case with another waiting change gets none.
    """
    proposed = {}
    for done, entry in enumerate(get_cases(suite, ids).values()):
        report(done)
        if entry.state != State.APPROVED or not (repair := propose_repair(entry.case)):
            continue
        with suite.writing() as session:
            row = case_row(session, suite, entry.case.id)
            if (row.state, row.revision) == (State.APPROVED, entry.revision):
                why = f"{REPAIR} {repair.summary}"
                revise(row, _repaired(session, suite, entry.case, repair), AUTOMATIC, why)
                lifecycle.resubmit(session, row, AUTOMATIC, why, queue_ends(session, suite)[1])
                row.drafted_by, proposed[row.id] = AUTOMATIC, repair.summary
    return proposed


def _repaired(session: Session, suite: SuiteStore, case: Case, repair: Repair) -> Case:
    """Apply a repair. The verdicts stay valid and, if it only widens, the baseline comparable."""
    fixed, valid = case.with_fields_of(repair.case, CHECK_FIELDS), case.valid_judged_answers
    judged = [
        each.model_copy(update={"judged_for": fixed.own_hash}) if each in valid else each
        for each in case.judged_answers
    ]
    criteria = current_criteria(session, suite)
    before, after = (with_criteria(each, criteria).content_hash for each in (case, fixed))
    earlier = [old for old, new in case.widened.items() if new == before]
    widened = dict.fromkeys([*earlier, before], after) if repair.only_widens else {}
    return fixed.model_copy(update={"judged_answers": judged, "widened": widened})


def agreement(suite: SuiteStore) -> Agreement | None:
    """Measure the checks against people's verdicts, as the checks were before any repair."""
    judged = [
        (each, case.family or case.id)
        for case in dev_cases(suite)
        for each in case.judged_answers
        if each.checks_said
    ]

    def rate(verdicts: Sequence[Verdict], *, agree: bool) -> stats.Rate:
        own = [(each, family) for each, family in judged if each.verdict in verdicts]
        hits = sum((each.checks_said == each.verdict) == agree for each, _ in own)
        return stats.rate(hits, [family for _, family in own])

    if not judged:
        return None
    overall = rate(["pass", "fail"], agree=True)
    return Agreement(overall, rate(["pass"], agree=False), rate(["fail"], agree=False))
