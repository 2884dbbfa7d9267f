"""Whose data an erasure is asked to remove."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from sqlalchemy import select

from evalcore.errors import InputError
from evalcore.logs.hashing import KeyedHash
from evalcore.store.suites import Suite
from evalcore.store.tables import LogRow


@dataclass(frozen=True)
class Subject:
    """Some logs, and the users whose logs and cases all go."""

    log_keys: Collection[int] = ()
    users: Collection[str] = ()
    """As `LogRow.user` holds them."""
    cases: Collection[str] = ()
    """The names of cases with no log that go too, such as a copy that someone typed."""
    not_found: str = "That log has been erased already."

    @classmethod
    def of_user(cls, suite: Suite, user: str) -> Self:
        """Name a user by the id that the log files had, or by its stored hash."""
        keyed, user = KeyedHash.of_workspace(suite.workspace), user.strip()
        hashes = {user, keyed.of_user(user), keyed.of_user_as_typed(user)}
        return cls(users=hashes, not_found="No log has that user id.")

    @classmethod
    def of_ids(cls, suite: Suite, ids: Collection[str]) -> Self:
        """Name logs by their files' own ids."""
        keys: list[int] = []
        with suite.reading() as session:
            for log_id in ids:
                named = select(LogRow.key).filter_by(suite_key=suite.key, id=log_id)
                found = session.scalars(named.where(suite.logs)).all()
                if len(found) > 1:
                    raise InputError(
                        f"{len(found):,} logs have the id {log_id!r}. Choose one in the app."
                    )
                if not found and not session.scalar(named.where(LogRow.erased)):
                    raise InputError(f"There is no log with the id {log_id!r}.")
                keys += found
        return cls(keys)
