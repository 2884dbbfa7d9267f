"""Jobs on checks: suggesting them, and measuring their strength."""

from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.core.text import count
from evalcore.evals.strength.measurement import measure
from evalcore.jobs.scan_job import ScanJob
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.workspace.cases.display import skipped_line
from evalcore.workspace.cases.strength import probes_in
from evalcore.workspace.proposals.suggestion_requests import suggest_checks
from evalcore.workspace.store.suites import SuiteStore


class SuggestChecksJob(JobSpec):
    kind = "suggested checks"

    ids: list[str]

    @property
    def title(self) -> str:
        return f"Suggesting checks for {count(len(self.ids), 'case')}"

    @property
    def follow_ups(self) -> list[JobSpec]:
        return [ScanJob(by=self.by), StrengthJob(by=self.by)]

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        done = suggest_checks(suite, self.ids, settings, progress)
        message = f"Suggested checks for {count(len(done.cases), 'case')}. They wait for review."
        return JobResult(message=message, warnings=list(map(skipped_line, done.skipped)))


class StrengthJob(JobSpec):
    """Runs the local models on the planted faults, so that pages can read their verdicts."""

    kind = "strength"
    is_routine = True

    ask_judge: bool = False

    @property
    def title(self) -> str:
        return "Trying wrong answers"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        statuses = ["approved"] if self.ask_judge else ["pending", "approved"]
        probes = probes_in(suite, settings, statuses, runnable=True)
        measure(probes, settings, suite.folder, progress, ask_judge=self.ask_judge)
        return JobResult(message="")
