"""A job's own process: `python -m evalcore.jobs WORKSPACE SUITE JOB`."""

import os
import sys

from evalcore.core.errors import worded_for_app
from evalcore.jobs.manager import worker_lock
from evalcore.workspace.store.locks import hold_lock
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.workspace import Workspace


def main(folder: str, suite: str, key: int) -> None:
    store = open_store(Workspace(folder), suite)
    with hold_lock(store.workspace, worker_lock(key)), worded_for_app():
        from evalcore.jobs.worker import run_to_end  # Slow to import, so the lock is taken first.

        run_to_end(store, key)
    os._exit(0)  # A target that is stuck in a thread pool would hold the process for ever.


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
