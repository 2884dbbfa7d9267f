"""The logs that failed their checks, as work: a queue of them, and cases sent back to review.

The queue stores its decisions as annotations, like the queue of `review/failure_notes.py`. One
decision covers several logs, whose annotations then share a time, by which undo finds them.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from sqlalchemy import func, or_, select, update
from sqlalchemy.orm import Session

from evalcore.core.cases import CHECK_FIELDS, Case
from evalcore.core.errors import InputError
from evalcore.core.results import Cause
from evalcore.core.text import as_text, count, folded, listing
from evalcore.evals.reports.summaries import CAUSE_NAMES
from evalcore.evals.scorers.grounded import Grounded
from evalcore.workspace.cases import lifecycle
from evalcore.workspace.cases.judged_answers import Verdict, judge_answer, propose_repairs
from evalcore.workspace.cases.queries import dev_cases
from evalcore.workspace.cases.records import AUTOMATIC, case_row, content, queue_ends
from evalcore.workspace.logs.log import proposed_turn
from evalcore.workspace.logs.search import StoredLog
from evalcore.workspace.production.matching import CaseMatcher, Question
from evalcore.workspace.production.sampling import conversations_of
from evalcore.workspace.production.scoring import OF_CASE
from evalcore.workspace.proposals.log_cases import find_case_at_turn, regression_from_log
from evalcore.workspace.review.failure_notes import QUEUE
from evalcore.workspace.store.holdout_filter import held_out_logs
from evalcore.workspace.store.suites import SuiteStore, require_reviewer
from evalcore.workspace.store.tables import (
    AnnotationRow,
    CaseRow,
    DecisionRow,
    LogRow,
    LogScoreRow,
    State,
)
from evalcore.workspace.store.work_queue import NOTHING_TO_UNDO

Decision = Literal["regression", "fine", "skip", "skip group"]

MAX_FAILURES, MAX_RATED_LOGS = 2000, 5000
"""How many of the newest failed logs are grouped, and of the newest rated logs are read."""
MANY_CONVERSATIONS = 3
"""This many conversations that fail a case in one way send the case back to review."""
FAILING, DISLIKED = "Production fails it:", "People dislike its reference answer:"
"""How the reasons for sending a case back start."""
TAKEN_BACK = "The decision to make it a regression case was undone."


@dataclass(frozen=True, slots=True)
class FailedLog:
    """A log that failed the requirement `name`: its case's checks, a criterion or `grounded`."""

    key: int
    name: str
    case_id: str | None
    cause: Cause
    reason: str
    exchange: tuple[str, str]
    """What was asked and answered. Logs of one case ask the same, whatever their words."""


@dataclass(frozen=True)
class FailureGroup:
    """The undecided logs that failed one case or one criterion, the newest first."""

    logs: list[FailedLog]

    @property
    def title(self) -> str:
        first = self.logs[0]
        return f"The case {first.case_id}" if first.case_id else first.name


@dataclass(frozen=True)
class FailureItem:
    """The log that a reviewer is shown for its group."""

    failure: FailedLog
    source: StoredLog
    group: FailureGroup
    groups: list[FailureGroup]


def failure_groups(suite: SuiteStore) -> list[FailureGroup]:
    """Group the failed logs that nobody has decided on, the largest group first."""
    with suite.reading() as session:
        return _groups(session, suite)


def take_next(suite: SuiteStore, reviewer: str) -> FailureItem | None:
    """Lease the first log of the largest group that nobody else is working on."""
    reviewer = require_reviewer(reviewer)
    with suite.writing() as session:
        groups = _groups(session, suite)
        held = {row.log_key: row for row in QUEUE.leased(session, suite.key, reviewer)}
        busy = {row.log_key for row in QUEUE.leased(session, suite.key)}.difference(held)
        free = [group for group in groups if busy.isdisjoint(log.key for log in group.logs)]
        choices = [(log, group) for group in free for log in group.logs]
        if not choices:
            return None
        failure, group = min(choices, key=lambda choice: choice[0].key not in held)
        (row,) = _annotations(session, suite, [failure.key])
        QUEUE.lease(session, row, reviewer)
        return FailureItem(
            failure, StoredLog.of(session.get_one(LogRow, failure.key)), group, groups
        )


