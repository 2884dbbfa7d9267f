import shutil
import zipfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import text

from evalcore.core.errors import InputError
from evalcore.workspace.review.queue import approve_many
from evalcore.workspace.store import database, workspace
from evalcore.workspace.store.tables import Base
from evalcore.workspace.store.workspace import SCHEMA, Workspace
from tests.support.conversations import RETURN, import_chats
from tests.support.postgresql import PASSWORD
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import evalcore, ok

NEXT_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{schema}"

def upgrade():
    op.add_column("cases", sa.Column("added", sa.Text))
    {ending}
"""


def folder_bytes(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def next_release(monkeypatch, tmp_path):
    """Add a migration, as a later release would."""

    def release(ending="pass"):
        scripts = shutil.copytree(database.MIGRATIONS, tmp_path / "migrations")
        (scripts / "versions" / "9000.py").write_text(
            NEXT_MIGRATION.format(schema=SCHEMA, ending=ending)
        )
        monkeypatch.setattr(database, "MIGRATIONS", scripts)
        monkeypatch.setattr(workspace, "SCHEMA", "9000")

    return release


def test_the_migrations_build_the_tables_that_the_code_declares(either_database, request):
    server = either_database == "postgresql" and request.getfixturevalue("postgresql_server")
    with closing(
        database.Database(server.new_database(migrated=False) if server else Path("db"))
    ) as empty:
        empty.upgrade("head")
        with empty.reader.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    assert ScriptDirectory(str(database.MIGRATIONS)).get_current_head() == SCHEMA


def test_a_workspace_from_a_newer_release_is_refused_untouched(either_database, suite):
    with suite.writing() as session:
        session.execute(text("UPDATE alembic_version SET version_num = '9000'"))
    suite.workspace.close()
    before = folder_bytes(suite.folder)
    done = evalcore("status")
    assert (done.code, "newer evalcore" in done.err, PASSWORD in done.err) == (2, True, False)
    assert before.items() <= folder_bytes(suite.folder).items()
    assert suite.workspace.database.schema() == "9000"


@pytest.mark.model
def test_a_migration_makes_a_backup_first_which_a_later_release_restores(
    either_database, suite, next_release, monkeypatch
):
    add_cases(suite, in_dev("Where is my parcel?"))
    next_release()
    assert ok("status")["dev"] == 1
    (backup,) = (suite.folder / "backups").iterdir()
    monkeypatch.delenv("EVALCORE_DATABASE_URL", raising=False)
    ok("workspace", "restore", backup, "--workspace", "restored")
    assert ok("cases", "list", "--workspace", "restored")[0]["id"] == "c1"


def test_a_migration_recomputes_a_logs_words_and_the_log_is_still_known(
    either_database, suite, next_release
):
    import_chats(lamp=RETURN)
    with suite.writing() as session:
        session.execute(text("UPDATE logs SET words = 'Thanks for your help. Bye!'"))
    next_release()
    assert import_chats(lamp=RETURN)["already_present"] == 1
    with suite.reading() as session:
        assert session.scalar(text("SELECT words FROM logs")) == (
            "Where is the lamp of order 7, for Quaxworth? It is broken. Please send it back. "
            "Can you send me a voucher instead?"
        )


def test_a_migration_that_fails_changes_nothing(either_database, suite, next_release):
    next_release(ending="raise ValueError")
    with pytest.raises(ValueError, match=r"^$"):
        Workspace()
    with suite.reading() as session:
        assert "added" not in session.execute(text("SELECT * FROM cases")).keys()  # noqa: SIM118
    assert suite.workspace.database.schema() == SCHEMA


def test_a_backup_restores_into_either_database_but_only_an_empty_one(
    either_database, request, monkeypatch
):
    ok(
        "logs",
        "import",
        written(
            "logs.json",
            [
                {
                    "id": 9007199254740993,
                    "input": "a \0 b",
                    "user_id": "u",
                    "time": "2026-01-31T14:00+02:00",
                }
            ],
        ),
    )
    ok("workspace", "backup", "saved.zip")
    logs = ok("logs", "list")
    assert (logs[0]["id"], logs[0]["input"], logs[0]["timestamp"]) == (
        "9007199254740993",
        "a \ufffd b",
        "2026-01-31T12:00:00Z",
    )
    assert "already holds work" in evalcore("workspace", "restore", "saved.zip").err
    other = (
        ""
        if either_database == "postgresql"
        else request.getfixturevalue("postgresql_server").new_database()
    )
    monkeypatch.setenv("EVALCORE_DATABASE_URL", other)
    monkeypatch.setenv("EVALCORE_WORKSPACE", "restored")
    ok("workspace", "restore", "saved.zip")
    assert ok("logs", "list") == logs
    assert ok("logs", "import", "logs.json")["already_present"] == 1
    assert ok("logs", "erase", "--user", "u")["logs"] == 1


def test_a_workspace_moved_to_postgresql_exports_the_same_bytes(
    demo, postgresql_server, monkeypatch
):
    ok("export", "before")
    listed = [ok(*command) for command in (("logs", "list"), ("cases", "list"), ("runs", "list"))]
    monkeypatch.setenv("EVALCORE_DATABASE_URL", postgresql_server.new_database(migrated=False))
    moved = evalcore("workspace", "move")
    assert (moved.code, PASSWORD in moved.out) == (0, False)
    (demo.folder / "evalcore.sqlite").unlink()
    ok("export", "after")
    assert folder_bytes("before") == folder_bytes("after")
    assert listed == [
        ok(*command) for command in (("logs", "list"), ("cases", "list"), ("runs", "list"))
    ]
    assert ok("cases", "propose", "--size", 3)["proposed"] == 3


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("mysql://a/b", "should read postgresql://"),
        ("nonsense", "should read"),
        (f"postgresql://u:{PASSWORD}@127.0.0.1:9/x", "can't be used"),
    ],
)
def test_a_bad_address_gets_a_clear_error_without_its_password(monkeypatch, url, cause):
    monkeypatch.setenv("EVALCORE_DATABASE_URL", url)
    done = evalcore("status")
    assert (done.code, cause in done.err, PASSWORD in done.err) == (2, True, False)


def test_a_file_that_is_no_backup_is_refused():
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("x", "y")
    assert "not a whole backup" in evalcore("workspace", "restore", "other.zip").err


@pytest.mark.model
def test_a_viewers_suite_can_write_nothing(suite):
    add_cases(suite, in_dev("Where is my parcel?"), approve=False)
    with pytest.raises(InputError, match="viewer"):
        approve_many(replace(suite, read_only=True), None, "viewer")
    assert ok("status")["pending"] == 1
