import os
import signal
import subprocess
import threading
import time
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from functools import partial
from inspect import signature
from pathlib import Path
from types import SimpleNamespace
from typing import get_type_hints

import pytest
from pydantic import TypeAdapter

from evalcore.core.cases import Case
from evalcore.core.errors import InputError
from evalcore.jobs import manager
from evalcore.jobs.kinds import KINDS
from evalcore.workspace.runs.api import RunRequest
from evalcore.workspace.runs.history import load_run
from evalcore.workspace.store.locks import hold_lock
from evalcore.workspace.store.tables import ImportRow, JobRow
from evalcore.workspace.store.workspace import Workspace
from evalcore.workspace.topics.embeddings import TopicOptions
from tests.support.jobs import as_reviewer, importing, launch, perform
from tests.support.shell import ok

BOT = """
import os, pathlib, time

def answer(message):
    with open("asked", "a") as asked:
        asked.write(message + " ")
    if message == "c" and not pathlib.Path("go-on").exists():
        pathlib.Path("pid.part").write_text(str(os.getpid()))
        os.rename("pid.part", "pid")
        time.sleep(600)
    return message
"""


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def ended(suite):
    return until(
        lambda: next((job for job in manager.open_jobs(suite) if job.status != "running"), None)
    )


@pytest.fixture
def stuck_run(suite):
    """A run whose third case hangs. Returns the job's key and its process id."""
    Path("bot.py").write_text(BOT)
    Path("evalcore.toml").write_text(
        '[targets.bot]\nuse = "python:bot.py:answer"\n[run]\nconcurrency = 1'
    )
    cases = [Case(id=name, input=name, expected_output=name) for name in "abc"]
    key = launch(suite, partial(as_reviewer(suite).runs.start, cases, RunRequest(target="bot")))
    until(Path("pid").exists)
    return key, int(Path("pid").read_text())


def test_a_job_that_crashes_is_interrupted_and_resumes_where_it_was(
    either_database, suite, stuck_run
):
    key, process = stuck_run
    until(lambda: manager.open_jobs(suite)[0].fraction > 0.5)
    os.kill(process, signal.SIGKILL)
    assert ended(suite).status == "interrupted"
    Path("go-on").touch()
    manager.resume_job(suite, key)
    assert load_run(suite, ended(suite).outcome.number).passed == 3
    assert Path("asked").read_text().split() == ["a", "b", "c", "c"]


def test_cancelling_ends_the_process(suite, stuck_run):
    key, _ = stuck_run
    manager.end_job(suite, key, "cancelled")
    with hold_lock(suite.workspace, manager.worker_lock(key), timeout=60):
        assert ended(suite).status == "cancelled"


@pytest.fixture
def watcher(either_database, suite, monkeypatch):
    """The suite as another server sees it, which on PostgreSQL has a folder of its own."""
    monkeypatch.setattr(manager, "HEARTBEAT_TIMEOUT", timedelta(seconds=-1))
    folder = suite.folder if either_database == "sqlite" else "another-machine"
    with closing(Workspace(folder)) as workspace:
        yield replace(suite, workspace=workspace)


def statuses(suite):
    return [job.status for job in manager.open_jobs(suite)]


def test_a_job_that_died_with_its_server_is_interrupted(watcher, suite):
    with suite.writing() as session:
        session.add(
            JobRow(suite_key=suite.key, kind="run", title="A run", by="r", status="running")
        )
    with hold_lock(suite.workspace, manager.worker_lock(1)):
        assert statuses(watcher) == ["running"]
    until(lambda: statuses(watcher) == ["interrupted"])


def test_a_job_that_is_slow_to_start_is_running(watcher, suite, monkeypatch):
    exits = threading.Semaphore(0)
    process = SimpleNamespace(wait=lambda: exits.acquire() and 0)
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: process)
    key = launch(suite, partial(as_reviewer(suite).privacy.scan))
    assert statuses(watcher) == ["running"]
    with pytest.raises(InputError, match="can't be resumed"):
        manager.resume_job(watcher, key)
    exits.release()
    until(lambda: statuses(watcher) == ["interrupted"])

    manager.resume_job(suite, key)
    assert statuses(watcher) == ["running"]
    manager.end_job(suite, key, "cancelled")
    monkeypatch.setattr(manager, "STOPPING_SECONDS", 0.01)
    with pytest.raises(InputError, match="has not exited yet"):
        manager.resume_job(watcher, key)
    exits.release()