def decide(suite: SuiteStore, log_key: int, decision: Decision, by: str) -> tuple[int, str | None]:
    """Decide on a failed log, and on those like it. Return their number, and any case changed.

    A regression case stands for the logs of the group that fail in the same way. An answer that is
    fine becomes a judged answer of its case, which may then get a repair.
    """
    by, groups = require_reviewer(by), failure_groups(suite)
    found = [(log, group) for group in groups for log in group.logs if log.key == log_key]
    if not found:
        raise InputError("Someone else has dealt with that one meanwhile.")
    ((failure, group),) = found
    covered = [log.key for log in group.logs if _covers(decision, failure, log)]
    with suite.reading() as session:
        source = StoredLog.of(session.get_one(LogRow, log_key))
    turn, case_id = proposed_turn(source.log), None
    note = f"{CAUSE_NAMES[failure.cause]}, which a check found in production"
    if decision == "regression":
        checks = _checks_that_failed(suite, failure)
        case_id = regression_from_log(suite, source, by, note, turn=turn.number, checks=checks)
    with suite.writing() as session:
        time = datetime.now(UTC)
        for row in _annotations(session, suite, covered):
            row.verdict, row.by, row.at = "good" if decision == "fine" else "skipped", by, time
            if decision == "regression" and row.log_key == log_key:
                row.verdict, row.note, row.turn = "bad", note, turn.number
            QUEUE.drop_draft_and_leases(row)
        scores = update(LogScoreRow).where(LogScoreRow.log_key.in_(covered))
        session.execute(scores.values(decided_at=time))
        if decision == "fine":
            case_id = _judge(session, suite, source, "pass", by)
    if decision == "fine" and case_id:
        propose_repairs(suite, [case_id])
    return len(covered), case_id


def undo(suite: SuiteStore, by: str) -> None:
    """Take back a reviewer's last decision on failed logs, with its judged answer or new case."""
    by = require_reviewer(by)
    own = select(AnnotationRow).filter_by(suite_key=suite.key, by=by)
    own = own.join(LogScoreRow, LogScoreRow.log_key == AnnotationRow.log_key).join(LogRow)
    own = own.where(AnnotationRow.verdict.is_not(None), ~LogRow.erased)
    own = own.where(AnnotationRow.at == LogScoreRow.decided_at)  # Not those of another queue.
    with suite.writing() as session:
        last = session.scalar(own.with_only_columns(func.max(AnnotationRow.at)))
        if not (rows := session.scalars(own.where(AnnotationRow.at == last)).all()):
            raise InputError(NOTHING_TO_UNDO)
        shown = max(rows, key=lambda row: (row.verdict == "bad", row.log_key))
        source, judged = StoredLog.of(session.get_one(LogRow, shown.log_key)), None
        if shown.verdict == "good":
            judged = _judge(session, suite, source, None, by)
        elif shown.verdict == "bad":
            made = find_case_at_turn(session, suite, source, shown.turn or 1)
            if made and made.kind == "regression" and made.state != State.APPROVED:
                lifecycle.reject(session, made, by, TAKEN_BACK)
        for row in rows:
            row.note = "" if row.verdict == "bad" else row.note
            row.verdict, row.mode_key = None, None
        QUEUE.lease(session, shown, by)
    propose_repairs(suite, [judged] if judged else [])


