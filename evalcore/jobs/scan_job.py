"""The job that scans cases for names."""

from evalcore.golden.personal_data.scanning import scan_cases
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.progress import Progress
from evalcore.settings import Settings
from evalcore.store.suites import Suite


class ScanJob(JobSpec):
    """Has the local model read what is new in the cases, so that pages can mark the names."""

    kind = "scan"
    is_routine = True

    @property
    def title(self) -> str:
        return "Scanning cases for names"

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
        scan_cases(suite, progress)
        return JobResult(message="")
