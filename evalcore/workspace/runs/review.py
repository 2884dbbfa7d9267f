"""The review of a run's changed answers, and the result that people's verdicts give it.

The queue has no table of its own: an answer is read once its case has a verdict on it. Within each
group the order is random, so the answers that were read stand for those that were not.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, get_args

from sqlalchemy import select
from sqlalchemy.orm import Session

from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, Results
from evalcore.core.text import as_text, digest, shorten
from evalcore.formats.columns import ColumnMapping, Field, MappedTable, Schema
from evalcore.formats.tables.rows import ImportReport, Rejected, normalize_id
from evalcore.formats.tables.table import Table
from evalcore.workspace.audits.ratings import read_label
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.judged_answers import Verdict, judge_answer, propose_repairs
from evalcore.workspace.cases.records import case_row, content, contents, queue_ends
from evalcore.workspace.runs.history import load_run
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.holdout_filter import IN_SET
from evalcore.workspace.store.suites import SuiteStore, cached_read, require_reviewer
from evalcore.workspace.store.tables import CaseRow, DecisionRow, RevisionRow, State
from evalcore.workspace.store.work_queue import NOTHING_TO_UNDO, WorkQueue

Group = Literal["newly failing", "newly passing", "still passing", "still failing"]
GROUPS: tuple[Group, ...] = get_args(Group)
QUEUE = WorkQueue("answers", CaseRow)
SAMPLE_SIZE = 20
"""How many answers are queued of those that changed without changing their outcome."""
CASE_IS_WRONG = "The case is wrong,"
"""How the reason starts for which a case was sent from this queue to Review."""
VERDICT_SCHEMA = Schema(
    "a verdict",
    Field("id", ("id", "case_id", "case"), required=True),
    Field("verdict", ("verdict", "label", "human_verdict"), required=True),
    Field("old_verdict", ("old_verdict", "baseline_verdict")),
)
_VERDICT_WORDS: dict[str, Verdict] = {"fine": "pass", "wrong": "fail"}


@dataclass(frozen=True)
class ChangedAnswer:
    """A case whose answer or outcome differs from the baseline's, with any verdict on it."""

    result: CaseResult
    group: Group
    verdict: Verdict | None
    is_open: bool
    """Whether it can still be judged: the set has the case, with the same question."""
    old_verdict: Verdict
    """A person's verdict on the baseline's answer, or else its outcome in the baseline."""


@dataclass(frozen=True)
class Count:
    """A number of cases: those that people found, and an estimate that adds the unread ones."""

    found: int
    estimate: float
    low: int
    high: int

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self.found:,}"
        interval = f"95% interval {self.low:,}–{self.high:,}"
        return f"about {self.estimate:,.0f} ({self.found:,} found; {interval})"


@dataclass(frozen=True)
class ReviewedResult:
    """How many cases really got worse and better, by people's verdicts."""

    changed: int
    read: int
    worse: Count
    better: Count


@dataclass(frozen=True)
class QueueState:
    """The answer that a reviewer is to read next, and how many are left, counting that one."""

    answer: ChangedAnswer | None
    left: int
    result: ReviewedResult


@dataclass
class ReviewReport(ImportReport):
    """The outcome of importing verdicts on a run's answers."""

    repairs: dict[str, str] = field(default_factory=dict)
    """What each repair that now waits for approval changes, by case id."""
    reviewed: ReviewedResult | None = None


def changed_answers(suite: SuiteStore, number: int) -> list[ChangedAnswer]:
    """List a run's changed answers in the order of review. With no baseline, all are changed."""
    changed, by_id = _changed_results(suite, number), dict[str, Case]()
    with suite.reading() as session:
        for ids in key_batches(result.id for result, _ in changed):
            in_dev = IN_SET, ~CaseRow.held_out, CaseRow.id.in_(ids)
            by_id |= {c.id: c for c in contents(session, suite, CaseRow.approved_revision, *in_dev)}
        sent_back = select(CaseRow.id).filter_by(suite_key=suite.key, state=State.CHANGE_PENDING)
        waiting = set(session.scalars(sent_back.where(CaseRow.why.startswith(CASE_IS_WRONG))))
    found = []
    for result, group in changed:
        case = by_id.get(result.id)
        verdict = _verdict_on(case, result.shown.response, result)
        old = _verdict_on(case, result.old_response, result) or _old_outcome(result)
        is_open = case is not None and _is_as_run(case, result) and case.id not in waiting
        found.append(ChangedAnswer(result, group, verdict, is_open, old))
    return found


@cached_read
def _changed_results(suite: SuiteStore, number: int) -> list[tuple[CaseResult, Group]]:
    results = load_run(suite, number).cases
    found = [(result, group) for result in results if (group := _group_of(result))]
    order = dict.fromkeys(GROUPS, 2) | {"newly failing": 0, "newly passing": 1}
    return sorted(found, key=lambda each: (order[each[1]], digest(each[0].id, each[0].answer)))


