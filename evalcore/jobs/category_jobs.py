"""Jobs on categories: filing the logs, and asking a hosted model for drafts."""

from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.core.text import count
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.workspace.cases.reclassification import file_again
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.topics.categories.classification import file_logs
from evalcore.workspace.topics.categories.drafts import draft_categories, suggest_answers
from evalcore.workspace.topics.categories.questions import OPEN_AT_ONCE
from evalcore.workspace.topics.display import filing_summary


class FilingJob(JobSpec):
    """Files the logs after a change. With `ask`, it chooses new questions in any case."""

    kind = "filing"
    is_routine = True

    ask: bool = False

    @property
    def title(self) -> str:
        return "Filing the logs"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        if self.ask:
            file_logs(suite, settings, progress, ask=OPEN_AT_ONCE)
        return JobResult(message=filing_summary(file_again(suite, settings, progress)))


class CategoryDraftJob(JobSpec):
    kind = "category drafts"

    @property
    def title(self) -> str:
        return "Drafting categories"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        names = draft_categories(suite, None, settings, progress)
        drafted = count(len(names), "draft")
        return JobResult(message=f"{drafted}. None is used until a person accepts it.")


class SuggestionJob(JobSpec):
    kind = "category suggestions"

    @property
    def title(self) -> str:
        return "Suggesting categories"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        answered, faults = suggest_answers(suite, None, settings, progress)
        message = f"{count(answered, 'answer')} suggested, for a person to confirm."
        return JobResult(message=message, warnings=faults)
