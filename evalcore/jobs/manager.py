"""Starting jobs, watching them and cancelling them. A job outlives the page that started it."""

import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from functools import partial
from inspect import signature
from typing import Any, Self

from pydantic_core import to_jsonable_python
from sqlalchemy import select
from sqlalchemy.orm import defer

from evalcore.core.access import require_role
from evalcore.core.errors import EvalcoreError, InputError
from evalcore.workspace.activity import last_change
from evalcore.workspace.logs.importer import discard_unfinished, import_lock
from evalcore.workspace.operations import Operations, delegate, operation
from evalcore.workspace.store.locks import hold_lock, is_held
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import JobRow, now
from evalcore.workspace.suite import Suite

HEARTBEAT_TIMEOUT = timedelta(seconds=15)
"""How long a heartbeat proves that a job is alive, since a PostgreSQL restart drops its lock."""
STOPPING_SECONDS = 30
"""How long Resume waits for the job's earlier process to exit."""
NOT_RESUMABLE = "This job can't be resumed. Start it again."
FOLLOW_UPS = "follow_ups"
"""The key in a job's stored arguments that lists further kinds of job to start after it."""
LOG_IMPORT_KINDS = ("import", "pull", "refresh")


@dataclass(frozen=True)
class JobResult:
    """What a job reports when it ends."""

    message: str
    warnings: list[str] = field(default_factory=list)
    number: int | None = None
    """The number of the run that the job stored, if any."""
    made_nothing: bool = False
    """Whether the job finished but none of its input was usable."""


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
    """When the job was last active, or when it ended."""

    @property
    def is_running(self) -> bool:
        return self.status == "running"

    @property
    def can_resume(self) -> bool:
        """Whether the job can resume. A failed or cancelled import's upload is deleted."""
        return self.status == "interrupted" or (self.status != "done" and self.kind != "import")


def start_job(suite: SuiteStore, kind: str, arguments: Mapping[str, Any], by: str) -> int:
    """Store a job of this kind, launch its process, and return its key."""
    from evalcore.jobs.kinds import resolve_kind  # Slow to import, and not needed to watch jobs.

    title = resolve_kind(kind)[0].title_for(arguments)
    with ExitStack() as lock:
        with suite.writing() as session:
            job = JobRow(suite_key=suite.key, kind=kind, title=title, by=by)
            job.spec, job.status = to_jsonable_python(arguments), "running"
            session.add(job)
            session.flush()
            lock.enter_context(hold_lock(suite.workspace, _launcher_lock(job.key)))
        _launch(suite, job.key, job.kind, lock)
    return job.key


def resume_job(suite: SuiteStore, key: int) -> None:
    """Restart a stopped job, which continues from its cache or journal."""
    with suite.reading() as session:
        status = _status(suite, session.get_one(JobRow, key))
    if status not in ("interrupted", "cancelled", "failed"):
        raise InputError(NOT_RESUMABLE)
    with ExitStack() as lock:
        try:
            lock.enter_context(hold_lock(suite.workspace, _launcher_lock(key), STOPPING_SECONDS))
        except TimeoutError:
            raise InputError("The job's process has not exited yet. Try again shortly.") from None
        with suite.writing() as session:
            job = session.get_one(JobRow, key)
            if not job.spec:
                raise InputError(NOT_RESUMABLE)
            job.status, job.outcome, job.heartbeat = "running", None, now()
            job.spec = job.spec | {"resume": True}
        _launch(suite, key, job.kind, lock)


def end_job(suite: SuiteStore, key: int, status: str, outcome: JobResult | None = None) -> None:
    """End a running job. The job's process notices at its next heartbeat, and exits."""
    with suite.writing() as session:
        job = session.get_one(JobRow, key)
        if job.status == "running":
            job.status, job.outcome = status, _final_outcome(job, status, outcome)
            job.heartbeat = now()
            if status == "done" or (status != "interrupted" and job.spec.get("uploads")):
                _delete_inputs(job)


def dismiss_job(suite: SuiteStore, key: int) -> None:
    with suite.writing() as session:
        job = session.get_one(JobRow, key)
        job.status, job.outcome = "dismissed", None
        _delete_inputs(job)


def open_jobs(suite: SuiteStore, kinds: Collection[str] | None = None) -> list[Job]:
    """Return the jobs that are running, or have ended and are not dismissed."""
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


