"""The operations of `suite.runs`."""

from collections.abc import Sequence

from pydantic import BaseModel

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.results import Results
from evalcore.core.settings import GateRule, JudgeSettings, Settings
from evalcore.evals import rescoring, runner
from evalcore.evals.gate import decide
from evalcore.evals.plan import Filter, Plan
from evalcore.evals.targets import resolve_target
from evalcore.formats.baseline import Baseline, load_baseline
from evalcore.formats.columns import ColumnMapping
from evalcore.formats.tables.table import Table
from evalcore.workspace.cases.judged_answers import Verdict
from evalcore.workspace.operations import Operations, delegate, offered_judges, operation
from evalcore.workspace.runs import history
from evalcore.workspace.runs import review as runs_review
from evalcore.workspace.runs.display import rescored_description
from evalcore.workspace.runs.history import LatestResult, RunOptions, StoredRun, every_target_fails
from evalcore.workspace.runs.review import (
    ChangedAnswer,
    QueueState,
    ReviewedResult,
    ReviewReport,
    queued,
    reviewed_result,
)
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.sync.repository import PulledRuns, pull_runs

__all__ = [
    "ChangedAnswer",
    "LatestResult",
    "ReviewedResult",
    "RunOptions",
    "RunRequest",
    "StoredRun",
    "Verdict",
    "every_target_fails",
    "queued",
    "reviewed_result",
]
"""The types, constants and pure functions that callers of these operations need."""


class RunRequest(BaseModel):
    """The target and options of a run. An option that is None comes from the settings."""

    target: str
    system: str | None = None
    template: str | None = None
    judge: str | None = None
    only: Filter = Filter()
    trials: int | None = None
    max_cost: float | None = None
    batch: bool | None = None
    baseline_run: int | None = None
    rule: GateRule | None = None
    threshold: float | None = None
    every_trial: bool | None = None
    description: str = ""

    def applied_to(self, settings: Settings) -> Settings:
        """Apply the options. They can lower the settings' spending limit, but not raise it."""
        limit = min(filter(None, [self.max_cost, settings.run.max_cost]), default=None)
        return settings.overriding(
            judge={"model": self.judge},
            run={"trials": self.trials, "max_cost": limit, "batch": self.batch},
            gate={"rule": self.rule, "threshold": self.threshold, "every_trial": self.every_trial},
        )


