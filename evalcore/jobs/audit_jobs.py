"""Jobs that put a judge to work for an audit."""

from evalcore.core.progress import Progress
from evalcore.core.settings import Settings
from evalcore.jobs.spec import JobResult, JobSpec, judges, permitted
from evalcore.workspace.audits.blind_spots import find_blind_spots, suite_probes
from evalcore.workspace.audits.display import blind_spot_summary, pairs_summary, tryout_summary
from evalcore.workspace.audits.pairs import judge_pairs
from evalcore.workspace.audits.tryouts import (
    JudgeCandidate,
    ask_second_judge,
    propose_wording,
    try_judge,
)
from evalcore.workspace.runs.history import load_run
from evalcore.workspace.store.suites import SuiteStore


class JudgeJob(JobSpec):
    model: str

    def applied_to(self, settings: Settings) -> Settings:
        return settings.overriding(judge={"model": permitted(self.model, judges(settings))})


class SecondJudgeJob(JudgeJob):
    kind = "second judge"

    audit: str

    @property
    def title(self) -> str:
        return f"A second opinion from {self.model}"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        settings = self.applied_to(settings)
        return JobResult(
            message=ask_second_judge(suite, self.audit, self.model, settings, progress)
        )


class TryoutJob(JobSpec):
    kind = "tryout"

    audit: str
    candidate: JudgeCandidate
    writer: str | None = None
    """The hosted model that first writes the candidate's rubric, if one does."""

    @property
    def title(self) -> str:
        return "A tryout of another judge"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        permitted(self.candidate.model, judges(settings))
        candidate = self.candidate
        if writer := permitted(self.writer, []):
            candidate = propose_wording(suite, self.audit, candidate, writer, settings, progress)
        tryout = try_judge(suite, self.audit, candidate, settings, self.by, progress)
        return JobResult(message=tryout_summary(tryout))


class BlindSpotJob(JudgeJob):
    kind = "blind spots"

    @property
    def title(self) -> str:
        return f"A test of {self.model} for blind spots"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        settings = self.applied_to(settings)
        found = find_blind_spots(suite, suite_probes(suite, settings), settings, self.by, progress)
        return JobResult(message=blind_spot_summary(found))


class PairsJob(JudgeJob):
    kind = "pairs"

    a: int
    b: int

    @property
    def title(self) -> str:
        return f"Asking {self.model} which of runs {self.a} and {self.b} answers better"

    def run(self, suite: SuiteStore, settings: Settings, progress: Progress) -> JobResult:
        a, b = load_run(suite, self.a), load_run(suite, self.b)
        done = judge_pairs(suite, a, b, self.applied_to(settings), self.by, progress)
        return JobResult(message=pairs_summary(done))
