"""The runner, and the journal of finished trials from which a stopped run is resumed."""

import asyncio
import logging
import subprocess
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from evalcore.core.cases import Case
from evalcore.core.errors import remedy
from evalcore.core.progress import Progress, silent
from evalcore.core.results import CaseResult, Provenance, Results, Trial
from evalcore.core.settings import current_user
from evalcore.core.text import count, digest
from evalcore.evals.confirmation import is_confirmed, needs_confirming, repeats_to_confirm
from evalcore.evals.gate import decide
from evalcore.evals.plan import Plan
from evalcore.evals.scenarios.conversation import SimulatedUser, converse
from evalcore.evals.scenarios.logged_user import LoggedUser
from evalcore.evals.scenarios.model_user import ModelUser
from evalcore.evals.scorers.grader import Grader
from evalcore.evals.scorers.judge import judge_record
from evalcore.evals.scorers.user_code import code_version
from evalcore.evals.scorers.versions import SCORING_VERSION
from evalcore.evals.targets.base import Session
from evalcore.formats.baseline import Baseline
from evalcore.models.chat.caller import Caller, open_caller
from evalcore.models.chat.failures import CallError, RunStoppedError
from evalcore.models.threads import run_sync

_ENTRY = TypeAdapter(tuple[str, int, Trial])

log = logging.getLogger("evalcore")


class Journal:
    """A log of a run's trials, one JSON line each. A trial's later line replaces its earlier."""

    def __init__(self, stream: IO[bytes] | None, *, replaces_unfinished: bool = False) -> None:
        self._stream = stream
        self.replaces_unfinished = replaces_unfinished
        self.earlier: dict[tuple[str, int], Trial] = {}
        self.finished = False
        if stream:
            stream.seek(0)
            for line in stream:
                with suppress(ValidationError):  # A killed run may leave half a line.
                    case_id, number, trial = _ENTRY.validate_json(line)
                    trial.cached = True
                    for spend in trial.target_spend, trial.judge_spend, trial.simulator_spend:
                        spend.new_cost = 0.0
                    self.earlier[case_id, number] = trial

    def write(self, case_id: str, number: int, trial: Trial) -> None:
        if self._stream:
            self._stream.write(b"\n" + _ENTRY.dump_json((case_id, number, trial)))
            self._stream.flush()


@contextmanager
def open_journal(workspace: Path, run_key: str, *, resume: bool) -> Iterator[Journal]:
    """Open a run's journal under a lock, and delete it if the run finishes.

    If an identical run holds the lock, this run's journal stores nothing, so that the two runs
    don't share outputs.
    """
    path = workspace / "journal" / f"{run_key}.jsonl"
    path.parent.mkdir(exist_ok=True)
    lock = FileLock(path.with_suffix(".lock"))
    if not _try_acquire(lock):
        yield Journal(None)
        return
    try:
        is_unfinished = path.exists() and path.stat().st_size > 0
        with path.open("a+b" if resume else "w+b") as stream:
            journal = Journal(stream, replaces_unfinished=is_unfinished and not resume)
            yield journal
        if journal.finished:
            path.unlink(missing_ok=True)  # Erasing personal data may have deleted it.
    finally:
        lock.release()


def _try_acquire(lock: FileLock) -> bool:
    """Try to take a lock without waiting, and return whether that succeeded."""
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True


def run(plan: Plan, progress: Progress = silent) -> Results:
    """Run and score every trial of a plan, and return the results with the gate's verdict."""
    provenance = Provenance(
        run_at=datetime.now(UTC),
        scoring_version=SCORING_VERSION,
        target=plan.target.record,
        judge=judge_record(plan.settings.judge) if plan.judged else None,
        simulator=plan.simulator,
        description=plan.description,
        owner=plan.owner or current_user(),
        git_commit=_git_commit(plan),
        confirms_changes=plan.confirms_changes,
        filtered_out=[case.id for case in plan.golden if not plan.only.admits(case)],
    )
    cases, provenance.stopped = run_sync(_execute(plan, provenance, progress))
    results = Results.summarise(cases, provenance)
    baseline = plan.baseline and plan.baseline.with_current_ids(plan.golden)
    results.gate = decide(results, plan.settings.gate, baseline)
    return results


async def _execute(
    plan: Plan, provenance: Provenance, progress: Progress
) -> tuple[list[CaseResult], str | None]:
    """Run all trials. Return the case results and, if the run stopped early, the reason."""
    progress("Getting ready", 0, 1)
    async with open_caller(plan.settings, plan.workspace) as caller, aclosing(plan.target):
        caller.run_key = digest(
            _prepare(plan, caller),
            provenance.model_dump(include={"target", "judge", "simulator", "scoring_version"}),
            [(case.id, case.content_hash, str(case.judged_answers)) for case in plan.cases],
            plan.judge.always,
        )
        with open_journal(plan.workspace, caller.run_key, resume=plan.resume) as journal:
            _announce_start(plan, journal)
            pool = _WorkerPool(plan, caller, journal, progress)
            cases = await pool.run_all()
            if pool.stopped is None:
                journal.finished = True
                caller.forget_batches()
            return cases, pool.stopped


