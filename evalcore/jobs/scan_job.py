"""The job that scans cases for names."""

from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.workspace.privacy.scan import scan_cases
from evalcore.workspace.store.suites import SuiteStore


class ScanJob(JobSpec):
    """Has the local model read what is new in the cases, so that pages can mark the names."""

    kind = "scan"
    is_routine = True

    @property
    def title(self) -> str:
        return "Scanning cases for names"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        scan_cases(suite, progress)
        return JobResult(message="")
