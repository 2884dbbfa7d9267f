"""The job that tests a model, so that the app's own process never loads one."""

from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.model_roles.choices import ModelRole, check_choice
from evalcore.model_roles.testing import try_model
from evalcore.progress import Progress
from evalcore.settings import Settings
from evalcore.store.suites import Suite


class ModelTestJob(JobSpec):
    kind = "model test"

    role: ModelRole
    model: str

    @property
    def title(self) -> str:
        return f"A test of {self.model} as the {self.role}"

    def run(self, suite: Suite, settings: Settings, progress: Progress) -> JobResult:
        check_choice(self.role, self.model, settings)
        progress("Asking the model", 0, 1)
        test = try_model(self.role, self.model, settings, suite.folder)
        return JobResult(message=test.message, made_nothing=not test.passed)