def jobs_to_show(suite: SuiteStore, person: str, kinds: Collection[str] | None = None) -> list[Job]:
    """Return the open jobs, without the finished ones whose message may be out of date.

    A finished job is shown to the person who started it, until that person's next change.
    """
    jobs = [job for job in open_jobs(suite, kinds) if job.status != "done" or job.by == person]
    changed = last_change(suite, person) if any(job.status == "done" for job in jobs) else None
    return [job for job in jobs if job.status != "done" or not changed or changed <= job.heartbeat]


def worker_lock(key: int) -> str:
    """Name the lock that a job's own process holds."""
    return f"jobs/{key}"


def wait_until_started(suite: SuiteStore, key: int) -> None:
    """Wait until a job that this process launched holds its own lock, or has exited."""
    workspace = suite.workspace
    while is_held(workspace, _launcher_lock(key)) and not is_held(workspace, worker_lock(key)):
        time.sleep(0.1)


def _launcher_lock(key: int) -> str:
    """Name the lock that the launching process holds until the job's process exits.

    The lock shows that the job is alive during start-up, however long that takes.
    """
    return f"jobs/{key}-launcher"


def _launch(suite: SuiteStore, key: int, kind: str, lock: ExitStack) -> None:
    """Start a job's process, and take over the launcher's `lock`."""
    command = [sys.executable, "-P", "-m", "evalcore.jobs", str(suite.folder), suite.name, str(key)]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
    held = lock.pop_all()
    unrestricted = SuiteStore(suite.workspace, suite.key, suite.name)  # The user may log out.

    def wait_for_exit() -> None:
        with held:
            if process.wait():
                end_job(unrestricted, key, "interrupted")
        if kind in LOG_IMPORT_KINDS:  # A cancelled or killed import may have left hidden logs.
            with suppress(EvalcoreError), import_lock(unrestricted):
                discard_unfinished(unrestricted)

    threading.Thread(target=wait_for_exit, daemon=True).start()


def _final_outcome(job: JobRow, status: str, outcome: JobResult | None) -> dict[str, Any] | None:
    """Return the outcome to store, prefixed with the report of any work already committed."""
    if status == "done" or job.outcome is None:
        return asdict(outcome) if outcome else None
    then = outcome.message if outcome else f"That is kept, and the steps after it were {status}."
    return {**job.outcome, "message": f"{job.outcome['message']} {then}"}


def _delete_inputs(job: JobRow) -> None:
    if uploads := job.spec.get("uploads"):
        shutil.rmtree(uploads, ignore_errors=True)
    job.spec = {}


def _status(suite: SuiteStore, row: JobRow) -> str:
    """Return a job's status. A job stored as running that has no process was interrupted."""
    if row.status != "running" or now() - row.heartbeat <= HEARTBEAT_TIMEOUT:
        return row.status
    if any(is_held(suite.workspace, lock(row.key)) for lock in (_launcher_lock, worker_lock)):
        return "running"
    with suite.reading() as session:  # It may have ended since its row was read.
        return "interrupted" if session.get_one(JobRow, row.key).status == "running" else "running"


class Jobs(Operations):
    """Start, watch and stop the jobs of a suite, as its reviewer."""

    @classmethod
    def of(cls, suite: Suite) -> Self:
        return cls(suite._context)

    @operation("reviewer")
    def start(self, call: "partial[Any]", follow_ups: Sequence[str] = ()) -> int:
        """Run a call of a suite's operation in a subprocess, and return the job's key.

        `call` is a partial of the operation, as in `partial(suite.cases.propose, size=50)`. The
        reviewer's ended jobs of the same kind are dismissed.
        """
        from evalcore.jobs.kinds import kind_name

        require_role(self._context.role, vars(call.func)["role"])
        kind = kind_name(call.func)
        arguments = signature(call.func).bind(*call.args, **call.keywords)
        arguments.apply_defaults()
        for job in self.list([kind]):
            if not job.is_running and job.by == self._reviewer:
                self.dismiss(job.key)
        stored = arguments.arguments | {FOLLOW_UPS: follow_ups}
        return start_job(self._store, kind, stored, self._reviewer)

    @operation("reviewer")
    def cancel(self, key: int) -> None:
        end_job(self._store, key, "cancelled")

    @operation("viewer")
    def to_show(self, kinds: Collection[str] | None = None) -> Sequence[Job]:
        """Return the open jobs whose messages are still true for the suite's reviewer."""
        return jobs_to_show(self._store, self._reviewer, kinds)

    dismiss = delegate(dismiss_job, "reviewer")
    resume = delegate(resume_job, "reviewer")
    list = delegate(open_jobs, "viewer")
