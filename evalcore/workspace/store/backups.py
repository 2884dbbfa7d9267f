"""Backups. For either database, a backup is a zip of one SQLite file and the hash key."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, MetaData, Table, delete, func, insert, select
from sqlalchemy.exc import OperationalError

from evalcore.core.disk import check_writable
from evalcore.core.errors import InputError
from evalcore.workspace.store.database import Database

DATABASE, HASH_KEY = "evalcore.sqlite", "hash.key"
SCRATCH = "scratch"
ROWS_AT_ONCE = 2000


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
def unpacked(path: Path, folder: Path) -> Iterator[Path]:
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
    return {t.name: t for t in metadata.sorted_tables if t.name != "alembic_version"}
