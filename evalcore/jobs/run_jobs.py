"""Jobs that run a target or a judge."""

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.core.progress import Progress
from evalcore.core.results import Results
from evalcore.core.settings import GateRule, JudgeSettings, Settings
from evalcore.evals import rescoring, runner
from evalcore.evals.gate import decide
from evalcore.evals.plan import Filter, Plan
from evalcore.evals.reports.summaries import headline, rate_summary
from evalcore.evals.targets import Target, resolve_target
from evalcore.formats.baseline import Baseline, load_baseline
from evalcore.jobs.spec import JobResult, JobSpec, judges, permitted
from evalcore.workspace.cases.display import holdout_conclusion
from evalcore.workspace.cases.holdout_check import check_holdout
from evalcore.workspace.runs.history import RunOptions, StoredRun, list_runs, load_run, save_run
from evalcore.workspace.store.personal_data import ERASED
from evalcore.workspace.store.suites import SuiteStore


class TargetJob(JobSpec):
    target: str
    system: str | None = None
    template: str | None = None
    judge: str | None = None

    def applied_to(self, settings: Settings) -> Settings:
        return settings.overriding(judge={"model": permitted(self.judge, judges(settings))})

    def check(self, settings: Settings) -> None:
        permitted(self.target, list(settings.targets))

    def load_target(self, settings: Settings) -> Target:
        self.check(settings)
        return resolve_target(self.target, self.applied_to(settings), self.system, self.template)


class RunJob(TargetJob):
    kind = "run"

    cases: list[Case]
    only: Filter = Filter()
    trials: int | None = None
    max_cost: float | None = None
    batch: bool | None = None
    baseline_run: int | None = None
    rule: GateRule | None = None
    threshold: float | None = None
    every_trial: bool | None = None
    description: str = ""

    @property
    def title(self) -> str:
        return f"A run of {self.target}"

    def applied_to(self, settings: Settings) -> Settings:
        """Apply the job's options. It can lower the settings' spending limit, but not raise it."""
        limit = _lower(self.max_cost, settings.run.max_cost)
        return (
            super()
            .applied_to(settings)
            .overriding(
                run={"trials": self.trials, "max_cost": limit, "batch": self.batch},
                gate={
                    "rule": self.rule,
                    "threshold": self.threshold,
                    "every_trial": self.every_trial,
                },
            )
        )

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        own, path = self.applied_to(settings), settings.baseline_path
        options = RunOptions.of(
            own,
            baseline_run=self.baseline_run,
            baseline_file=path if path and path.exists() else None,
        )
        plan = Plan(
            self.cases,
            self.load_target(settings),
            own,
            suite.folder,
            only=self.only,
            baseline=_baseline(suite, options),
            description=self.description,
            owner=self.by,
            resume=self.resumed,
        )
        return _saved(suite, runner.run(plan, progress), options)


class ResumeJob(JobSpec):
    """Finishes a stored run that stopped, and keeps the whole as a new run."""

    kind = "resumed run"

    number: int
    max_cost: float | None = None

    @property
    def title(self) -> str:
        return f"The rest of run {self.number}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        stopped = load_run(suite, self.number)
        stored = next(run for run in list_runs(suite) if run.number == self.number)
        options = resumable_options(stored, settings)
        limit = _lower(self.max_cost, settings.run.max_cost)
        options = options.model_copy(
            update={
                "run": options.run.model_copy(update={"max_cost": limit}),
                "resumes": self.number,
            }
        )
        own, record = options.applied_to(settings), stopped.target
        baseline = _baseline(suite, options)
        plan = Plan(
            [result.case for result in stopped.cases if result.case.input != ERASED],
            resolve_target(record.name, own, record.system, record.template),
            own,
            suite.folder,
            description=stopped.description,
            owner=self.by,
            resume=True,
        )
        results = runner.run(plan, progress)
        results.filtered_out = stopped.filtered_out
        results.gate = decide(results, own.gate, baseline)
        return _saved(suite, results, options)


class RescoreJob(JobSpec):
    """Scores a stored run's answers with another run's checks and judge, as a new run."""

    kind = "rescored run"

    number: int
    like: int

    @property
    def title(self) -> str:
        return f"Rescoring run {self.number} like run {self.like}"

    @property
    def description(self) -> str:
        """The description of the run that it stores."""
        return f"Run {self.number}, rescored like run {self.like}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        earlier = rescoring.scored_like(load_run(suite, self.number), load_run(suite, self.like))
        permitted(earlier.judge.model if earlier.judge else None, judges(settings))
        earlier.description = self.description
        again = rescoring.rescore(
            earlier,
            settings.model_copy(update={"judge": JudgeSettings()}),
            suite.folder,
            golden=[result.case for result in earlier.cases if result.case.input != ERASED],
            progress=progress,
        )
        again.run_at, again.owner = earlier.run_at, self.by  # Old answers are not the latest run.
        return _saved(suite, again, None)


def resumable_options(run: StoredRun, settings: Settings) -> RunOptions:
    """Return the options to resume a run with, or raise to say why the app can't resume it."""
    elsewhere = "Whoever started it can resume it, by starting it again in the same way."
    if not run.summary.stopped:
        raise InputError(f"Run {run.number} did not stop early, so there is nothing to resume.")
    if run.options is None:
        raise InputError(f"How this run was started is not recorded here. {elsewhere}")
    try:
        permitted(run.summary.target.name, list(settings.targets))
        permitted(run.options.judge if run.summary.judge else None, judges(settings))
    except InputError:
        raise InputError(f"The app doesn't offer this run's target or judge. {elsewhere}") from None
    return run.options


def _lower(*limits: float | None) -> float | None:
    return min(filter(None, limits), default=None)


def _baseline(suite: SuiteStore, options: RunOptions) -> Baseline | None:
    if options.baseline_run:
        return Baseline.of(load_run(suite, options.baseline_run))
    return load_baseline(options.baseline_file) if options.baseline_file else None


def _saved(suite: SuiteStore, results: Results, options: RunOptions | None) -> JobResult:
    message = f"{headline(results)}: {rate_summary(results)}."
    return JobResult(message=message, number=save_run(suite, results, options))


class HoldoutJob(TargetJob):
    kind = "holdout"

    @property
    def title(self) -> str:
        return f"The held-out check of {self.target}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        target = self.load_target(settings)
        own = self.applied_to(settings)
        check = check_holdout(suite, target, own, self.by, progress, resume=self.resumed)
        return JobResult(message=holdout_conclusion(check))
