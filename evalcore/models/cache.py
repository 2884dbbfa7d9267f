"""The cache of model calls and vectors. Deleting it costs only time and money."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock

from evalcore.core.errors import InputError

KEYS_PER_QUERY = 500
BATCH_KEY = "batch:"
"""The prefix of the entries that map a request's key to the id of its batch."""


class Cache:
    """A SQLite file that maps keys to bytes.

    Each write is committed at once, so a killed process keeps what it paid for.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        # Switching to WAL ignores the busy timeout, so first openers take turns.
        with self._explain_errors(), FileLock(path.with_suffix(".lock")):
            self._db = sqlite3.connect(path, timeout=60, isolation_level="IMMEDIATE")
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL)"
            )
            self._opened_generation = self._generation()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._db.close()

    def get(self, key: str) -> bytes | None:
        return self.get_many([key]).get(key)

    def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the entries for these keys, leaving out those that aren't cached."""
        return dict(self._select("key, value", keys))

    def keys(self, prefix: str) -> list[str]:
        """Return the keys that start with a prefix."""
        query = "SELECT key FROM entries WHERE key >= ? AND key < ?"
        with self._explain_errors():
            return [key for (key,) in self._db.execute(query, [prefix, f"{prefix}\U0010ffff"])]

    def missing(self, keys: Sequence[str]) -> set[str]:
        """Return those of the keys that are not cached."""
        return set(keys).difference(key for (key,) in self._select("key", keys))

    def put(self, entries: Mapping[str, bytes]) -> None:
        """Store entries, unless an erasure emptied the cache since it was opened."""
        with self._explain_errors(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            if self._generation() == self._opened_generation:
                self._db.executemany(
                    "INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items()
                )

    def forget(self, keys: Sequence[str]) -> None:
        """Remove entries. Unlike `purge`, this can leave their bytes in the file."""
        with self._explain_errors(), self._db:
            self._db.executemany("DELETE FROM entries WHERE key = ?", zip(keys))

    def purge(self, keys: Sequence[str] | None = None) -> None:
        """Remove these entries, or all, and leave no trace of them in the file."""
        with self._explain_errors(), self._db:
            if keys is None:
                self._db.execute("DELETE FROM entries")
                self._opened_generation = self._generation() + 1
                self._db.execute(f"PRAGMA user_version = {self._opened_generation}")
            self._db.executemany("DELETE FROM entries WHERE key = ?", zip(keys or ()))
        with self._explain_errors():
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def _generation(self) -> int:
        """Return how many times the whole cache has been purged."""
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _select(self, columns: str, keys: Sequence[str]) -> Iterator[Any]:
        """Yield these columns of the entries with these keys, querying in batches."""
        for start in range(0, len(keys), KEYS_PER_QUERY):
            batch = keys[start : start + KEYS_PER_QUERY]
            query = f"SELECT {columns} FROM entries WHERE key IN ({','.join('?' * len(batch))})"
            with self._explain_errors():
                rows = self._db.execute(query, batch).fetchall()
            yield from rows

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        """Translate SQLite's errors to an InputError that names the remedy."""
        try:
            yield
        except sqlite3.OperationalError as error:
            remedy = "Check that its disk has room and that it can be written."
            raise InputError(f"The cache {self._path} can't be used ({error}). {remedy}") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"The cache {self._path} is damaged ({error}). Delete it.") from None
