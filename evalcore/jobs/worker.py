"""Performing a job: calling its operation, and recording its progress and its end."""

import logging
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from inspect import signature
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError
from sqlalchemy.orm import Session

from evalcore.core.errors import EvalcoreError, InputError, disk_error
from evalcore.core.progress import Progress, silent
from evalcore.core.settings import load_settings
from evalcore.formats.tables.rows import ImportReport
from evalcore.jobs import manager
from evalcore.jobs.kinds import KINDS, import_result, resolve_kind
from evalcore.jobs.manager import FOLLOW_UPS, JobResult
from evalcore.workspace.operations import Context
from evalcore.workspace.privacy.redaction import Redactor
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import JobRow, now
from evalcore.workspace.suite import Suite

HEARTBEAT_SECONDS = 0.5


def perform(store: SuiteStore, key: int, progress: Progress = silent) -> JobResult | None:
    """Call a job's operation in this process, and return its report. A routine job has none."""
    with store.reading() as session:
        job = session.get_one(JobRow, key)

    def record_import(session: Session, report: ImportReport) -> None:
        """Store the report with the logs, so that a later cancel can say they were stored."""
        row = session.get_one(JobRow, key)
        if row.status != "running":
            raise InputError("It was cancelled.")
        row.outcome = asdict(import_result(report))

    settings = load_settings(workspace=store.folder)
    context = Context(
        store, settings, job.by, progress=progress, from_browser=True, on_import=record_import
    )
    kind, group = resolve_kind(job.kind)
    result = kind.operation(group(context), **_parse_arguments(kind.operation, job.spec))
    report = kind.report(Suite(context), result) if kind.report else None
    return JobResult(report) if isinstance(report, str) else report


def run_to_end(store: SuiteStore, key: int) -> None:
    """Perform a job with a heartbeat, record how it ended, and start its follow-up jobs."""
    with store.reading() as session:
        job = session.get_one(JobRow, key)
    if job.status != "running":
        return
    heartbeat = _Heartbeat(store, key)
    logging.getLogger("evalcore").addHandler(heartbeat)
    threading.Thread(target=heartbeat.keep_beating, daemon=True).start()
    try:
        outcome = perform(store, key, heartbeat.report)
    except Exception as error:
        manager.end_job(
            store, key, "failed", JobResult(_error_message(error, job.spec.get("uploads")))
        )
        return
    follow_ups = [*resolve_kind(job.kind)[0].follow_ups, *job.spec.get(FOLLOW_UPS, ())]
    started = [
        manager.start_job(store, name, _default_arguments(name), job.by)
        for name in ([] if outcome and outcome.made_nothing else follow_ups)
    ]
    heartbeat.has_ended.set()
    if outcome:
        manager.end_job(store, key, "done", outcome)
    else:
        manager.dismiss_job(store, key)
    for follow_up in started:
        manager.wait_until_started(store, follow_up)


class _Heartbeat(logging.Handler):
    """Writes a job's progress and latest warning to its row, and exits once it is cancelled."""

    def __init__(self, store: SuiteStore, key: int) -> None:
        super().__init__()
        self._store, self._key = store, key
        self._latest = "Starting", 0, 1
        self.has_ended = threading.Event()

    def report(self, step: str, done: int, total: int) -> None:
        self._latest = f"{step}: {done:,} of {total:,}" if total > 3 else step, done, total

    def emit(self, record: logging.LogRecord) -> None:
        self._latest = record.getMessage().removesuffix("."), *self._latest[1:]

    def keep_beating(self) -> None:
        while not self.has_ended.is_set():
            with suppress(EvalcoreError), self._store.writing() as session:  # Retry after outages.
                job = session.get_one(JobRow, self._key)
                if job.status != "running" and not self.has_ended.is_set():
                    os._exit(0)  # The operation may be blocked, and finished work is saved.
                job.heartbeat, (job.step, job.done, job.total) = now(), self._latest
            time.sleep(HEARTBEAT_SECONDS)


def _parse_arguments(operation: Callable[..., Any], stored: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a job's stored JSON to the types of its operation's parameters."""
    types = get_type_hints(operation)
    try:
        given = {
            name: TypeAdapter(types[name]).validate_python(value)
            for name, value in stored.items()
            if name in types
        }
        signature(operation).bind(None, **given)
    except (ValidationError, TypeError):
        raise InputError(manager.NOT_RESUMABLE) from None
    return given


def _default_arguments(kind: str) -> dict[str, Any]:
    _, *parameters = signature(KINDS[kind].operation).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters}


def _error_message(error: Exception, uploads: str | None) -> str:
    """Format a job's error. An upload's error may quote the file, so it is redacted."""
    if isinstance(error, OSError):
        return str(disk_error(error))
    if not isinstance(error, EvalcoreError):
        traceback.print_exc()
        return "evalcore itself failed. The server's log has the details."
    if uploads is None:
        return str(error)
    return str(Redactor()(re.sub(re.escape(uploads) + r"[/\\]\d+[/\\]", "", str(error))))
