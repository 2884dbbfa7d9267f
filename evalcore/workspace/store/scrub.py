"""Applying an erasure or a renaming to every table, by following the columns' declarations."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, Update, or_, select, update
from sqlalchemy.engine import RowMapping
from sqlalchemy.orm import Session

from evalcore.workspace.store.database import KEYS_AT_ONCE, key_batches
from evalcore.workspace.store.personal_data import Rewrites, Scrubber, declaration_of, source_of
from evalcore.workspace.store.suites import SuiteStore
from evalcore.workspace.store.tables import Base

Rows = dict[str, set[int]]
"""Row keys, by table name."""
Scope = tuple[str, int]
"""A run or an audit, as its table name and key. Its case ids may come from any golden file."""
_SCOPES = {
    "runs": ("runs", "key"),
    "results": ("runs", "run_key"),
    "audit_items": ("audits", "audit_key"),
}
"""For each table whose rows belong to a scope: the scope's table, and the column with its key."""


@dataclass(frozen=True)
class Mentions:
    """What to rewrite in a suite, with exceptions for runs and audits that reuse its case ids."""

    in_suite: Rewrites
    in_scope: Mapping[Scope, Rewrites] = field(default_factory=dict)

    def for_row(self, table: Table, row: RowMapping) -> Rewrites:
        """Return the rewrites that apply to one row of a table."""
        if table.name not in _SCOPES:
            return self.in_suite
        owner, column = _SCOPES[table.name]
        return self.in_scope.get((owner, row[column]), self.in_suite)


def derived_rows(session: Session, suite: SuiteStore, roots: Mapping[str, Collection[int]]) -> Rows:
    """Return the `roots` and all rows derived from them, directly or indirectly.

    The result lists only the tables that other tables derive from.
    """
    sources = {source.table.name for _, source in _derivations()}
    found: Rows = {name: set(roots.get(name, ())) for name in sources}
    fresh = {name: set(keys) for name, keys in found.items()}
    while any(fresh.values()):
        reached: Rows = {name: set() for name in sources}
        for column, condition in _deriving_from(suite, fresh):
            if column.table.name in sources:
                keys = session.scalars(select(column.table.c["key"]).where(condition))
                reached[column.table.name].update(keys)
        fresh = {name: reached[name] - found[name] for name in sources}
        found = {name: found[name] | fresh[name] for name in sources}
    return found


def scrub(session: Session, suite: SuiteStore, rows: Rows, mentions: Mentions) -> None:
    """Blank the text of `rows` and their derived rows, then apply `mentions` to the whole suite."""
    session.flush()
    connection, tables = session.connection(), Base.metadata.tables
    own: list[tuple[Table, ColumnElement[bool]]]
    own = [(tables[n], tables[n].c["key"].in_(keys)) for n in rows for keys in key_batches(rows[n])]
    own += [
        (c.table, where) for c, where in _deriving_from(suite, rows) if c.table.name not in rows
    ]
    whole_suite = [(table, _in_suite(table, suite)) for table in tables.values()]
    for which, selections in (("own", own), ("quoted", whole_suite)):
        # Some rows are found by a case's id, so all are read before any is renamed.
        updates = [
            statement
            for table, condition in selections
            for statement in _updates(
                connection, table, condition, _scrubbers(table, which), mentions
            )
        ]
        for statement in updates:
            connection.execute(statement)
    session.expire_all()


def _derivations() -> list[tuple[Column[Any], Column[Any]]]:
    """Return each column that has a `derives_from` declaration, paired with its source column."""
    columns = (column for table in Base.metadata.sorted_tables for column in table.columns)
    return [(column, source) for column in columns if (source := source_of(column)) is not None]


def _deriving_from(
    suite: SuiteStore, rows: Rows
) -> Iterator[tuple[Column[Any], ColumnElement[bool]]]:
    """Yield each deriving column, with a condition for its rows that derive from `rows`."""
    for column, source in _derivations():
        for keys in key_batches(rows[source.table.name]):
            sources = source.table.alias()
            values = select(sources.c[source.name]).where(sources.c["key"].in_(keys))
            yield column, column.in_(values) & _in_suite(column.table, suite)


def _in_suite(table: Table, suite: SuiteStore) -> ColumnElement[bool]:
    """Return the SQL condition that a row belongs to a suite, following foreign keys if needed."""
    if table.name == "suites":
        return table.c["key"] == suite.key
    if "suite_key" in table.c:
        return table.c.suite_key == suite.key
    owners = (
        key.parent.in_(select(key.column).where(_in_suite(key.column.table, suite)))
        for key in table.foreign_keys
    )
    return or_(*owners)


def _scrubbers(table: Table, which: str) -> dict[str, Scrubber]:
    """Return a table's `own` or `quoted` scrubbers, by column name."""
    declared = {column.name: getattr(declaration_of(column), which, None) for column in table.c}
    return {name: scrubber for name, scrubber in declared.items() if scrubber}


def _updates(
    connection: Connection,
    table: Table,
    condition: ColumnElement[bool],
    scrubbers: Mapping[str, Scrubber],
    mentions: Mentions,
) -> Iterator[Update]:
    """Yield an UPDATE statement for each matching row that the scrubbers change."""
    if not scrubbers:
        return
    identity = table.primary_key.columns.keys()
    scope = _SCOPES.get(table.name, ())[1:]
    names = dict.fromkeys((*identity, *scope, *scrubbers))
    columns = select(*(table.c[name] for name in names)).where(condition)
    for row in connection.execute(columns.execution_options(yield_per=KEYS_AT_ONCE)).mappings():
        rewrites = mentions.for_row(table, row)
        values = {n: f(row[n], rewrites) for n, f in scrubbers.items() if row[n] is not None}
        if changed := {name: value for name, value in values.items() if value != row[name]}:
            yield update(table).filter_by(**{name: row[name] for name in identity}).values(changed)
