"""Jobs that reach a source of `evalcore.toml`, which they know only by its name."""

from datetime import datetime
from functools import partial

from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.jobs.check_jobs import StrengthJob
from evalcore.jobs.scan_job import ScanJob
from evalcore.jobs.set_jobs import StoringJob
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.workspace.cases.families import relink
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.privacy.report import PersonalDataGate
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.sync import display, refresh
from evalcore.workspace.sync.platforms import connected
from evalcore.workspace.sync.pull import Pull
from evalcore.workspace.sync.push import push_cases


class PullJob(StoringJob):
    kind = "pull"

    source: str
    since: datetime | None = None
    until: datetime | None = None
    sample: float | None = None

    @property
    def title(self) -> str:
        return f"A pull from {self.source}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        redactor, on_commit = Redactor(settings.redaction.patterns), partial(relink, suite)
        with connected(self.source, settings, sample=self.sample) as platform:
            pull = Pull(suite, self.source, platform, self.by, redactor, on_commit, progress)
            report = pull.run(self.since, self.until)
        if not (report.usable or report.rejected):
            why = "Nothing was imported." if report.warnings else "It has no traces in that period."
            return JobResult(message=why, warnings=report.warnings, made_nothing=True)
        return self.finish(suite, settings, report, progress)


class RefreshJob(StoringJob):
    kind = "refresh"

    @property
    def title(self) -> str:
        return "A refresh"

    @property
    def follow_ups(self) -> list[JobSpec]:
        return [ScanJob(by=self.by), StrengthJob(by=self.by)]

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        done = refresh.refresh(suite, settings, self.by, progress=progress)
        return JobResult(
            message=display.headline(done.digest),
            warnings=display.problems(done),
            made_nothing=bool(done.errors) and not done.digest.has_news,
        )


class PushJob(JobSpec):
    kind = "push"

    source: str

    @property
    def title(self) -> str:
        return f"A push to {self.source}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        progress("Sending the cases", 0, 1)
        gate = PersonalDataGate(settings.redaction.patterns, progress)
        with connected(self.source, settings) as platform:
            done = push_cases(suite, platform, self.by, gate=gate)
        return JobResult(message=str(done), warnings=done.warnings)
