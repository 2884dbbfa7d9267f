"""How a stored run is named in lists and charts."""

from evalcore.core.text import count
from evalcore.evals.reports.summaries import passes
from evalcore.workspace.runs.history import StoredRun
from evalcore.workspace.runs.review import ReviewedResult


def run_name(run: StoredRun) -> str:
    return f"#{run.number} {run.summary.target.name}, {run.summary.run_at:%d %b %H:%M}"


def run_label(run: StoredRun) -> str:
    outcome = passes(run.summary) if run.summary.errors else f"{run.summary.score:.0%}"
    return f"{run_name(run)}, {outcome}"


def origin_of(run: StoredRun) -> str:
    """Name the branch and the pull request of a run from CI, or return an empty text."""
    if run.ci is None:
        return ""
    return run.ci.branch + (f", pull request {run.ci.pull_request}" if run.ci.pull_request else "")


def reviewed_line(result: ReviewedResult) -> str:
    return (
        f"Really worse: {result.worse}. Really better: {result.better}. "
        f"Read: {result.read:,} of {count(result.changed, 'changed answer')}."
    )


def rescored_description(number: int, like: int) -> str:
    """Describe the run that rescoring run `number` with the checks of run `like` gives."""
    return f"Run {number}, rescored like run {like}"
