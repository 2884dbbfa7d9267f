"""Reusing the result of a slow read until a table that it read is written to.

Every transaction that writes gives its tables a new version, in the database itself, so a change by
any process is seen at once. Which tables a read depends on is taken from its SQL.
"""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from contextvars import ContextVar
from functools import lru_cache
from typing import Any, TypeVar
from uuid import uuid4

from sqlalchemy import Connection, Engine, event, text

from evalcore.workspace.store.tables import Base

T = TypeVar("T")
TABLE = "table_versions"
"""It is no part of the schema: it holds no work, and any release may create it anew."""
MAX_RESULTS = 48
WRITTEN = "written tables"
_WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE)\s+(?:OR \w+ )?(?:INTO |FROM )?\"?(\w+)", re.I)
_tables_read: ContextVar[set[str] | None] = ContextVar("tables_read", default=None)


def track_versions(engine: Engine) -> None:
    """Record the tables that this engine's statements read and write from now on."""
    with engine.connect() as connection:
        exists = engine.dialect.has_table(connection, TABLE)
    if not exists:
        with engine.execution_options(writing=True).begin() as connection:
            columns = "name VARCHAR(64) PRIMARY KEY, version VARCHAR(32)"
            connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {TABLE} ({columns})")

    @event.listens_for(engine, "before_cursor_execute")
    def record(connection: Connection, cursor: object, statement: str, *rest: object) -> None:
        if (read := _tables_read.get()) is not None:
            read.update(_tables_in(statement))
        if write := _WRITE.match(statement):
            changed = _changed_by(write[1].upper(), write[2])
            connection.info.setdefault(WRITTEN, set()).update(changed)

    @event.listens_for(engine, "commit")
    def renew_versions(connection: Connection) -> None:
        if written := connection.info.pop(WRITTEN, None):
            upsert = f"INSERT INTO {TABLE} VALUES (:name, :version) ON CONFLICT (name) DO UPDATE"
            rows = [{"name": name, "version": uuid4().hex} for name in sorted(written)]
            connection.execute(text(f"{upsert} SET version = excluded.version"), rows)


@lru_cache(maxsize=1024)
def _tables_in(statement: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", statement)).intersection(Base.metadata.tables)


@lru_cache
def _changed_by(verb: str, table: str) -> frozenset[str]:
    """Return the tables that a statement can change. A deletion may cascade to others."""
    if table not in Base.metadata.tables:
        return frozenset()
    changed = {table}
    for other in Base.metadata.sorted_tables if verb == "DELETE" else ():
        if any(key.ondelete and key.column.table.name in changed for key in other.foreign_keys):
            changed.add(other.name)
    return frozenset(changed)


class ReadCache:
    """The latest results of slow reads. They are shared between visitors, so never modify one."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, threading.Lock()
        self._results: OrderedDict[Hashable, tuple[Mapping[str, str | None], Any]] = OrderedDict()

    def get(self, key: Hashable, read: Callable[[], T]) -> T:
        """Return the stored result for a key or, if it is missing or outdated, read it again."""
        with self._engine.connect() as connection:
            rows = connection.exec_driver_sql(f"SELECT name, version FROM {TABLE}")
            versions = {row.name: row.version for row in rows}
        with self._lock:
            for name, (seen, _) in list(self._results.items()):  # An erased text leaves here too.
                if any(versions.get(table) != version for table, version in seen.items()):
                    del self._results[name]
            entry = self._results.get(key)
        if entry is None:
            token = _tables_read.set(tables := set[str]())
            try:
                value = read()
            finally:
                _tables_read.reset(token)
            entry = {table: versions.get(table) for table in tables}, value
        with self._lock:
            self._results[key] = entry
            self._results.move_to_end(key)
            if len(self._results) > MAX_RESULTS:
                self._results.popitem(last=False)
        if (outer := _tables_read.get()) is not None:
            outer.update(entry[0])
        result: T = entry[1]
        return result
