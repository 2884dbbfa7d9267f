"""A backup is never lost by a slip."""

from pathlib import Path

import pytest

from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


def test_a_mistyped_workspace_does_not_replace_a_backup(exported_golden, monkeypatch):
    ok("workspace", "backup", "saved.zip")
    monkeypatch.delenv("EVALCORE_DATABASE_URL", raising=False)
    before = Path("saved.zip").read_bytes()
    done = evalcore("workspace", "backup", "saved.zip", "--workspace", "mistyped")
    assert (done.code, Path("saved.zip").read_bytes()) == (2, before)
    assert ok("workspace", "restore", "saved.zip", "--workspace", "new")["rows"] > 2