def _announce_start(plan: Plan, journal: Journal) -> None:
    """Log a warning if the run resumes, can't resume, or replaces an unfinished run."""
    if journal.earlier:
        log.warning(f"Resuming an unfinished run with its {count(len(journal.earlier), 'output')}.")
    elif plan.resume:
        log.warning("No unfinished run has these cases, target and judge, so this starts afresh.")
    elif journal.replaces_unfinished:
        how = remedy(terminal=" Next time, give --resume to continue a stopped run.")
        log.warning(f"An earlier run of these cases did not finish. This one starts afresh.{how}")


def _prepare(plan: Plan, caller: Caller) -> list[str]:
    """Load the target, judge and scorers. Return hashes of the target's and scorers' code."""
    version = plan.target.prepare(plan.cases, caller)
    if plan.judged:
        caller.connect(plan.settings.judge.model or "")
    if plan.simulator and plan.settings.simulator.model:
        caller.connect(plan.settings.simulator.model)
    for checks in plan.checks.values():
        for check in checks.values():
            check.prepare()
    return [version, *(code_version(each, plan.settings.root) for each in plan.scorer_functions)]


class _WorkerPool:
    """Runs trials concurrently. After a stop, calls in flight finish and no new call starts."""

    def __init__(self, plan: Plan, caller: Caller, journal: Journal, progress: Progress) -> None:
        self._plan, self._caller, self._journal, self._progress = plan, caller, journal, progress
        self._grader = Grader(caller, plan.judge)
        self._trial_numbers = range(plan.settings.run.trials)
        self._total = len(plan.cases) * len(self._trial_numbers)
        self._done: dict[tuple[str, int], Trial] = {}
        self.stopped: str | None = None

    async def run_all(self) -> list[CaseResult]:
        settings, cases = self._plan.settings.run, self._plan.cases
        queue = ((case, number) for case in cases for number in self._trial_numbers)
        # A batch is only worth sending once every request is waiting for it.
        workers = self._total if settings.batch else min(settings.concurrency, self._total)
        self._progress("Running", 0, self._total)
        await asyncio.gather(*(self._work(queue) for _ in range(workers)))
        results = [
            CaseResult.of(case, [self._done[case.id, n] for n in self._trial_numbers])
            for case in cases
        ]
        if self._plan.baseline and self._plan.confirms_changes and not self.stopped:
            await self._confirm(results, self._plan.baseline.as_reviewed(cases))
        return results

    async def _confirm(self, results: list[CaseResult], baseline: Baseline) -> None:
        """Run each changed case again, until a trial differs or the change is confirmed."""
        earlier = {each.id: each for each in baseline.outcomes}
        changed = [each for each in results if needs_confirming(earlier.get(each.id), each)]
        first, settings = len(self._trial_numbers), self._plan.settings.run
        numbers = range(first, first + repeats_to_confirm(baseline))

        async def work(queue: Iterator[tuple[int, CaseResult]]) -> None:
            for done, result in queue:
                self._progress("Confirming changes", done, len(changed))
                for number in numbers:
                    result.confirming_trials.append(await self._run_trial(result.case, number))
                    if not is_confirmed(result) or self.stopped:
                        break

        queue = enumerate(changed)
        workers = len(changed) if settings.batch else settings.concurrency
        await asyncio.gather(*(work(queue) for _ in range(workers)))

    async def _work(self, queue: Iterator[tuple[Case, int]]) -> None:
        """Run trials from the shared queue until it is empty."""
        for case, number in queue:
            self._done[case.id, number] = await self._run_trial(case, number)
            self._progress("Running", len(self._done), self._total)

    async def _answer(self, case: Case, session: Session) -> Trial:
        """Get the target's answer to a case or, for a scenario, its whole conversation."""
        target, scenario = self._plan.target, case.scenario
        if scenario is None or not target.can_converse:
            return await target.answer(case, session, self._caller)
        user: SimulatedUser
        if model := self._plan.settings.simulator.model:
            user = ModelUser(model, scenario, session.trial, self._caller)
        else:
            user = LoggedUser(scenario, case.input)
        return await converse(case, scenario, target, user, session, self._caller)

    async def _run_trial(self, case: Case, number: int) -> Trial:
        """Get and score the target's response for one trial, reusing what the journal has."""
        trial = self._journal.earlier.get((case.id, number)) or Trial()
        if trial.status != "error":
            return trial
        session = Session(number)
        try:
            if self.stopped:
                raise RunStoppedError(self.stopped)
            if not trial.answered:
                trial = await self._answer(case, session)
                if not trial.answered:
                    return trial
                if not all(check.is_instant for check in self._plan.checks[case.id].values()):
                    self._journal.write(case.id, number, trial)
            trial.scores = {}
            await self._grader.grade(case, self._plan.checks[case.id], trial, number)
            self._journal.write(case.id, number, trial)
        except CallError as error:
            trial.error = str(error)
        except RunStoppedError as error:
            self.stopped, trial = self.stopped or str(error), session.unfinished or trial
            trial.error = f"The run stopped. {self.stopped}"
        return trial


def _git_commit(plan: Plan) -> str | None:
    """Return the project's current git commit, or None outside a repository."""
    with suppress(OSError):
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        found = subprocess.run(command, cwd=plan.settings.root, capture_output=True, text=True)
        return found.stdout.strip() or None
    return None
