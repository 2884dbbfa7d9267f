"""Locks for long work, which end with the process that holds them.

With SQLite a lock is a file in the workspace's folder. With PostgreSQL it is an advisory lock of
an open connection, so that every machine that uses the database sees it.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout
from sqlalchemy import BigInteger, BindParameter, func, literal, select
from sqlalchemy.exc import OperationalError

from evalcore.core.progress import Progress
from evalcore.core.text import digest
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.workspace import Workspace

LOCK_NOT_AVAILABLE = "55P03"
KEEPALIVE = {"tcp_keepalives_idle": 10, "tcp_keepalives_interval": 5, "tcp_keepalives_count": 3}
"""These settings make PostgreSQL free a disconnected machine's locks within 30 seconds."""


@contextmanager
def suite_lock(suite: SuiteStore, name: str, progress: Progress, waiting: str) -> Iterator[None]:
    """Hold a suite's re-entrant file lock, reporting the message `waiting` until it is free."""
    lock = FileLock(suite.folder / f"{name}-{suite.key}.lock", is_singleton=True)
    while True:
        try:
            lock.acquire(timeout=1)
            break
        except Timeout:
            progress(waiting, 0, 1)
    try:
        yield
    finally:
        lock.release()


@contextmanager
def hold_lock(workspace: Workspace, name: str, timeout: float | None = None) -> Iterator[None]:
    """Hold a workspace-wide lock. Raise TimeoutError if it is not free in `timeout` seconds."""
    database = workspace.database
    if database.is_sqlite:
        with _file_lock(workspace, name).acquire(timeout):
            yield
        return
    with database.reachable(), database.reader.connect() as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        connection.detach()  # Closing it then ends the session, and the lock with it.
        for setting, value in (KEEPALIVE | {"lock_timeout": int(1000 * (timeout or 0))}).items():
            connection.exec_driver_sql(f"SET {setting} = {value}")
        try:
            connection.execute(select(func.pg_advisory_lock(_advisory_lock_id(name))))
        except OperationalError as error:
            if getattr(error.orig, "sqlstate", None) == LOCK_NOT_AVAILABLE:
                raise TimeoutError(name) from None
            raise
        yield


def is_held(workspace: Workspace, name: str) -> bool:
    """Whether any process holds the workspace-wide lock with this name."""
    if not workspace.database.is_sqlite:
        with workspace.reading() as session:
            return not session.scalar(
                select(func.pg_try_advisory_xact_lock_shared(_advisory_lock_id(name)))
            )
    try:
        with _file_lock(workspace, name).acquire(blocking=False):
            return False
    except Timeout:
        return True


def _file_lock(workspace: Workspace, name: str) -> FileLock:
    return FileLock(workspace.folder / f"{name}.lock", thread_local=False)


def _advisory_lock_id(name: str) -> BindParameter[int]:
    return literal(int(digest(name)[:15], 16), BigInteger)