class RunOperations(Operations):
    """Run the golden set against targets, and store the results."""

    @operation("reviewer")
    def start(self, cases: Sequence[Case], request: RunRequest, resume: bool = False) -> int:
        """Run cases against a target, store the results, and return the run's number."""
        self._require_offered(request.target, [*self._settings.targets])
        self._require_offered(request.judge, offered_judges(self._settings))
        settings, path = request.applied_to(self._settings), self._settings.baseline_path
        options = RunOptions.of(
            settings,
            baseline_run=request.baseline_run,
            baseline_file=path if path and path.exists() else None,
        )
        plan = Plan(
            cases,
            resolve_target(request.target, settings, request.system, request.template),
            settings,
            self._store.folder,
            only=request.only,
            baseline=self._baseline(options),
            description=request.description,
            owner=self._reviewer,
            resume=resume,
        )
        return self.save(runner.run(plan, self._progress), options)

    @operation("reviewer")
    def resume(self, number: int, max_cost: float | None = None) -> int:
        """Finish a stored run that stopped early, and return the completed run's new number."""
        stopped = self.get(number)
        options = self.options_to_resume(next(run for run in self.list() if run.number == number))
        limit = min(filter(None, [max_cost, self._settings.run.max_cost]), default=None)
        run_settings = options.run.model_copy(update={"max_cost": limit})
        options = options.model_copy(update={"run": run_settings, "resumes": number})
        settings, record = options.applied_to(self._settings), stopped.target
        baseline = self._baseline(options)
        plan = Plan(
            _unerased_cases(stopped),
            resolve_target(record.name, settings, record.system, record.template),
            settings,
            self._store.folder,
            baseline=baseline,
            description=stopped.description,
            owner=self._reviewer,
            resume=True,
        )
        results = runner.run(plan, self._progress)
        results.filtered_out = stopped.filtered_out
        results.gate = decide(results, settings.gate, baseline)
        return self.save(results, options)

    @operation("viewer")
    def options_to_resume(self, run: StoredRun) -> RunOptions:
        """Return the options that a stopped run had, or raise to say why it can't be resumed."""
        elsewhere = "Whoever started it can resume it in the same way as they started it."
        if not run.summary.stopped:
            raise InputError(f"Run {run.number} did not stop early, so there is nothing to resume.")
        if run.options is None:
            raise InputError(f"How this run was started is not recorded here. {elsewhere}")
        try:
            self._require_offered(run.summary.target.name, [*self._settings.targets])
            self._with_judge(run.options.judge if run.summary.judge else None)
        except InputError:
            message = f"The app doesn't offer this run's target or judge. {elsewhere}"
            raise InputError(message) from None
        return run.options

    @operation("reviewer")
    def rescore(self, number: int, like: int) -> int:
        """Score a run's answers with another run's checks and judge, and store that as a run."""
        earlier = rescoring.scored_like(self.get(number), self.get(like))
        self._with_judge(earlier.judge.model if earlier.judge else None)
        earlier.description = rescored_description(number, like)
        rescored = rescoring.rescore(
            earlier,
            self._settings.model_copy(update={"judge": JudgeSettings()}),
            self._store.folder,
            golden=_unerased_cases(earlier),
            progress=self._progress,
        )
        rescored.run_at, rescored.owner = earlier.run_at, self._reviewer  # Dated by its answers.
        return self.save(rescored)

    def _baseline(self, options: RunOptions) -> Baseline | None:
        if options.baseline_run:
            return Baseline.of(self.get(options.baseline_run))
        return load_baseline(options.baseline_file) if options.baseline_file else None

    @operation("reviewer")
    def import_file(self, content: bytes, name: str) -> int:
        """Store an uploaded results file, and record who uploaded it."""
        return history.import_run(self._store, content, name, self._reviewer)

    @operation("reviewer")
    def pull(self) -> PulledRuns:
        """Store each new result of the repository's workflow, with its branch and pull request."""
        return pull_runs(self._store, self._settings, self._progress)

    @operation("reviewer")
    def take_next_answer(self, number: int, skipped: Sequence[str] = ()) -> QueueState:
        """Hand a reviewer the next changed answer of a run."""
        return runs_review.take_next(self._store, number, self._reviewer, skipped)

    @operation("reviewer")
    def judge_answer(
        self, number: int, case_id: str, verdict: Verdict, *, old: bool = False
    ) -> str | None:
        """Say that a run's answer, or its baseline's `old` one, should pass or fail.

        Returns what the repair that now waits would change, if the checks need one.
        """
        return runs_review.judge(self._store, number, case_id, verdict, self._reviewer, old=old)

    @operation("reviewer")
    def send_case_back(self, number: int, case_id: str) -> None:
        """Say that the case itself is wrong, which puts it first in Review."""
        runs_review.send_case_back(self._store, number, case_id, self._reviewer)

    @operation("reviewer")
    def undo_verdict(self, number: int) -> str:
        """Take back the reviewer's last verdict on a run, and return its case's id."""
        return runs_review.undo(self._store, number, self._reviewer)

    @operation("reviewer")
    def review(
        self, number: int, table: Table, mapping: ColumnMapping | None = None
    ) -> ReviewReport:
        """Store a file's verdicts on a run's answers. Repairs wait as pending changes."""
        return runs_review.import_verdicts(
            self._store, number, table, self._reviewer, mapping, self._progress
        )

    changed_answers = delegate(runs_review.changed_answers, "viewer")
    get = delegate(history.load_run, "viewer")
    latest_results = delegate(history.latest_results, "viewer")
    refuse_held_out = delegate(history.refuse_held_out, "viewer")
    save = delegate(history.save_run, "reviewer")
    list = delegate(history.list_runs, "viewer")


def _unerased_cases(results: Results) -> list[Case]:
    return [result.case for result in results.cases if result.case.input != ERASED]
