"""Jobs that run a target or a judge."""

from evalcore.cases import Case
from evalcore.engine import runner
from evalcore.engine.plan import Plan
from evalcore.engine.reports.rates import rate_summary
from evalcore.engine.reports.wording import headline
from evalcore.engine.slices import Filter
from evalcore.engine.targets import Target, resolve_target
from evalcore.files.baseline import Baseline, load_baseline
from evalcore.golden.split.holdout_check import check_holdout
from evalcore.golden.wording import holdout_conclusion
from evalcore.jobs.spec import JobResult, JobSpec, judges, permitted
from evalcore.progress import Progress
from evalcore.runs.history import load_run, save_run
from evalcore.settings import GateRule, Settings
from evalcore.store.suites import Suite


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
        limit = min(filter(None, [self.max_cost, settings.run.max_cost]), default=None)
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

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
        plan = Plan(
            self.cases,
            self.load_target(settings),
            self.applied_to(settings),
            suite.folder,
            only=self.only,
            baseline=self._baseline(suite, settings),
            description=self.description,
            owner=self.by,
        )
        results = runner.run(plan, progress)
        return JobResult(
            message=f"{headline(results)}: {rate_summary(results)}.",
            number=save_run(suite, results),
        )

    def _baseline(self, suite: Suite, settings: Settings) -> Baseline | None:
        if self.baseline_run:
            return Baseline.of(load_run(suite, self.baseline_run))
        path = settings.baseline_path
        return load_baseline(path) if path and path.exists() else None


class HoldoutJob(TargetJob):
    kind = "holdout"

    @property
    def title(self) -> str:
        return f"The held-out check of {self.target}"

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
        target = self.load_target(settings)
        check = check_holdout(suite, target, self.applied_to(settings), self.by, progress)
        return JobResult(message=holdout_conclusion(check))
