"""A backup is a zip of one SQLite file and the key of the user hashes, whatever the database."""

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
    """Write a backup from a snapshot, so that people can go on working meanwhile."""
    check_writable(path)
    if path.is_file() and path.stat().st_size and not _is_backup(path):
        raise InputError(f"{path} exists, and is no backup. Write to another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with _explaining_faults(path), _scratch(folder) as scratch:
        draft = scratch / "backup.zip"
        with closing(Database(scratch / DATABASE)) as copy:
            copy.upgrade(database.schema() or "base")
            copy_rows(database, copy)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(scratch / DATABASE, DATABASE)
            if (folder / HASH_KEY).exists():
                archive.write(folder / HASH_KEY, HASH_KEY)
        draft.chmod(0o600)
        # From another disk this copies, so the backup that it replaces must stay until then.
        partial = path.with_name(f"{path.name}.partial")
        try:
            Path(shutil.move(draft, partial)).replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def _explaining_faults(path: Path) -> Iterator[None]:
    """Name a full disk or the like, whether the database's copy or the zip file met it."""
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
    """Yield a backup as a workspace's folder, inside the given workspace's."""
    with _scratch(folder) as scratch:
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
def _scratch(folder: Path) -> Iterator[Path]:
    """Yield an empty, private folder in a workspace, where `clear_scratch` can find it."""
    scratch = folder / SCRATCH
    with FileLock(folder / f"{SCRATCH}.lock"):
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(0o700)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def copy_key(source: Path, target: Path) -> None:
    if (source / HASH_KEY).exists() and source != target:
        (target / HASH_KEY).touch(0o600)
        shutil.copyfile(source / HASH_KEY, target / HASH_KEY)


def copy_rows(source: Database, target: Database) -> int:
    """Fill an empty database from one with the same schema, in one transaction. Count the rows.

    The tables are read from the databases, so this also works on the schema of an old release.
    """
    copied = 0
    with source.reader.connect() as reader, target.writer.begin() as writer:
        originals, copies = _tables(reader), _tables(writer)
        used = (t for t in copies.values() if writer.execute(select(t).limit(1)).first())
        if {table.name for table in used} - {"suites"}:
            raise InputError(f"{target.label} already holds work. Use a new, empty one.")
        writer.execute(delete(copies["suites"]))
        for name, table in copies.items():
            rows = reader.execute(select(originals[name]).execution_options(yield_per=ROWS_AT_ONCE))
            for some in rows.partitions():
                writer.execute(insert(table), [row._asdict() for row in some])
                copied += len(some)
            if "key" in table.c and not target.is_sqlite:
                sequence = func.pg_get_serial_sequence(name, "key")
                writer.execute(select(func.setval(sequence, func.max(table.c.key))))
    return copied


def _is_backup(path: Path) -> bool:
    """Whether a file is a backup, and not another zip such as a workbook."""
    return zipfile.is_zipfile(path) and zipfile.Path(path, DATABASE).exists()


def _tables(connection: Connection) -> dict[str, Table]:
    """Read a database's tables, each after those that it refers to."""
    metadata = MetaData()
    metadata.reflect(connection)
    return {t.name: t for t in metadata.sorted_tables if t.name != "alembic_version"}
