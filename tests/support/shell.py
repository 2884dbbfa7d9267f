"""The `evalcore` command, as a test calls it."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache

from typer.main import get_command

from evalcore.cli import build

COMMAND = [sys.executable, "-m", "evalcore"]


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@cache
def _command():
    """Build the parser once, since that takes longer than most commands."""
    return get_command(build())


def evalcore(*arguments):
    """Run a command in this process, which spares the imports."""
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            _command()(list(map(str, arguments)), prog_name="evalcore")
        except SystemExit as end:
            code = end.code
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Done(code, out.getvalue(), err.getvalue())


def ok(*arguments):
    """Run a command that must succeed, and return its JSON."""
    done = evalcore(*arguments, "--json")
    assert done.code == 0, done.err
    return done.json


def process(*arguments, **options):
    """Run a command as a process of its own."""
    command = [*COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    return Done(done.returncode, done.stdout, done.stderr)
