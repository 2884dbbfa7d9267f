"""Starting jobs, watching them and cancelling them. A job outlives the page that started it."""

import shutil
import subprocess
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import select
from sqlalchemy.orm import defer

from evalcore.activity import last_change
from evalcore.errors import EvalcoreError, InputError
from evalcore.jobs.spec import JobResult, JobSpec
from evalcore.store.suites import Suite
from evalcore.store.tables import JobRow, now

SILENCE = timedelta(seconds=15)
"""A running job that holds no lock, and has had no heartbeat for this long, has died."""


@dataclass(frozen=True)
class Job:
    """A job as a page shows it: running, done, failed, cancelled or interrupted."""

    key: int
    kind: str
    title: str
    by: str
    status: str
    step: str
    fraction: float
    outcome: JobResult | None
    heartbeat: datetime
    """When it last worked or, once it is over, when it ended."""

    @property
    def can_resume(self) -> bool:
        """Whether it can go on. An upload is deleted when its import fails or is cancelled."""
        return self.status == "interrupted" or (self.status != "done" and self.kind != "import")


def start_job(suite: Suite, spec: JobSpec) -> int:
    with suite.writing() as session:
        job = JobRow(suite_key=suite.key, kind=spec.kind, title=spec.title, by=spec.by)
        job.spec, job.status = spec.model_dump(mode="json"), "running"
        session.add(job)
    _launch(suite, job.key, job.kind)
    return job.key


def resume_job(suite: Suite, key: int) -> None:
    """Start a stopped job again.

    Each kind of work keeps what it finished in a cache or a journal, and goes on from there.
    """
    with suite.writing() as session:
        job = session.get_one(JobRow, key)
        if not job.spec or _status(suite, job) not in ("interrupted", "cancelled", "failed"):
            raise InputError("This job can't be resumed. Start it again.")
        job.status, job.outcome, job.heartbeat = "running", None, now()
    _launch(suite, key, job.kind)


def end_job(suite: Suite, key: int, status: str, outcome: JobResult | None = None) -> None:
    """End a job that is running. Its process sees that at its next heartbeat, and exits."""
    with suite.writing() as session:
        job = session.get_one(JobRow, key)
        if job.status == "running":
            job.status, job.outcome = status, _ending(job, status, outcome)
            job.heartbeat = now()
            if status == "done" or (status != "interrupted" and job.spec.get("uploads")):
                _clear(job)


def dismiss_job(suite: Suite, key: int) -> None:
    with suite.writing() as session:
        job = session.get_one(JobRow, key)
        job.status, job.outcome = "dismissed", None
        _clear(job)


def open_jobs(suite: Suite, kinds: Collection[str] | None = None) -> list[Job]:
    """Return the jobs that are running, or whose end nobody has dismissed."""
    jobs = select(JobRow).filter_by(suite_key=suite.key).where(JobRow.status != "dismissed")
    jobs = jobs if kinds is None else jobs.where(JobRow.kind.in_(kinds))
    with suite.reading() as session:
        return [
            Job(
                *(row.key, row.kind, row.title, row.by, _status(suite, row), row.step),
                fraction=min(1.0, row.done / max(1, row.total)),
                outcome=row.outcome and JobResult(**row.outcome),
                heartbeat=row.heartbeat,
            )
            for row in session.scalars(jobs.order_by(JobRow.key).options(defer(JobRow.spec)))
        ]


def jobs_to_show(suite: Suite, person: str, kinds: Collection[str] | None = None) -> list[Job]:
    """Return the open jobs, without the finished ones whose message may no longer be true.

    A job that finished is shown to whoever started it, until they next change something.
    """
    jobs = [job for job in open_jobs(suite, kinds) if job.status != "done" or job.by == person]
    changed = last_change(suite, person) if any(job.status == "done" for job in jobs) else None
    return [job for job in jobs if job.status != "done" or not changed or changed <= job.heartbeat]


def lock_of(suite: Suite, key: int) -> FileLock:
    """Return the lock that a job's process holds. The system frees it however the process ends."""
    return FileLock(suite.folder / "jobs" / f"{key}.lock")


def _launch(suite: Suite, key: int, kind: str) -> None:
    from evalcore.jobs.kinds import JOB_KINDS  # Slow to import, and watching a job needs none.

    command = [sys.executable, "-P", "-m", "evalcore.jobs", str(suite.folder), suite.name, str(key)]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)

    def wait_for_exit() -> None:
        if process.wait():
            end_job(suite, key, "interrupted")
        with suppress(EvalcoreError):
            JOB_KINDS[kind].clean_up(suite)

    threading.Thread(target=wait_for_exit, daemon=True).start()


def _ending(job: JobRow, status: str, outcome: JobResult | None) -> dict[str, Any] | None:
    """Return what a job says as it ends, beginning with what it had committed by then."""
    if status == "done" or job.outcome is None:
        return outcome.model_dump() if outcome else None
    then = outcome.message if outcome else f"That is kept, and the steps after it were {status}."
    return {**job.outcome, "message": f"{job.outcome['message']} {then}"}


def _clear(job: JobRow) -> None:
    if uploads := job.spec.get("uploads"):
        shutil.rmtree(uploads, ignore_errors=True)
    job.spec = {}


def _status(suite: Suite, row: JobRow) -> str:
    if row.status != "running" or now() - row.heartbeat <= SILENCE:
        return row.status
    try:
        with lock_of(suite, row.key).acquire(blocking=False):
            return "interrupted"
    except Timeout:
        return "running"