def _groups(session: Session, suite: SuiteStore) -> list[FailureGroup]:
    decided = select(AnnotationRow.log_key).filter_by(suite_key=suite.key)
    decided = decided.where(AnnotationRow.verdict.is_not(None), AnnotationRow.log_key.is_not(None))
    columns = select(LogRow.key, LogRow.words, LogRow.output, LogScoreRow.outcomes, CaseRow.id)
    failed = columns.select_from(LogScoreRow).join(LogRow, LogScoreRow.log_key == LogRow.key)
    failed = failed.outerjoin(CaseRow, LogScoreRow.case_key == CaseRow.key).where(
        *(LogScoreRow.suite_key == suite.key, LogScoreRow.status == "fail"),
        *(~LogRow.erased, ~held_out_logs(suite), LogRow.key.not_in(decided)),
    )
    newest = failed.order_by(LogScoreRow.logged_at.desc(), LogRow.key.desc()).limit(MAX_FAILURES)
    groups = defaultdict(list)
    for key, words, output, outcomes, matched in session.connection().execute(newest):
        names = [name for name, outcome in outcomes.items() if outcome["status"] == "fail"]
        name = OF_CASE if OF_CASE in names else names[0]
        case_id, outcome = matched if name == OF_CASE else None, outcomes[name]
        exchange = case_id or words, as_text(output) or str(key)
        log = FailedLog(
            key, name, case_id, outcome["cause"] or "other", outcome["reason"], exchange
        )
        groups[name, case_id].append(log)
    return sorted(map(FailureGroup, groups.values()), key=lambda group: -len(group.logs))


def _covers(decision: Decision, shown: FailedLog, other: FailedLog) -> bool:
    """Whether a decision on the shown log also settles another log of its group."""
    is_same_failure = decision == "regression" and shown.case_id and shown.cause == other.cause
    return decision == "skip group" or bool(is_same_failure) or shown.exchange == other.exchange


def _annotations(session: Session, suite: SuiteStore, keys: Sequence[int]) -> list[AnnotationRow]:
    """Load the annotations of these logs, adding those that don't exist yet."""
    rows = list(session.scalars(select(AnnotationRow).where(AnnotationRow.log_key.in_(keys))))
    missing = set(keys).difference(row.log_key for row in rows)
    rows += [AnnotationRow(suite_key=suite.key, log_key=key) for key in sorted(missing)]
    session.add_all(rows)
    session.flush()
    return rows


def _checks_that_failed(suite: SuiteStore, failure: FailedLog) -> Case:
    """Return a case with the checks for a regression case. A criterion comes with its category."""
    if failure.case_id:
        with suite.reading() as session:
            row = case_row(session, suite, failure.case_id)
            return Case(id="checks", input="").with_fields_of(
                content(row, row.approved_revision), CHECK_FIELDS
            )
    if failure.name == Grounded.name:
        return Case(id="checks", input="", scorers=[{"type": Grounded.name}])
    return Case(id="checks", input="", scorers=[{"type": "length", "min": 1}])


def _judge(
    session: Session, suite: SuiteStore, source: StoredLog, verdict: Verdict | None, by: str
) -> str | None:
    """Store a verdict on a log's answer with the log's case, if it has one. Return its id."""
    own = select(CaseRow).join(LogScoreRow).where(LogScoreRow.log_key == source.key)
    row = session.scalar(own.where(CaseRow.approved_revision.is_not(None)))
    if row is None:
        return None
    response = proposed_turn(source.log).response
    why = f"{'Judged' if verdict else 'Took back the verdict on'} the answer of a log."
    judge_answer(session, suite, row, response, verdict, by, why, checks_said="fail")
    session.execute(
        update(LogScoreRow).filter_by(log_key=source.key).values(judged_case_key=row.key)
    )
    return row.id


def send_back_doubted_cases(suite: SuiteStore) -> list[str]:
    """Send to review each dev case that production contradicts, and return their ids.

    A reviewer who approves such a case unchanged is not asked again for the same kind of reason.
    """
    cases = dev_cases(suite)
    evidence = {**dict(_failing_cases(suite)), **dict(_disliked_references(suite, cases))}
    sent = []
    with suite.writing() as session:
        for case in (case for case in cases if case.id in evidence):
            row, (kind, detail) = case_row(session, suite, case.id), evidence[case.id]
            earlier = select(DecisionRow.revision).filter_by(case_key=row.key, action="reopened")
            revisions = session.scalars(earlier.where(DecisionRow.reason.startswith(kind)))
            is_known = case.own_hash in {content(row, number).own_hash for number in revisions}
            if row.state == State.APPROVED and not is_known:
                first = queue_ends(session, suite)[0]
                lifecycle.resubmit(session, row, AUTOMATIC, f"{kind} {detail}", first)
                sent.append(row.id)
    return sent


