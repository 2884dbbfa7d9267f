"""Scoring a random sample of logged answers with the suite's checks.

A log gets the shared criteria of its category, `grounded` if it has passages or tool results, and
the checks of a dev case that asks the same question. Each outcome is stored with the version of its
check as soon as it is known, so nothing is scored twice and a stopped job loses nothing.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from sqlalchemy import select

from evalcore.core import stats
from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.messages import Response, write_messages
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, Status, Trial
from evalcore.core.settings import Settings
from evalcore.core.text import digest
from evalcore.evals.plan import load_scorers
from evalcore.evals.scorers.grader import Grader
from evalcore.evals.scorers.grounded import Grounded
from evalcore.evals.scorers.judge import judge_record
from evalcore.evals.scorers.registry import checks_of
from evalcore.evals.scorers.scorer import Scorer, ScorerSetup
from evalcore.evals.scorers.tools import FinalState
from evalcore.evals.scorers.user_code import PythonScorer, code_version
from evalcore.evals.scorers.versions import SCORING_VERSION
from evalcore.models.chat.base import is_local
from evalcore.models.chat.caller import open_caller
from evalcore.models.chat.failures import RunStoppedError
from evalcore.models.threads import run_sync
from evalcore.workspace.cases.criteria import list_criteria, with_criteria
from evalcore.workspace.cases.queries import dev_cases
from evalcore.workspace.logs.search import list_tools
from evalcore.workspace.production.matching import CaseMatcher, Question
from evalcore.workspace.production.sampling import LoggedAnswer, conversations_of, draw_answers
from evalcore.workspace.store.database import key_batches
from evalcore.workspace.store.locks import suite_lock
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import CaseRow, LogRow, LogScoreRow, State, now

OF_CASE = "Its golden case"
"""The name of a log's outcome on the checks of the dev case that asks the same question."""
UNCHECKED = "unchecked"
"""The status of a sampled log that no check applies to."""
STORE_EVERY = 250
"""The judge's replies are cached at once, so an interruption repeats no paid call."""

Outcome = dict[str, Any]
"""A log's result on one requirement, as stored.

Its keys are `version`, `judge`, `case` (the start of that case's hash), `status`, `cause` and
`reason`.
"""


@dataclass(frozen=True)
class Requirement:
    """The checks of one case, one shared criterion or `grounded`, and the case they run with."""

    case: Case
    checks: dict[str, Scorer]
    """Empty if they all need a judge, and there is none."""
    version: str
    judge: str | None
    """A hash of the judge's settings, if any of the checks asks it."""
    lacks_judge: bool

    def is_settled_by(self, outcome: Outcome) -> bool:
        """Whether a stored outcome still stands. A judge's verdict does while there is no judge."""
        has_judge = outcome["judge"] == self.judge or (self.judge is None and outcome["judge"])
        return (
            outcome["status"] != "error" and outcome["version"] == self.version and bool(has_judge)
        )


@dataclass
class ScoredLog:
    """A sampled answer with its requirements and their outcomes, both by name."""

    answer: LoggedAnswer
    case: Case | None
    requirements: dict[str, Requirement]
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    @property
    def status(self) -> str:
        return combined_status(each["status"] for each in self.outcomes.values())

    @property
    def outstanding(self) -> dict[str, Requirement]:
        """The requirements that can be checked, and have no outcome yet."""
        return {n: r for n, r in self.requirements.items() if r.checks and n not in self.outcomes}

    @property
    def lacks_judge(self) -> bool:
        return any(
            each.lacks_judge and not self.outcomes.get(name, {}).get("judge")
            for name, each in self.requirements.items()
        )

    @property
    def case_id(self) -> str | None:
        return self.case.id if self.case and OF_CASE in self.outcomes else None


@dataclass(frozen=True)
class ScoreReport:
    """The outcome of scoring a sample. `logs` has the logs that some check applies to."""

    logs: list[ScoredLog] = field(default_factory=list)
    unchecked: int = 0
    reused: int = 0
    """How many of the logs had every outcome stored already."""
    lacking_judge: int = 0
    """How many sampled logs have a check that was left out, because it needs a judge."""
    stopped: str | None = None
    sent_back: list[str] = field(default_factory=list)
    """The ids of the cases that went back to review, because the logs contradict them."""

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(each.status for each in self.logs)

    @property
    def rate(self) -> stats.Rate:
        """The pass rate of the logs without an error."""
        decided = (each.answer.source.log for each in self.logs if each.status != "error")
        conversations = conversations_of((log.conversation, log.words) for log in decided)
        return stats.rate(self.counts["pass"], conversations)

    def to_json(self) -> dict[str, Any]:
        return {
            "scored": len(self.logs),
            "passed": self.counts["pass"],
            "failed": self.counts["fail"],
            "errors": self.counts["error"],
            "interval": [round(self.rate.low, 4), round(self.rate.high, 4)],
            **{name: value for name, value in vars(self).items() if name not in ("logs", "counts")},
            "logs": [
                {"id": each.answer.source.log.id, "status": each.status, "case": each.case_id}
                for each in self.logs
            ],
        }


