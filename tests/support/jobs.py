"""Jobs that are started as a page starts them, and performed in the test's own process."""

import io
from functools import partial
from unittest.mock import patch

from evalcore import open_suite
from evalcore.core.progress import silent
from evalcore.jobs import manager, worker
from evalcore.workspace.logs.api import Upload, stage_uploads


def as_reviewer(store, name="r"):
    """The API of the suite that a store holds."""
    return open_suite(store.workspace, store.name, name)


def launch(store, call, follow_ups=(), by="r"):
    """Start a job in a subprocess, and return its key."""
    return manager.Jobs.of(as_reviewer(store, by)).start(call, follow_ups)


def queue(store, call, by="r"):
    """Store a job without starting its process, and return its key."""
    with patch.object(manager, "_launch", lambda *_: None):
        return launch(store, call, by=by)


def perform(store, call, progress=silent, by="r"):
    """Run a job to its end in this process, and return its report."""
    key = queue(store, call, by)
    outcome = worker.perform(store, key, progress)
    manager.end_job(store, key, "done", outcome)
    return outcome


def importing(store, *contents, name="logs.csv", mapping=None):
    """The call that imports uploaded files."""
    files = [Upload(name=name, mapping=mapping)] * len(contents)
    folder = stage_uploads(list(map(io.BytesIO, contents)), files)
    return partial(as_reviewer(store).logs.import_uploads, uploads=folder, files=files)