def failing_answers(suite: SuiteStore, case_id: str, most: int = 3) -> list[FailedLog]:
    """Return the newest undecided logs that failed a case, each with a different answer."""
    own = (log for group in failure_groups(suite) for log in group.logs if log.case_id == case_id)
    return list({log.exchange: log for log in own}.values())[:most]


def _failing_cases(suite: SuiteStore) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield the evidence against each case that most of its logs since its last edit fail alike."""
    approvals = select(DecisionRow.at).filter_by(case_key=CaseRow.key, action="approved")
    edited, approved = (
        approvals.with_only_columns(each).scalar_subquery()
        for each in (func.max(DecisionRow.at), func.count(DecisionRow.key))
    )
    columns = select(CaseRow.id, LogRow.conversation, LogRow.words, LogScoreRow.outcomes)
    scored = columns.select_from(LogScoreRow).join(LogRow, LogScoreRow.log_key == LogRow.key)
    scored = scored.join(CaseRow, LogScoreRow.case_key == CaseRow.key).where(
        LogScoreRow.suite_key == suite.key,
        LogScoreRow.scored_at >= edited,
        # An answer from before an edit may have been right at the time.
        or_(approved == 1, LogScoreRow.logged_at >= edited),
    )
    causes: defaultdict[str, dict[str, Cause | None]] = defaultdict(dict)
    with suite.reading() as session:
        rows = session.execute(scored.order_by(LogScoreRow.key)).all()
    conversations = conversations_of((row.conversation, row.words) for row in rows)
    for row, conversation in zip(rows, conversations, strict=True):
        causes[row.id][conversation] = row.outcomes[OF_CASE]["cause"]
    for case_id, by_conversation in causes.items():
        latest = list(by_conversation.values())[-10 * MANY_CONVERSATIONS :]
        ((cause, times),) = Counter(latest).most_common(1)
        if cause and times >= MANY_CONVERSATIONS:
            share = f"{times:,} of its {count(len(latest), 'latest log')}"
            detail = f"{share} fail alike ({CAUSE_NAMES[cause].lower()}). Is the case still right?"
            yield case_id, (FAILING, detail)


def _disliked_references(
    suite: SuiteStore, cases: Sequence[Case]
) -> Iterator[tuple[str, tuple[str, str]]]:
    """Yield the evidence against each case whose reference answer got mostly thumbs down."""
    references = {case.id: _letters(case.expected_output) for case in cases}
    known = set(filter(None, references.values()))
    rated = select(LogRow.key, LogRow.output).filter_by(suite_key=suite.key)
    rated = rated.where(LogRow.feedback.is_not(None)).order_by(LogRow.key.desc())
    with suite.reading() as session:
        answers = session.connection().execute(rated.limit(MAX_RATED_LOGS)) if known else ()
        if not (same := [key for key, output in answers if _letters(output) in known]):
            return
        rows = select(LogRow).where(LogRow.key.in_(same), suite.live_logs, ~held_out_logs(suite))
        logs = [StoredLog.of(row).log for row in session.scalars(rows.order_by(LogRow.key))]
    if not any(log.feedback == "negative" for log in logs):
        return
    matched = CaseMatcher(suite, cases).match([Question(log.input, log.history) for log in logs])
    ids: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for log, case in zip(logs, matched, strict=True):
        if case and references[case.id] == _letters(log.output):
            ids[case.id, log.feedback].append(log.id or "")
    for case_id in references:
        if len(disliked := ids[case_id, "negative"]) > len(ids[case_id, "positive"]):
            logged = f"{count(len(disliked), 'log')} ({listing(disliked, 3)})"
            yield case_id, (DISLIKED, f"it got a thumbs down in {logged}. Is it still right?")


def _letters(answer: object) -> str:
    """Reduce an answer to its letters and digits, for a comparison that ignores formatting."""
    return re.sub(r"[\W_]+", "", folded(as_text(answer)))
