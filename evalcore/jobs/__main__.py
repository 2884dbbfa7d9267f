"""A job's own process: `python -m evalcore.jobs WORKSPACE SUITE JOB`."""

import logging
import os
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress

from evalcore.core.errors import EvalcoreError, disk_error, worded_for_app
from evalcore.core.settings import load_settings
from evalcore.jobs.manager import dismiss_job, end_job, start_job, wait_until_started, worker_lock
from evalcore.jobs.spec import JobResult
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.store.locks import holding
from evalcore.workspace.store.suites import SuiteStore, open_store
from evalcore.workspace.store.tables import JobRow, now
from evalcore.workspace.store.workspace import Workspace

HEARTBEAT_SECONDS = 0.5


class _Warnings(logging.Handler):
    """Passes on the library's warnings, such as that a provider asks to wait."""

    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(record.getMessage())


def work(suite: SuiteStore, key: int) -> None:
    from evalcore.jobs.kinds import JOB_KINDS

    latest, has_ended = ("Starting", 0, 1), threading.Event()

    def beat() -> None:
        while not has_ended.is_set():
            with suppress(EvalcoreError), suite.writing() as session:  # The database may return.
                job = session.get_one(JobRow, key)
                if job.status != "running" and not has_ended.is_set():
                    os._exit(0)  # Whatever the work is waiting for, what it finished is saved.
                job.heartbeat, (job.step, job.done, job.total) = now(), latest
            time.sleep(HEARTBEAT_SECONDS)

    def report(step: str, done: int, total: int) -> None:
        nonlocal latest
        latest = f"{step}: {done:,} of {total:,}" if total > 3 else step, done, total

    def warn(message: str) -> None:
        nonlocal latest
        latest = message.removesuffix("."), *latest[1:]

    logging.getLogger("evalcore").addHandler(_Warnings(warn))
    with suite.reading() as session:
        job = session.get_one(JobRow, key)
    if job.status != "running":
        return
    threading.Thread(target=beat, daemon=True).start()
    try:
        spec = JOB_KINDS[job.kind].model_validate(job.spec | {"job": key})
        outcome = spec.run(suite, load_settings(workspace=suite.folder), report)
    except EvalcoreError as error:
        message = _without_folder(str(error), job.spec.get("uploads"))
        end_job(suite, key, "failed", JobResult(message=message))
    except OSError as error:
        end_job(suite, key, "failed", JobResult(message=str(disk_error(error))))
    except Exception:
        traceback.print_exc()
        message = "evalcore itself failed. The server's log has the details."
        end_job(suite, key, "failed", JobResult(message=message))
    else:
        follow_ups = [] if outcome.made_nothing else spec.follow_ups
        started = [start_job(suite, follow_up) for follow_up in follow_ups]
        has_ended.set()
        if spec.is_routine:
            dismiss_job(suite, key)
        else:
            end_job(suite, key, "done", outcome)
        for follow_up_key in started:
            wait_until_started(suite, follow_up_key)


def _without_folder(message: str, uploads: str | None) -> str:
    """Remove the upload folder from an error, and redact the rest.

    People know an upload by its name, not by where it waits. Its faults may quote it.
    """
    if uploads is None:
        return message
    return str(Redactor()(re.sub(re.escape(uploads) + r"[/\\]\d+[/\\]", "", message)))


if __name__ == "__main__":
    folder, name, number = sys.argv[1:]
    own = open_store(Workspace(folder), name)
    with holding(own.workspace, worker_lock(int(number))), worded_for_app():
        work(own, int(number))
    os._exit(0)  # A target that is stuck in a thread pool would hold the process for ever.
