"""A workspace of release 0.1.0 migrates in the middle of its work, on either database.

`0.1.0.unfinished.zip` is a backup that the release made of model-written data, with a draft in
each queue, assigned labels, a waiting change, an agent's log and an erased case. The JSON file
beside it has what the release's commands said of it.
"""

import json
import zipfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from evalcore.core.messages import Message, Passage, write_messages
from evalcore.workspace.audits import disagreements, labels, quarterly
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.logs.search import log_by_id
from evalcore.workspace.review import queue
from evalcore.workspace.store.database import Database
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.tables import State
from evalcore.workspace.store.workspace import DATABASE, Workspace, copy_rows, unpack_backup
from tests.support.sets import RELEASED, everything_stored, holds, written
from tests.support.shell import ok


def install(backup, database, request):
    """Put a backup's rows where the release would have left them, in the tables of schema 0001."""
    with zipfile.ZipFile(backup) as archive:
        archive.extractall(".evalcore")
    if database == "postgresql":
        url = request.getfixturevalue("postgresql_server").new_database(migrated=False)
        request.getfixturevalue("monkeypatch").setenv("EVALCORE_DATABASE_URL", url)
        file = Path(".evalcore", DATABASE)
        with closing(Database(file)) as source, closing(Database(url)) as target:
            target.upgrade("0001")
            copy_rows(source, target)
        file.unlink()


@pytest.fixture
def migrated(either_database, request):
    install(RELEASED / "0.1.0.unfinished.zip", either_database, request)
    with closing(Workspace()) as workspace:
        yield open_store(workspace)


@pytest.mark.model
def test_the_released_workspace_is_backed_up_and_then_matches_its_export(either_database, request):
    files = RELEASED / "0.1.0"
    install(files / "backup.zip", either_database, request)
    ok("export", files / "evals", "--check")
    results = ok(
        *("run", "--target", f"recorded:{files / 'outputs.json'}", "--threshold", 0.5),
        *("--baseline", files / "baseline.json"),
    )
    assert results["gate"]["changes"]["edited"] == []
    (backup,) = Path(".evalcore/backups").iterdir()
    with unpack_backup(backup, Path()) as folder, closing(Database(folder / DATABASE)) as saved:
        assert saved.schema() == "0001"


def test_commands_answer_as_they_did(migrated):
    for line, answer in json.loads((RELEASED / "0.1.0.unfinished.json").read_bytes()).items():
        assert holds(ok(*line.split()), answer), line


def test_states_are_told_apart(migrated):
    states = [get_case(migrated, name).state for name in ("c1", "c2", "drafted", "erased-2")]
    assert states == [State.CHANGE_PENDING, State.APPROVED, State.PENDING, State.ERASED]


def test_every_queue_keeps_what_was_typed(migrated):
    draft = get_case(migrated, "drafted").draft
    assert (draft.by, draft.note, draft.content["rubric"]) == (
        "a",
        "Half a review",
        "Half a rubric",
    )
    assert labels.take_next(migrated, "1", "b").task.note == "Half a label"
    assert disagreements.take_next(migrated, "1", "a")[0].note == "Half a ruling"
    assert quarterly.next_case(migrated, "a").note == "Half a check"


def test_assigned_labels_stay_with_their_reviewers(migrated):
    assert [labels.take_next(migrated, "1", name).left for name in "abc"] == [3, 3, 0]


def test_a_decision_from_before_can_be_undone(migrated, monkeypatch):
    monkeypatch.setattr(queue, "UNDO_WITHIN", timedelta(days=100_000))
    assert queue.undo(migrated, "b") == "rejected"
    assert get_case(migrated, "rejected").draft.note == "Before the rejection"


def test_earlier_rows_are_erased_with_their_log(migrated):
    for backup in (migrated.folder / "backups").iterdir():
        backup.unlink()
    assert b"quaxworth" in everything_stored(migrated)
    assert len(ok("logs", "erase", "named")["cases"]) == 2
    assert b"quaxworth" not in everything_stored(migrated)


def test_an_agents_log_is_known_again_and_its_steps_are_typed(migrated):
    stored = log_by_id(migrated, "agent").log
    (call,) = stored.response.tool_calls
    assert (call.name, call.arguments, call.result) == ("find_order", {"order": 7}, "In Leeds")
    assert stored.response.passages == [Passage("Orders ship in two days.")]
    asked, told = Message("user", stored.input), Message("assistant", stored.output)
    chat = write_messages([*stored.history, asked, *stored.steps, told])
    again = written("agent.json", [{"id": "agent", "messages": chat, "context": stored.retrieved}])
    assert ok("logs", "import", again)["already_present"] == 1


@pytest.mark.parametrize("option", ["--tool", "--search"])
def test_an_earlier_log_is_found_by_its_tool(migrated, option):
    assert [log["id"] for log in ok("logs", "list", option, "find_order")] == ["agent"]
