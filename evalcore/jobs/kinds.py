"""The jobs that pages start: each one's operation, title, report and follow-up jobs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

from evalcore.core.errors import InputError
from evalcore.core.text import count
from evalcore.evals.reports.summaries import headline, rate_summary
from evalcore.formats.tables.rows import ImportReport
from evalcore.jobs.manager import JobResult
from evalcore.workspace.api import OverviewOperations
from evalcore.workspace.audits import display as audit_text
from evalcore.workspace.audits.api import AuditOperations
from evalcore.workspace.cases import display as case_text
from evalcore.workspace.cases.api import CaseOperations, HoldoutOperations, Proposal
from evalcore.workspace.logs.api import LogOperations
from evalcore.workspace.operations import Operations
from evalcore.workspace.privacy.api import PrivacyOperations
from evalcore.workspace.production.api import ProductionOperations
from evalcore.workspace.production.display import score_notes, score_summary
from evalcore.workspace.runs.api import RunOperations
from evalcore.workspace.suite import Suite
from evalcore.workspace.sync import display as sync_text
from evalcore.workspace.sync.api import CaseImportReport, RepositoryOperations, SourceOperations
from evalcore.workspace.topics.api import CategoryOperations, TopicOperations
from evalcore.workspace.topics.display import topics_summary

Result = TypeVar("Result")
MAX_REJECTED_ROWS = 1000
AFTER_NEW_CASES = ("scan", "strength")


@dataclass(frozen=True)
class JobKind(Generic[Result]):
    """How an operation appears when it runs as a job."""

    operation: Callable[..., Result]
    title: str | Callable[[Mapping[str, Any]], str]
    """A template or a function, either of which is given the operation's arguments."""
    report: Callable[[Suite, Result], JobResult | str] | None = None
    """Builds the job's result message. None marks a routine job, whose success is not shown."""
    follow_ups: tuple[str, ...] = ()
    """The kinds of job that start once this one has succeeded."""

    def title_for(self, arguments: Mapping[str, Any]) -> str:
        return (
            self.title.format(**arguments) if isinstance(self.title, str) else self.title(arguments)
        )


def import_result(report: ImportReport) -> JobResult:
    """Report an import of logs, with its rejected rows as warnings."""
    rejected = [
        f"{Path(row.file).name}, line {row.line}: {row.reason}"
        for row in report.rejected[:MAX_REJECTED_ROWS]
    ]
    if more := len(report.rejected) - len(rejected):
        rejected.append(f"And {count(more, 'more row')}.")
    return JobResult(str(report), report.warnings + rejected, made_nothing=not report.usable)


def _taken_in(report: CaseImportReport) -> JobResult:
    changes = report.imported + len(report.rejected) + len(report.deleted)
    message = "The changes wait for review." if changes else "The repository has nothing new."
    return JobResult(message, import_result(report).warnings)


def _pull_result(suite: Suite, report: ImportReport) -> JobResult:
    if report.usable or report.rejected:
        return import_result(report)
    message = "Nothing was imported." if report.warnings else "It has no traces in that period."
    return JobResult(message, report.warnings, made_nothing=True)


def _topics_message(suite: Suite, _: object = None) -> str:
    return f"Found {topics_summary(suite.topics.list(), suite.categories.exist())}."


def _proposal_result(suite: Suite, proposal: Proposal) -> JobResult:
    return JobResult(case_text.proposal_summary(proposal), case_text.proposal_warnings(proposal))


def _first_cases_result(suite: Suite, proposal: Proposal) -> JobResult:
    message = f"{_topics_message(suite)} {case_text.proposal_summary(proposal)}"
    warnings = case_text.proposal_warnings(proposal)
    return JobResult(message, warnings, made_nothing=not proposal.proposed)


def _with_skipped(message: str, skipped: list[Any], made: object = True) -> JobResult:
    return JobResult(message, list(map(case_text.skipped_line, skipped)), made_nothing=not made)


def _run_result(suite: Suite, number: int) -> JobResult:
    results = suite.runs.get(number)
    return JobResult(f"{headline(results)}: {rate_summary(results)}.", number=number)


def _count_title(template: str, argument: str, noun: str) -> Callable[[Mapping[str, Any]], str]:
    """Return a title function that counts one argument, which is a number or a list."""

    def title(arguments: Mapping[str, Any]) -> str:
        value = arguments[argument]
        return template.format(count(value if isinstance(value, int) else len(value), noun))

    return title


