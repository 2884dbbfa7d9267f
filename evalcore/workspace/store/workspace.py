"""A workspace: a folder and a database, which is migrated when it is opened."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, bindparam, select, update
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from evalcore.core.errors import InputError
from evalcore.core.messages import read_messages
from evalcore.core.settings import workspace_folder
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.store import backups
from evalcore.workspace.store.database import Database
from evalcore.workspace.store.tables import LogRow, now
from evalcore.workspace.store.tables.logs import HAS_HISTORY

SCHEMA = "0003"
"""The newest migration. With it, a workspace that is up to date never imports Alembic."""
BACKUPS = "backups"


class Workspace:
    """The folder and the database that hold one or more suites."""

    def __init__(
        self, folder: str | Path | None = None, url: str | None = None, *, must_exist: bool = False
    ) -> None:
        """Open a workspace, creating or migrating its database.

        `url` defaults to EVALCORE_DATABASE_URL. An empty one means the folder's SQLite file.
        """
        self.folder = workspace_folder(folder)
        url = os.environ.get("EVALCORE_DATABASE_URL") if url is None else url
        if must_exist and not url and not (self.folder / backups.DATABASE).exists():
            raise InputError(f"{self.folder} has no {backups.DATABASE}. Check --workspace.")
        self.database = Database(url or self.folder / backups.DATABASE)
        try:
            with FileLock(self.folder / "evalcore.lock"), self.database.reachable():
                backups.clear_scratch(self.folder)
                self._migrate()
        except DatabaseError as error:
            raise InputError(f"Can't open {self.database.label}: {error.orig}.") from None

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """Open a session that sees one consistent snapshot."""
        with self.database.reachable(), Session(self.database.reader) as session:
            yield session

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """Open a transaction that holds the write lock. Keep it short, and call no model in it."""
        session = Session(self.database.writer, expire_on_commit=False)
        with self.database.reachable(), session, session.begin():
            yield session

    def back_up(self, path: Path) -> None:
        """Write a backup of the whole workspace to a zip file."""
        backups.write_backup(self.database, self.folder, path)

    def restore(self, path: Path) -> int:
        """Fill this empty workspace from a backup of any release, and return the number of rows."""
        with (
            backups.unpacked(path, self.folder) as folder,
            closing(Workspace(folder, url="")) as saved,
        ):
            return self.fill_from(saved)

    def fill_from(self, source: "Workspace") -> int:
        """Copy everything into this empty workspace, and return the number of rows."""
        with self.database.reachable():
            rows = backups.copy_rows(source.database, self.database)
        backups.copy_key(source.folder, self.folder)
        return rows

    def close(self) -> None:
        self.database.close()

    def _migrate(self) -> None:
        """Create the tables, or back up an older database and upgrade it. Refuse a newer one."""
        found = self.database.schema()
        if found is None:
            self.database.create(SCHEMA)
        elif found > SCHEMA:
            raise InputError(
                f"{self.database.label} was written by a newer evalcore. Upgrade to open it."
            )
        elif found < SCHEMA:
            self.back_up(self.folder / BACKUPS / f"before-{SCHEMA}-{now():%Y%m%d-%H%M%S}.zip")
            self.database.upgrade(SCHEMA, finish=_recompute_words)


def _recompute_words(connection: Connection) -> None:
    """Recompute `LogRow.words` for conversations, since each release has derived it differently.

    This runs after the migrations, which must not import code that will change.
    """
    logs = select(LogRow.key, LogRow.input, LogRow.history).where(HAS_HISTORY)
    logs, last = logs.order_by(LogRow.key).limit(backups.ROWS_AT_ONCE), 0
    while batch := connection.execute(logs.where(LogRow.key > last)).all():
        rows = [{"log": r.key, "words": words_of(r.input, read_messages(r.history))} for r in batch]
        connection.execute(update(LogRow).where(LogRow.key == bindparam("log")), rows)
        last = batch[-1].key