def combined_status(statuses: Iterable[str]) -> str:
    """Combine a log's outcomes as a trial's are: an error counts first, and then a failure."""
    found: tuple[Status, ...] = ("error", "fail", "pass")
    given = set(statuses)
    return next((status for status in found if status in given), UNCHECKED)


def score_logs(
    suite: SuiteStore,
    settings: Settings,
    size: int,
    *,
    since: datetime | None = None,
    imports: Collection[int] | None = None,
    seed: int = 0,
    progress: Progress = silent,
) -> ScoreReport:
    """Score a random sample of `size` logged answers, optionally from a time or some imports on.

    The checks that need a judge are left out if the settings name none.
    """
    settings = settings.overriding(judge={"always": True}, run={"batch": False})
    with suite_lock(suite, "scoring", progress, "Waiting for other scoring of logs"):
        progress("Drawing logs", 0, 1)
        answers, cases = draw_answers(suite, size, since, imports, seed), dev_cases(suite)
        questions = [Question(each.turn.input, each.turn.history) for each in answers]
        matched = CaseMatcher(suite, cases).match(questions, progress)
        checks_calls = any(case and (case.expected_tools or case.scorers) for case in matched)
        reports_calls = any(each.turn.tools for each in answers) or bool(
            checks_calls and list_tools(suite)  # A release may have stopped making calls.
        )
        finder = _RequirementFinder(suite, settings, cases, reports_calls=reports_calls)
        logs = list(map(finder.plan, answers, matched))
        changed = _reuse_outcomes(suite, logs)
        stopped = run_sync(_grade_and_store(suite, settings, changed, progress))
    checked = [each for each in logs if each.outcomes]
    reused = len(checked) - sum(bool(each.outcomes) for each in changed)
    lacking_judge = sum(each.lacks_judge for each in logs)
    return ScoreReport(checked, len(logs) - len(checked), reused, lacking_judge, stopped)


class _RequirementFinder:
    """Works out which checks apply to each logged answer."""

    def __init__(
        self, suite: SuiteStore, settings: Settings, cases: Sequence[Case], *, reports_calls: bool
    ) -> None:
        model = settings.judge.model
        functions = load_scorers(cases, settings)
        self._setup = ScorerSetup(settings.judge, functions, bool(model and not is_local(model)))
        self._judge = digest(judge_record(settings.judge).model_dump())[:8] if model else None
        self._criteria, self._root = list_criteria(suite), settings.root
        self._reports_calls = reports_calls

    def plan(self, answer: LoggedAnswer, case: Case | None) -> ScoredLog:
        """Return a log with its requirements, and as yet no outcomes."""
        turn, response = answer.turn, answer.response
        asked = Case(id="log", input=turn.input, category=answer.source.default_category)
        asked = asked.model_copy(update={"history": write_messages(turn.history)})
        criteria = with_criteria(asked, self._criteria).shared_criteria
        verdicts = case.verdicts_on(response) if case and case.judged_answers else {}
        # A person's verdict on this very answer is stored with the case, and stands here too.
        subject = case if case and verdicts else asked
        found: dict[str, tuple[Case, Case]] = {}
        if case:
            criteria = [*criteria, *case.shared_criteria]
            rewordings = [each for each in case.shared_criteria if each.replaces]
            found[OF_CASE] = case, case.model_copy(update={"shared_criteria": rewordings})
        for criterion in (each for each in criteria if not each.replaces):
            found[criterion.name] = subject, Case(id="log", input="", shared_criteria=[criterion])
        has_own_check = case and any(each.get("type") == Grounded.name for each in case.scorers)
        has_evidence = response.passages or any(call.result for call in response.tool_calls)
        if has_evidence and response.output and not has_own_check:
            found[Grounded.name] = subject, Case(id="log", input="", scorers=[{"type": "grounded"}])
        judged = {name or "": each.verdict for name, each in verdicts.items()}
        requirements = {
            name: self._requirement(*each, response, judged) for name, each in found.items()
        }
        return ScoredLog(answer, case, requirements)

    def _requirement(
        self, case: Case, definition: Case, response: Response, verdicts: Mapping[str, str]
    ) -> Requirement:
        """Build the checks of `definition`, except those whose evidence the log doesn't record."""
        is_logged = {"retrieval": bool(response.passages), "tools": self._reports_calls}
        try:
            checks = checks_of(definition, self._setup)
        except InputError as error:
            raise InputError(f"Case {definition.id}: {error}.") from None
        checks = {
            name: check
            for name, check in checks.items()
            if is_logged.get(check.stage, True) and not isinstance(check, FinalState)
        }
        functions = (check.function for check in checks.values() if isinstance(check, PythonScorer))
        code = [code_version(function, self._root) for function in functions]
        version = digest(definition.content_hash, list(checks), code, SCORING_VERSION)[:12]
        uses_judge = any(check.uses_judge for check in checks.values())
        return Requirement(
            case,
            {name: check for name, check in checks.items() if self._judge or not check.uses_judge},
            f"{version}:{digest(verdicts)[:4]}",
            self._judge if uses_judge else None,
            lacks_judge=uses_judge and not self._judge,
        )


