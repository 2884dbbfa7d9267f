"""The operations of `suite.runs`."""

from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.runs import history, latest
from evalcore.workspace.runs.history import RunOptions, StoredRun
from evalcore.workspace.runs.latest import LatestResult, every_target_fails

__all__ = ["LatestResult", "RunOptions", "StoredRun", "every_target_fails"]
"""The types, constants and pure functions that callers of these operations need."""


class RunOperations(Operations):
    """Run the set against targets, and keep the results."""

    @operation("reviewer")
    def import_file(self, content: bytes, name: str) -> int:
        """Keep an uploaded results file, and record who brought it."""
        return history.import_run(self._store, content, name, self._reviewer)

    get = delegate(history.load_run, "viewer")
    latest_results = delegate(latest.latest_results, "viewer")
    refuse_held_out = delegate(history.refuse_held_out, "viewer")
    save = delegate(history.save_run, "reviewer")
    list = delegate(history.list_runs, "viewer")