def _group_of(result: CaseResult) -> Group | None:
    """Return how a result differs from its baseline, or None if it doesn't or is an error."""
    before = result.baseline
    if result.status == "error":
        return None
    if result.status != _old_outcome(result):
        return "newly passing" if result.passed else "newly failing"
    if before and before.answer == result.answer:
        return None
    return "still passing" if result.passed else "still failing"


def _old_outcome(result: CaseResult) -> Verdict:
    return "fail" if result.baseline and result.baseline.status != "pass" else "pass"


def _verdict_on(case: Case | None, response: Response | None, result: CaseResult) -> Verdict | None:
    """Return a person's verdict on an answer, if it holds for the case now or as it was run."""
    if case is None or response is None:
        return None
    hashes = (None, case.own_hash, result.case.own_hash) if case.judged_answers else ()
    judged = (a for a in case.judged_answers if a.criterion is None and a.judged_for in hashes)
    return next((each.verdict for each in judged if each.is_of(response)), None)


def _is_as_run(case: Case, result: CaseResult) -> bool:
    """Whether a case still asks what it asked in the run, so that the answer is an answer to it."""
    return case.question_hash == result.case.question_hash


def reviewed_result(answers: Sequence[ChangedAnswer]) -> ReviewedResult:
    """Count the cases that got worse and better, with an interval for the answers not read."""

    def count(verdict: Verdict, by_checks: Group) -> Count:
        found, estimate, low, high = 0, 0.0, 0.0, 0.0
        for group in GROUPS:
            own = [each for each in answers if each.group == group]
            read = [each for each in own if each.verdict]
            hits = sum(each.verdict == verdict != each.old_verdict for each in read)
            unread = len(own) - len(read)
            rate = stats.rate(hits, [each.result.family for each in read])
            # Until one of a group is read, the checks' own verdict is the best guess.
            share = rate.value if read else float(group == by_checks)
            found, estimate = found + hits, estimate + hits + unread * share
            low, high = low + hits + unread * rate.low, high + hits + unread * rate.high
        return Count(found, round(estimate, 1), round(low), round(high))

    return ReviewedResult(
        len(answers),
        sum(bool(each.verdict) for each in answers),
        worse=count("fail", "newly failing"),
        better=count("pass", "newly passing"),
    )


def queued(answers: Sequence[ChangedAnswer]) -> list[ChangedAnswer]:
    """Return the answers that wait: every changed outcome, and a sample of the rest."""
    flips = [each for each in answers if each.group.startswith("newly")]
    rest = [each for each in answers if each.group.startswith("still")][:SAMPLE_SIZE]
    return [each for each in (*flips, *rest) if each.is_open and not each.verdict]


def take_next(
    suite: SuiteStore, number: int, reviewer: str, skipped: Sequence[str] = ()
) -> QueueState:
    """Lease to a reviewer the next answer that nobody else holds. Skipped ones come last."""
    answers = changed_answers(suite, number)
    waiting = {each.result.id: each for each in queued(answers)}
    with suite.writing() as session:
        named = select(CaseRow.id, CaseRow.key).filter_by(suite_key=suite.key)
        batches = (named.where(CaseRow.id.in_(ids)) for ids in key_batches(waiting))
        keys = {name: key for batch in batches for name, key in session.execute(batch)}
        in_order = [keys[name] for name in waiting]
        last = [keys[name] for name in skipped if name in waiting]
        row = QUEUE.take_next(session, suite.key, require_reviewer(reviewer), in_order, last)
        return QueueState(waiting[row.id] if row else None, len(waiting), reviewed_result(answers))


def judge(
    suite: SuiteStore, number: int, case_id: str, verdict: Verdict, by: str, *, old: bool = False
) -> str | None:
    """Store a verdict on a run's answer, or on the `old` one. Return any repair that now waits."""
    result = _result(load_run(suite, number), case_id)
    with suite.writing() as session:
        _store_verdict(session, suite, number, result, verdict, by, old=old)
    return propose_repairs(suite, [case_id]).get(case_id)


def send_case_back(suite: SuiteStore, number: int, case_id: str, by: str) -> None:
    """Put a case first in Review, because a run's answer shows that the case itself is wrong."""
    with suite.writing() as session:
        row, first = case_row(session, suite, case_id), queue_ends(session, suite)[0]
        why = f"{CASE_IS_WRONG} says {require_reviewer(by)}, who read its answer in run {number}."
        lifecycle.resubmit(session, row, by, why, first)
        QUEUE.end_item_leases(row)


