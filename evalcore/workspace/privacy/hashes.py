"""Keyed hashes. Without the workspace's secret key, nobody can test a guess against one."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import Self

from filelock import FileLock
from sqlalchemy import select

from evalcore.core.errors import InputError
from evalcore.workspace.store.tables import LogRow
from evalcore.workspace.store.workspace import HASH_KEY, Workspace

KEY_BYTES = 32


class KeyedHash:
    """Hashes values with a secret key."""

    def __init__(self, secret: bytes) -> None:
        self._keyed = hashlib.blake2b(key=hashlib.sha256(secret).digest(), digest_size=12)

    @classmethod
    def of_workspace(cls, workspace: Workspace) -> Self:
        """Load the workspace's key. Create it if it is missing and no log is stored yet."""
        path = workspace.folder / HASH_KEY
        try:
            with FileLock(path.with_suffix(".lock")):
                if not path.exists() or not path.stat().st_size:
                    _refuse_if_lost(workspace, path)
                    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                        file.write(secrets.token_hex(KEY_BYTES) + "\n")
                return cls(path.read_bytes().strip())
        except OSError as error:
            raise InputError(f"Can't use {path}: {error.strerror}.") from None

    def of(self, content: bytes) -> str:
        """Return the keyed hash of some bytes, in hexadecimal."""
        state = self._keyed.copy()
        state.update(content)
        return state.hexdigest()

    def of_user(self, user_id: str) -> str:
        """Hash a user's id, ignoring letter case if it is an email address."""
        return self.of_user_as_typed(user_id.lower() if "@" in user_id else user_id)

    def of_user_as_typed(self, user_id: str) -> str:
        """Hash a user's id in its original letter case, as release 0.1.0 did for every id."""
        return self.of(b"user " + user_id.strip().encode(errors="replace"))


def _refuse_if_lost(workspace: Workspace, path: Path) -> None:
    """Raise InputError about the missing key file if the workspace already has logs."""
    with workspace.reading() as session:
        if session.scalar(select(LogRow.key).limit(1)):
            raise InputError(
                f"{path} is missing. Without it, the logs that are stored can't be recognised or "
                "found by their user. Copy it from a backup or from a machine that shares the "
                "database. If it is lost for good, save any long random text under that name."
            )
