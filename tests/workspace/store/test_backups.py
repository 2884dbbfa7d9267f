"""A backup is never lost by a slip."""

import errno
import resource
import shutil
from pathlib import Path

import pytest

from tests.support.shell import evalcore, ok, process

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


def test_a_mistyped_workspace_does_not_replace_a_backup(exported_golden, monkeypatch):
    ok("workspace", "backup", "saved.zip")
    monkeypatch.delenv("EVALCORE_DATABASE_URL", raising=False)
    before = Path("saved.zip").read_bytes()
    done = evalcore("workspace", "backup", "saved.zip", "--workspace", "mistyped")
    assert (done.code, Path("saved.zip").read_bytes()) == (2, before)
    assert ok("workspace", "restore", "saved.zip", "--workspace", "new")["rows"] > 2


@pytest.mark.parametrize("step", ["the database's copy", "the move to another disk"])
def test_a_full_disk_is_named_and_the_earlier_backup_stays(suite, step, monkeypatch):
    def fill_disk(source, target):
        Path(target).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    command = "workspace", "backup", "saved.zip"
    ok(*command)
    before = Path("saved.zip").read_bytes()
    monkeypatch.setattr(shutil, "move", fill_disk)
    done = evalcore(*command) if "move" in step else process(*command, preexec_fn=limit_file_size)
    assert (done.code, "Traceback" in done.err) == (2, False)
    assert "Can't write the backup saved.zip" in done.err
    assert [path.read_bytes() for path in Path().glob("saved.zip*")] == [before]
