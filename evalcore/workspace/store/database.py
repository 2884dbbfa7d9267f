"""SQLite and PostgreSQL behind one interface: readers see a snapshot, and writers take turns."""

import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url, text
from sqlalchemy.exc import ArgumentError, DatabaseError, DataError, InternalError, OperationalError

from evalcore.core.errors import InputError
from evalcore.core.text import shorten
from evalcore.workspace.store.tables import Base

MIGRATIONS = Path(__file__).with_name("migrations")
RELEASED_IMPORTS = {
    "evalcore.messages": "evalcore.core.messages",
    "evalcore.store.tool_names": "evalcore.workspace.logs.storage",
}
"""The current names of modules that released migrations, which are never edited, import."""
BUSY_SECONDS = 600
PAGE_BYTES = 16_384
"""The page size of a new SQLite file. The default holds only two logs, which slows imports."""
CACHE_KIB = 16_384
"""Enough for a few thousand cases, which the review page reads on every key press."""
WRITERS_LOCK = int.from_bytes(b"evalcore")
"""The id of the PostgreSQL advisory lock that every writer takes."""
KEYS_AT_ONCE = 5000
Key = TypeVar("Key", int, str)


class Database:
    """The read and write engines of one database. `label` is its address without secrets."""

    def __init__(self, address: Path | str) -> None:
        self.is_sqlite = isinstance(address, Path)
        self.reader = _sqlite(address) if isinstance(address, Path) else _postgresql(address)
        self.writer = self.reader.execution_options(writing=True)
        self.label = str(address if self.is_sqlite else self.reader.url.set(query={}))

    @contextmanager
    def reachable(self) -> Iterator[None]:
        """Turn faults such as an unreachable server or a full disk into an `InputError`."""
        try:
            yield
        except (OverflowError, DataError):
            raise InputError("A number or a value is too large to look up or store.") from None
        except DatabaseError as error:
            if type(error) not in (OperationalError, DatabaseError, InternalError):
                raise
            cause = shorten(str(error.orig), 200)
            raise InputError(f"The database {self.label} can't be used: {cause}") from None

    def schema(self) -> str | None:
        """Return the number of the last migration applied, or None if there are no tables."""
        with self.reader.connect() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
            return found

    def create(self, schema: str) -> None:
        """Create the current tables directly. A test checks that migrations give the same."""
        with self.writer.begin() as connection:
            if not inspect(connection).has_table("alembic_version"):
                Base.metadata.create_all(connection)
                connection.execute(
                    text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
                )
                connection.execute(text("INSERT INTO alembic_version VALUES (:n)"), {"n": schema})

    def upgrade(self, schema: str, finish: Callable[[Connection], None] = lambda _: None) -> None:
        """Run the migrations up to `schema`, and then `finish`, in one transaction."""
        from alembic import command
        from alembic.config import Config

        sys.modules.update({old: import_module(new) for old, new in RELEASED_IMPORTS.items()})
        with self._migration_transaction() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
            command.upgrade(config, schema)
            finish(connection)

    @contextmanager
    def _migration_transaction(self) -> Iterator[Connection]:
        """Begin a transaction in which tables can be altered.

        SQLite alters a table by replacing it, so its foreign keys are checked at the end.
        """
        if not self.is_sqlite:
            with self.writer.begin() as connection:
                yield connection
            return
        with self.writer.connect() as connection:
            connection.detach()  # No later user of the pool may get it without its foreign keys.
            connection.connection.cursor().execute("PRAGMA foreign_keys = OFF")
            with connection.begin():
                yield connection
                if broken := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                    raise InputError(f"Can't migrate {self.label}: {broken[0]} has a broken key.")

    def vacuum(self) -> None:
        """Rewrite the database's files, so that no deleted text remains in their free space.

        PostgreSQL also keeps sample values in its statistics, so the statistics are rebuilt first.
        """
        sqlite = ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"]
        with self.reader.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in sqlite if self.is_sqlite else ["ANALYZE", "VACUUM FULL"]:
                connection.exec_driver_sql(statement)

    def close(self) -> None:
        self.reader.dispose()


def _sqlite(path: Path) -> Engine:
    """Create the engine of a SQLite file."""
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(
        url,
        connect_args={"timeout": BUSY_SECONDS},
        max_overflow=-1,
        pool_use_lifo=True,  # A write empties the page cache of every connection but its own.
        hide_parameters=True,
    )

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, record: object) -> None:
        connection.isolation_level = None  # We issue BEGIN, so that DDL can be rolled back too.
        connection.executescript(
            f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON;"
            f"PRAGMA cache_size = -{CACHE_KIB}"
        )

    # A transaction that reads and then writes fails at once when another wrote meanwhile.
    _on_begin(engine, reading="BEGIN", writing="BEGIN IMMEDIATE")
    return engine


def _postgresql(address: str) -> Engine:
    """Create the engine of a PostgreSQL database, after validating its URL."""
    try:
        url = make_url(address.strip())
        if url.get_backend_name() not in ("postgres", "postgresql"):
            raise ValueError
    except (ArgumentError, ValueError):
        raise InputError(
            "A database's address should read postgresql://USER:PASSWORD@HOST/NAME. "
            "Without EVALCORE_DATABASE_URL, the workspace uses SQLite."
        ) from None
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
        max_overflow=40,
        pool_pre_ping=True,
        hide_parameters=True,
    )
    _on_begin(
        engine,
        reading="SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        writing=f"SELECT pg_advisory_xact_lock({WRITERS_LOCK})",
    )
    return engine


def _on_begin(engine: Engine, *, reading: str, writing: str) -> None:
    """Run the `reading` or the `writing` statement at the start of each transaction."""

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        options = connection.get_execution_options()
        if options.get("isolation_level") != "AUTOCOMMIT":
            connection.exec_driver_sql(writing if options.get("writing") else reading)


def key_batches(keys: Iterable[Key]) -> Iterator[list[Key]]:
    """Yield the keys in sorted batches that are each short enough for one SQL `IN` clause."""
    ordered = sorted(keys)
    for start in range(0, len(ordered), KEYS_AT_ONCE):
        yield ordered[start : start + KEYS_AT_ONCE]
