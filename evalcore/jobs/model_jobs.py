"""The job that tests a model, so that the app's own process never loads one."""

from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.workspace.model_roles import ModelRole, check_choice, try_model
from evalcore.workspace.store.suites import SuiteStore


class ModelTestJob(JobSpec):
    kind = "model test"

    role: ModelRole
    model: str

    @property
    def title(self) -> str:
        return f"A test of {self.model} as the {self.role}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        check_choice(self.role, self.model, settings)
        progress("Asking the model", 0, 1)
        test = try_model(self.role, self.model, settings, suite.folder)
        return JobResult(message=test.message, made_nothing=not test.passed)
