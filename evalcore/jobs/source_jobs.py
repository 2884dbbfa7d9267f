"""Jobs that reach a source of `evalcore.toml`, which they know only by its name."""

from datetime import datetime
from functools import partial

from evalcore.golden.exchange.pushing import push_cases
from evalcore.golden.personal_data.gate import PersonalDataGate
from evalcore.golden.refresh import refreshing, wording
from evalcore.golden.split.relinking import relink
from evalcore.jobs.check_jobs import StrengthJob
from evalcore.jobs.scan_job import ScanJob
from evalcore.jobs.set_jobs import StoringJob
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.logs.redact import Redactor
from evalcore.logs.sources.connecting import connected
from evalcore.logs.sources.pulling import Pull
from evalcore.progress import Progress
from evalcore.settings import Settings
from evalcore.store.suites import Suite


class PullJob(StoringJob):
    kind = "pull"

    source: str
    since: datetime | None = None
    until: datetime | None = None
    sample: float | None = None

    @property
    def title(self) -> str:
        return f"A pull from {self.source}"

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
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

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
        done = refreshing.refresh(suite, settings, self.by, progress=progress)
        return JobResult(
            message=wording.headline(done.digest),
            warnings=wording.problems(done),
            made_nothing=bool(done.errors) and not done.digest.has_news,
        )


class PushJob(JobSpec):
    kind = "push"

    source: str

    @property
    def title(self) -> str:
        return f"A push to {self.source}"

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
        progress("Sending the cases", 0, 1)
        gate = PersonalDataGate(settings.redaction.patterns, progress)
        with connected(self.source, settings) as platform:
            done = push_cases(suite, platform, self.by, gate=gate)
        return JobResult(message=str(done), warnings=done.warnings)
