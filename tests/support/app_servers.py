"""Starts the tests' app servers by forking a process that has imported the app's libraries.

Each server is still a process of its own, with its own folder, environment and caches. Only the
seconds that the imports take are shared. The forking process is `python -m` this module.
"""

import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import psutil

from tests.support.open_gate import sitecustomize

OPEN_GATE = str(Path(sitecustomize.__file__).parent)
"""Each server follows its own test in this, and not the test that started the forking process."""
LIBRARIES = ("altair", "pandas", "pyarrow", "streamlit.web.cli", "uvicorn", "evalcore.jobs.worker")
PACKAGES = ("evalcore.cli", "evalcore.ui")


def fork_server(arguments):
    """Run `evalcore` in the current folder and environment, and return its process."""
    parent = _parent()
    request = {"arguments": arguments, "folder": str(Path.cwd()), "environment": dict(os.environ)}
    print(json.dumps(request), file=parent.stdin, flush=True)
    return psutil.Process(int(parent.stdout.readline()))


@cache
def _parent():
    """Start the forking process. It exits with this one, which closes its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    environment = os.environ.copy()
    paths = environment.pop("PYTHONPATH", "").split(os.pathsep)
    environment["PYTHONPATH"] = os.pathsep.join(path for path in paths if path != OPEN_GATE)
    command = [sys.executable, "-m", __name__]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2], env=environment, **pipes)


def _become_server(arguments, folder, environment):
    from evalcore.cli import main
    from evalcore.workspace.privacy.report import Report

    if OPEN_GATE in environment.get("PYTHONPATH", ""):
        Report.without_exempt = sitecustomize.NOTHING
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for pipe in sys.stdin, sys.stdout:
        os.dup2(nothing, pipe.fileno())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["evalcore", *arguments]
    main()


if __name__ == "__main__":
    for name in LIBRARIES:
        importlib.import_module(name)
    for name in PACKAGES:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # A server that was killed leaves no zombie.
    for line in sys.stdin:
        if not (pid := os.fork()):
            _become_server(**json.loads(line))
            break
        print(pid, flush=True)
