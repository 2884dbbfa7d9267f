"""A workspace: a folder and a database, which is migrated when it is opened.

For either database, a backup is a zip of one SQLite file and the hash key.
"""

import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, MetaData, Table, bindparam, delete, func, insert, select, update
from sqlalchemy.exc import DatabaseError, OperationalError
from sqlalchemy.orm import Session

from evalcore.core.disk import check_writable
from evalcore.core.errors import InputError
from evalcore.core.messages import read_messages
from evalcore.core.settings import workspace_folder
from evalcore.workspace.logs.log import words_of
from evalcore.workspace.store import read_cache
from evalcore.workspace.store.database import Database
from evalcore.workspace.store.tables import LogRow, now
from evalcore.workspace.store.tables.logs import HAS_HISTORY

SCHEMA = "0003"
"""The newest migration. With it, a workspace that is up to date never imports Alembic."""
BACKUPS = "backups"
DATABASE, HASH_KEY = "evalcore.sqlite", "hash.key"
SCRATCH = "scratch"
ROWS_AT_ONCE = 2000


class Workspace:
    """The folder and the database that hold one or more suites."""

    def __init__(
        self,
        folder: str | Path | None = None,
        url: str | None = None,
        *,
        must_exist: bool = False,
        cache_reads: bool = False,
    ) -> None:
        """Open a workspace, creating or migrating its database.

        `url` defaults to EVALCORE_DATABASE_URL. An empty one means the folder's SQLite file. The
        app sets `cache_reads`, so that its pages share the results of slow reads.
        """
        self.folder = workspace_folder(folder)
        url = os.environ.get("EVALCORE_DATABASE_URL") if url is None else url
        if must_exist and not url and not (self.folder / DATABASE).exists():
            raise InputError(f"{self.folder} has no {DATABASE}. Check --workspace.")
        self.database = Database(url or self.folder / DATABASE)
        try:
            with FileLock(self.folder / "evalcore.lock"), self.database.reachable():
                clear_scratch(self.folder)
                self._migrate()
                read_cache.track_versions(self.database.reader)
        except DatabaseError as error:
            raise InputError(f"Can't open {self.database.label}: {error.orig}.") from None
        self.read_cache = read_cache.ReadCache(self.database.reader) if cache_reads else None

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
        write_backup(self.database, self.folder, path)

    def restore(self, path: Path) -> int:
        """Fill this empty workspace from a backup of any release, and return the number of rows."""
        with (
            unpack_backup(path, self.folder) as folder,
            closing(Workspace(folder, url="")) as saved,
        ):
            return self.fill_from(saved)

    def fill_from(self, source: "Workspace") -> int:
        """Copy everything into this empty workspace, and return the number of rows."""
        with self.database.reachable():
            rows = copy_rows(source.database, self.database)
        copy_key(source.folder, self.folder)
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
    logs, last = logs.order_by(LogRow.key).limit(ROWS_AT_ONCE), 0
    while batch := connection.execute(logs.where(LogRow.key > last)).all():
        rows = [{"log": r.key, "words": words_of(r.input, read_messages(r.history))} for r in batch]
        connection.execute(update(LogRow).where(LogRow.key == bindparam("log")), rows)
        last = batch[-1].key


def write_backup(database: Database, folder: Path, path: Path) -> None:
    """Back up a database, and the hash key in `folder`, to `path`, without blocking writers."""
    check_writable(path)
    has_content = path.is_file() and path.stat().st_size
    if has_content and not (zipfile.is_zipfile(path) and zipfile.Path(path, DATABASE).exists()):
        raise InputError(f"{path} exists, and is no backup. Write to another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _write_errors(path), _scratch_folder(folder) as scratch:
        draft = scratch / "backup.zip"
        with closing(Database(scratch / DATABASE)) as copy:
            copy.upgrade(database.schema() or "base")
            copy_rows(database, copy)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(scratch / DATABASE, DATABASE)
            if (folder / HASH_KEY).exists():
                archive.write(folder / HASH_KEY, HASH_KEY)
        draft.chmod(0o600)
        # A move between disks is a copy, so keep the old backup until the copy is complete.
        partial = path.with_name(f"{path.name}.partial")
        try:
            Path(shutil.move(draft, partial)).replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    """Turn a fault such as a full disk into an `InputError` that says what the backup needs."""
    try:
        yield
    except (OSError, OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.orig
        raise InputError(
            f"Can't write the backup {path}: {cause}. It needs room there, and for a copy of the "
            "database in the workspace's folder."
        ) from None


@contextmanager
def unpack_backup(path: Path, folder: Path) -> Iterator[Path]:
    """Extract a backup into a temporary folder inside `folder`, and yield the new path."""
    with _scratch_folder(folder) as scratch:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(scratch, {DATABASE} | {HASH_KEY} & set(archive.namelist()))
        except OSError as error:
            raise InputError(f"Can't read {path}: {error.strerror}.") from None
        except (KeyError, zipfile.BadZipFile):
            raise InputError(f"{path} is not a whole backup of a workspace.") from None
        yield scratch


def clear_scratch(folder: Path) -> None:
    """Delete the copy of the database that a killed backup or restore left, if there is one."""
    if (folder / SCRATCH).exists():
        with suppress(Timeout), FileLock(folder / f"{SCRATCH}.lock", blocking=False):
            shutil.rmtree(folder / SCRATCH, ignore_errors=True)


@contextmanager
def _scratch_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty, private temporary folder inside a workspace's folder."""
    scratch = folder / SCRATCH
    with FileLock(folder / f"{SCRATCH}.lock"):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(0o700)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def copy_key(source: Path, target: Path) -> None:
    """Copy the secret hash key from one workspace's folder to another's."""
    if (source / HASH_KEY).exists() and source != target:
        (target / HASH_KEY).touch(0o600)
        shutil.copyfile(source / HASH_KEY, target / HASH_KEY)


def copy_rows(source: Database, target: Database) -> int:
    """Copy all rows into an empty database with the same schema, and return how many.

    The tables are reflected from the databases, so this also works on an old release's schema.
    """
    copied = 0
    with source.reader.connect() as reader, target.writer.begin() as writer:
        originals, copies = _reflect_tables(reader), _reflect_tables(writer)
        used = (t for t in copies.values() if writer.execute(select(t).limit(1)).first())
        if {table.name for table in used} - {"suites"}:
            raise InputError(f"{target.label} already holds work. Use a new, empty one.")
        writer.execute(delete(copies["suites"]))
        for name, table in copies.items():
            rows = reader.execute(select(originals[name]).execution_options(yield_per=ROWS_AT_ONCE))
            for batch in rows.partitions():
                writer.execute(insert(table), [row._asdict() for row in batch])
                copied += len(batch)
            if "key" in table.c and not target.is_sqlite:
                sequence = func.pg_get_serial_sequence(name, "key")
                writer.execute(select(func.setval(sequence, func.max(table.c.key))))
    return copied


def _reflect_tables(connection: Connection) -> dict[str, Table]:
    """Reflect a database's tables by name, in an order that satisfies their foreign keys."""
    metadata = MetaData()
    metadata.reflect(connection)
    bookkeeping = "alembic_version", read_cache.TABLE
    return {t.name: t for t in metadata.sorted_tables if t.name not in bookkeeping}