KINDS: dict[str, JobKind[Any]] = {
    "demo": JobKind(
        OverviewOperations.fill_with_demo,
        "Filling in the rest of the demo",
        lambda *_: "It is ready.",
    ),
    "import": JobKind(
        LogOperations.import_uploads,
        _count_title("An import of {}", "files", "file"),
        lambda _, report: import_result(report),
    ),
    "pull": JobKind(LogOperations.pull, "A pull from {source}", _pull_result),
    "push": JobKind(
        SourceOperations.push,
        "A push to {source}",
        lambda _, done: JobResult(str(done[0]), done[0].warnings),
    ),
    "ci runs": JobKind(
        RunOperations.pull,
        "Fetching results from CI",
        lambda _, done: JobResult(str(done), done.warnings),
    ),
    "repository import": JobKind(
        RepositoryOperations.take_in,
        "Taking in the repository's changes",
        lambda _, report: _taken_in(report),
    ),
    "repository export": JobKind(
        RepositoryOperations.send, "Sending the set to the repository", lambda _, sent: str(sent)
    ),
    "refresh": JobKind(
        SourceOperations.refresh,
        "A refresh",
        lambda _, done: JobResult(
            sync_text.headline(done.digest),
            sync_text.problems(done),
            made_nothing=bool(done.errors) and not done.digest.has_news,
        ),
        AFTER_NEW_CASES,
    ),
    "log scores": JobKind(
        ProductionOperations.score,
        _count_title("Scoring up to {}", "sample", "log"),
        lambda _, done: JobResult(
            score_summary(done), score_notes(done), made_nothing=not done.logs
        ),
    ),
    "topics": JobKind(TopicOperations.build, "Finding topics", _topics_message),
    "topics update": JobKind(TopicOperations.update, "Finding topics", _topics_message),
    "filing": JobKind(CategoryOperations.reclassify, "Classifying the logs"),
    "category drafts": JobKind(
        CategoryOperations.draft,
        "Drafting categories",
        lambda _, names: f"{count(len(names), 'draft')}. None is used until a person accepts it.",
    ),
    "category suggestions": JobKind(
        CategoryOperations.suggest_answers,
        "Suggesting categories",
        lambda _, done: JobResult(
            f"{count(done[0], 'answer')} suggested, for a person to confirm.", done[1]
        ),
    ),
    "proposal": JobKind(
        CaseOperations.propose,
        _count_title("A proposal of up to {}", "size", "case"),
        _proposal_result,
        AFTER_NEW_CASES,
    ),
    "first cases": JobKind(
        CaseOperations.propose_first,
        _count_title("A proposal of up to {}", "size", "case"),
        _first_cases_result,
        AFTER_NEW_CASES,
    ),
    "drafts": JobKind(
        CaseOperations.draft_checks,
        _count_title("Drafting expectations for {}", "ids", "case"),
        lambda _, done: _with_skipped(case_text.drafting_summary(done), done.skipped, done.drafted),
    ),
    "suggested checks": JobKind(
        CaseOperations.suggest_checks,
        _count_title("Suggesting checks for {}", "ids", "case"),
        lambda _, done: _with_skipped(
            f"Suggested checks for {count(len(done.cases), 'case')}. They wait for review.",
            done.skipped,
        ),
        AFTER_NEW_CASES,
    ),
    "variations": JobKind(
        CaseOperations.vary,
        _count_title("Variations of {}", "ids", "case"),
        lambda _, done: _with_skipped(
            case_text.variation_summary(done), done.skipped, done.proposed
        ),
    ),
    "strength": JobKind(CaseOperations.measure_strength, "Trying wrong answers"),
    "scan": JobKind(PrivacyOperations.scan, "Scanning cases for names"),
    "model test": JobKind(
        OverviewOperations.test_model,
        "A test of {model} as the {role}",
        lambda _, test: JobResult(test.message, made_nothing=not test.passed),
    ),
    "run": JobKind(RunOperations.start, "A run of {request.target}", _run_result),
    "resumed run": JobKind(RunOperations.resume, "The rest of run {number}", _run_result),
    "rescored run": JobKind(
        RunOperations.rescore, "Rescoring run {number} like run {like}", _run_result
    ),
    "holdout": JobKind(
        HoldoutOperations.check,
        "The held-out check of {target}",
        lambda _, check: case_text.holdout_conclusion(check),
    ),
    "second judge": JobKind(
        AuditOperations.ask_second_judge, "A second opinion from {model}", lambda _, text: text
    ),
    "tryout": JobKind(
        AuditOperations.try_judge,
        "A tryout of another judge",
        lambda _, tryout: audit_text.tryout_summary(tryout),
    ),
    "blind spots": JobKind(
        AuditOperations.test_judge,
        "A test of {model} for blind spots",
        lambda _, found: audit_text.blind_spot_summary(found),
    ),
    "pairs": JobKind(
        AuditOperations.judge_stored_runs,
        "Asking {model} which of runs {a} and {b} answers better",
        lambda _, done: audit_text.pairs_summary(done),
    ),
}
"""The job kinds, keyed by the name stored in the jobs table."""


def kind_name(method: Any) -> str:
    """Return an operation's job kind: its name in `KINDS`, or else its import path."""
    for name, kind in KINDS.items():
        if kind.operation is method.__func__:
            return name
    group = type(method.__self__)
    attribute = next(name for name, value in vars(group).items() if value is method.__func__)
    return f"{group.__module__}:{group.__name__}.{attribute}"


def resolve_kind(name: str) -> tuple[JobKind[Any], type[Operations]]:
    """Return a kind of job, and the group of operations that its operation belongs to."""
    if kind := KINDS.get(name):
        path = f"{kind.operation.__module__}:{kind.operation.__qualname__}"
    elif name.startswith("evalcore.workspace.") and hasattr(
        operation := resolve_name(name), "role"
    ):
        kind, path = JobKind(operation, name.partition(":")[2], lambda _, value: str(value)), name
    else:
        raise InputError("This job can't be run. Start it again.")
    return kind, resolve_name(path.rpartition(".")[0])
