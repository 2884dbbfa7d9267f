"""How a stored run is named in lists and charts."""

from evalcore.evals.reports.summaries import passes
from evalcore.workspace.runs.history import StoredRun


def run_name(run: StoredRun) -> str:
    return f"#{run.number} {run.summary.target.name}, {run.summary.run_at:%d %b %H:%M}"


def run_label(run: StoredRun) -> str:
    outcome = passes(run.summary) if run.summary.errors else f"{run.summary.score:.0%}"
    return f"{run_name(run)}, {outcome}"


def rescored_description(number: int, like: int) -> str:
    """Describe the run that rescoring run `number` with the checks of run `like` gives."""
    return f"Run {number}, rescored like run {like}"