def undo(suite: SuiteStore, number: int, by: str) -> str:
    """Take back a reviewer's last verdict on a run, with its repair, and return the case's id."""
    results = load_run(suite, number)
    judged = {each.result.id for each in changed_answers(suite, number) if each.verdict}
    own = select(CaseRow.id).join(RevisionRow).where(CaseRow.suite_key == suite.key)
    own = own.where(RevisionRow.by == by, RevisionRow.why == _reason(number))
    decided = own.join(DecisionRow, DecisionRow.case_key == CaseRow.key)
    decided = decided.where(DecisionRow.revision == RevisionRow.number)
    decided = decided.order_by(DecisionRow.key.desc())
    with suite.writing() as session:
        if not (case_id := next(filter(judged.__contains__, session.scalars(decided)), None)):
            raise InputError(NOTHING_TO_UNDO)
        row = case_row(session, suite, case_id)
        response = _result(results, case_id).shown.response
        judge_answer(session, suite, row, response, None, by, "Took back a verdict.")
        QUEUE.lease(session, row, by)
    propose_repairs(suite, [case_id])
    return case_id


def import_verdicts(
    suite: SuiteStore,
    number: int,
    table: Table,
    by: str,
    mapping: ColumnMapping | None = None,
    progress: Progress = silent,
) -> ReviewReport:
    """Store a file's verdicts on a run's answers, and propose the repairs that they call for."""
    results = load_run(suite, number)
    mapped = MappedTable.of(table.name, list(table), VERDICT_SCHEMA, mapping)
    VERDICT_SCHEMA.require(mapped.columns, mapped.mapping)
    by_id = {normalize_id(each.id): each for each in results.cases}
    by_id |= {each.id: each for each in results.cases}
    report, judged = ReviewReport(warnings=mapped.warnings), dict[str, Verdict]()
    with suite.writing() as session:
        for row in mapped.rows:
            if isinstance(row, Rejected):
                report.rejected.append(row)
                continue
            try:
                name = as_text(row.values.get("id")).strip()
                verdict = _read_verdict(row.values.get("verdict"))
                if not (result := by_id.get(name) or by_id.get(normalize_id(name))):
                    raise InputError(f"run {number} has no case {name!r}")
                if judged.get(result.id, verdict) != verdict:
                    raise InputError(f"an earlier row gives {name} the other verdict")
                if old := as_text(row.values.get("old_verdict")).strip():
                    _store_verdict(session, suite, number, result, _read_verdict(old), by, old=True)
                is_new = _store_verdict(session, suite, number, result, verdict, by)
            except InputError as error:
                report.rejected.append(Rejected(table.name, row.line, str(error)))
                continue
            judged[result.id] = verdict
            report.imported += is_new
            report.already_present += not is_new
    step = partial(progress, "Looking for repairs")
    report.repairs = propose_repairs(suite, list(judged), lambda done: step(done, len(judged)))
    report.reviewed = reviewed_result(changed_answers(suite, number))
    return report


def _read_verdict(cell: Any) -> Verdict:
    word = as_text(cell).strip().casefold()
    label = _VERDICT_WORDS.get(word) or read_label(cell)
    if label not in ("pass", "fail"):
        raise InputError(f"the verdict {shorten(cell)!r} is neither pass nor fail")
    return "pass" if label == "pass" else "fail"


def _result(results: Results, case_id: str) -> CaseResult:
    if result := next((each for each in results.cases if each.id == case_id), None):
        return result
    raise InputError(f"The run has no case {case_id!r}.")


def _store_verdict(
    session: Session,
    suite: SuiteStore,
    number: int,
    result: CaseResult,
    verdict: Verdict,
    by: str,
    *,
    old: bool = False,
) -> bool:
    """Store a verdict with its case, and return whether it is new. Raise if it can't apply."""
    row = case_row(session, suite, result.id)
    response = result.old_response if old else result.shown.response
    if response is None or not result.shown.answered:
        raise InputError(f"The run has no such answer to {result.id}, so there is none to judge.")
    if row.approved_revision is None or row.held_out:
        raise InputError(f"{result.id} is not among the approved dev cases.")
    case = content(row, row.approved_revision)
    if not _is_as_run(case, result):
        raise InputError(f"The question of {result.id} was edited since. Run it again.")
    earlier = case.verdicts_on(response).get(None)
    if earlier and earlier.verdict == verdict:
        return False
    outcome = _old_outcome(result) if old else result.status
    said = earlier.checks_said if earlier else None if outcome == "error" else outcome
    judge_answer(
        session,
        suite,
        row,
        response,
        verdict,
        require_reviewer(by),
        _reason(number),
        checks_said=said,
    )
    if not old:
        QUEUE.end_item_leases(row)
    return True


def _reason(number: int) -> str:
    return f"Judged an answer of run {number}."