def check_version(outcome: Outcome) -> str:
    """Return the part of an outcome's version that is the same for every log with that check."""
    return f"{outcome['version'].partition(':')[0]}:{outcome['judge']}"


def _reuse_outcomes(suite: SuiteStore, logs: Sequence[ScoredLog]) -> list[ScoredLog]:
    """Give each log its stored outcomes that are current. Return the logs that need storing."""
    stored: dict[int, dict[str, Outcome]] = {}
    columns = select(LogScoreRow.log_key, LogScoreRow.outcomes)
    with suite.reading() as session:
        for keys in key_batches(each.answer.source.key for each in logs):
            stored.update(session.execute(columns.where(LogScoreRow.log_key.in_(keys))).all())
    changed = []
    for log in logs:
        earlier = stored.get(log.answer.source.key)
        log.outcomes = {
            name: outcome
            for name, outcome in (earlier or {}).items()
            if name in log.requirements and log.requirements[name].is_settled_by(outcome)
        }
        if log.outcomes != earlier or log.outstanding:
            changed.append(log)
    return changed


async def _grade_and_store(
    suite: SuiteStore, settings: Settings, logs: Sequence[ScoredLog], progress: Progress
) -> str | None:
    """Score the outstanding requirements. Return why the judge stopped being asked, if it did."""
    stopped: str | None = None
    finished: list[ScoredLog] = []

    async def grade(requirement: Requirement, response: Response) -> Outcome:
        nonlocal stopped
        trial = Trial.of(response)
        try:
            if stopped and requirement.judge:
                raise RunStoppedError(stopped)
            await grader.grade(requirement.case, requirement.checks, trial, 0)
        except RunStoppedError as error:
            trial.error = stopped = stopped or str(error)
        result = CaseResult.of(requirement.case, [trial])
        verdict = {"status": result.status, "cause": result.cause, "reason": result.reason}
        own = {"version": requirement.version, "judge": requirement.judge}
        return own | {"case": requirement.case.own_hash[:8]} | verdict

    async def work(queue: Iterator[tuple[int, ScoredLog]]) -> None:
        for done, log in queue:
            progress("Scoring logs", done, len(logs))
            for name, requirement in log.outstanding.items():
                log.outcomes[name] = await grade(requirement, log.answer.response)
            finished.append(log)
            if len(finished) >= STORE_EVERY:
                _store(suite, finished)
                finished.clear()

    async with open_caller(settings, suite.folder) as caller:
        grader, queue = Grader(caller, settings.judge), enumerate(logs)
        for requirement in (each for log in logs for each in log.outstanding.values()):
            for check in requirement.checks.values():
                check.prepare()
        await asyncio.gather(*(work(queue) for _ in range(settings.run.concurrency)))
    _store(suite, finished)
    return stopped


def _store(suite: SuiteStore, logs: Sequence[ScoredLog]) -> None:
    """Store the logs' outcomes, unless the log or its case has been erased meanwhile."""
    by_key = {each.answer.source.key: each for each in logs}
    cases = select(CaseRow.id, CaseRow.key).filter_by(suite_key=suite.key)
    cases = cases.where(
        CaseRow.id.in_({each.case_id for each in logs}), CaseRow.state != State.ERASED
    )
    with suite.writing() as session:
        case_keys = dict(session.execute(cases).all())
        earlier = session.scalars(select(LogScoreRow).where(LogScoreRow.log_key.in_(by_key)))
        rows = {row.log_key: row for row in earlier}
        live = select(LogRow.key).where(LogRow.key.in_(by_key), ~LogRow.erased)
        for key in session.scalars(live).all():
            log = by_key[key]
            if log.case_id is None or log.case_id in case_keys:
                session.add(row := rows.get(key) or LogScoreRow(suite_key=suite.key, log_key=key))
                row.status, row.outcomes = log.status, log.outcomes
                row.case_key, row.logged_at = case_keys.get(log.case_id or ""), log.answer.at
                row.scored_at = now()


def unattended(settings: Settings) -> Settings:
    """Return the settings for scoring in a refresh or the app, which an admin's choice governs.

    A hosted judge is used only if `[production]` allows it, and then within that limit.
    """
    model, limit = settings.judge.model, settings.production.max_cost
    if not model or is_local(model):
        return settings
    if settings.production.hosted_judge:
        return settings.overriding(run={"max_cost": limit})
    return settings.without_judge