@pytest.mark.model
def test_a_job_that_another_starts_is_never_shown_as_interrupted(suite, monkeypatch):
    monkeypatch.setattr(manager, "HEARTBEAT_TIMEOUT", timedelta(seconds=-1))
    seen = set()
    launch(suite, importing(suite, b"input\nHello there\n"), ["first cases"])

    def is_under_way():
        jobs = manager.open_jobs(suite)
        seen.update(job.status for job in jobs)
        return jobs[1:] and (jobs[1].step != "Starting" or jobs[1].status != "running")

    until(is_under_way)
    manager.end_job(suite, 2, "cancelled")
    assert seen == {"running", "done"}


@pytest.mark.parametrize(
    ("content", "status"), [(b"input\nHello there\n", "done"), (b"\xff\xfe\x00", "failed")]
)
def test_an_upload_waits_outside_the_workspace_and_is_deleted_when_its_import_ends(
    suite, content, status
):
    call = importing(suite, content, name="../logs.csv")
    folder = call.keywords["uploads"]
    assert suite.folder not in folder.parents
    launch(suite, call)
    job = ended(suite)
    assert (job.status, folder.exists(), str(folder) in job.outcome.message) == (
        status,
        False,
        False,
    )
    assert len(ok("logs", "list")) == (status == "done")


def test_what_a_killed_import_left_is_deleted_when_its_process_exits(suite, monkeypatch):
    def unfinished():
        with suite.reading() as session:
            return session.get(ImportRow, 1)

    with suite.writing() as session:
        session.add(ImportRow(suite_key=suite.key, file="logs.csv", by="r", finished=False))
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: SimpleNamespace(wait=lambda: -9))
    launch(suite, importing(suite))
    until(lambda: unfinished() is None)


def run_of(target, judge=None):
    return lambda api: partial(api.runs.start, [], RunRequest(target=target, judge=judge))


@pytest.mark.parametrize(
    "call",
    [
        *map(run_of, ("python:string:capwords", "http://127.0.0.1:9", "recorded:x.csv", "local:x")),
        run_of("anthropic:any", judge="local:./folder"),
        lambda api: partial(api.holdout.check, "python:string:capwords"),
        lambda api: partial(api.cases.draft_checks, [], "local:./folder"),
        lambda api: partial(api.audits.test_judge, "local:./folder"),
        lambda api: partial(api.topics.build, TopicOptions("../folder")),
    ],
)
def test_a_browser_can_name_no_code_address_or_path(suite, call):
    with pytest.raises(InputError, match=r"Choose from the list|hub"):
        perform(suite, call(as_reviewer(suite)))


@pytest.mark.parametrize("kind", KINDS)
def test_the_arguments_of_every_kind_of_job_can_be_read_back(kind):
    operation = KINDS[kind].operation
    types = {name: hint for name, hint in get_type_hints(operation).items() if name != "return"}
    assert list(types) == list(signature(operation).parameters)[1:]
    assert all(TypeAdapter(hint).core_schema for hint in types.values())


def test_any_operation_can_be_a_job(suite):
    api = as_reviewer(suite)
    perform(suite, partial(api.criteria.save, "Polite", must_not_contain=["idiot"]), by="Ada")
    assert [(each.name, each.approved_by) for each in api.criteria.list()] == [("Polite", "Ada")]


def import_job(suite, content, by="r"):
    launch(suite, importing(suite, content), by=by)
    return ended(suite)


def test_a_job_that_fails_names_the_apps_control(suite):
    job = import_job(suite, "input\nUn café\n".encode("cp1252"))
    assert "choose its own under Encoding" in job.outcome.message
