"""`evalcore app` as a process: how it starts, and how it stops."""

import json
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.ports import free_port

pytestmark = pytest.mark.server

WITHOUT_EXEC = "import os; del os.execve, os.execv; from evalcore.cli import main; main()"


@pytest.mark.parametrize(
    ("launch", "stop", "code"),
    [
        (("-c", WITHOUT_EXEC), signal.SIGINT, 0),
        (("-m", "evalcore"), signal.SIGTERM, 0),
        (("-c", WITHOUT_EXEC), signal.SIGKILL, -signal.SIGKILL),
    ],
)
def test_the_app_starts_without_exec_and_a_signal_leaves_no_server(launch, stop, code):
    Path("streamlit.py").write_text("raise SystemExit('This is a file of the user.')")
    port = free_port()
    command = [sys.executable, *launch, "app", "--no-browser", "--json", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as app:
        try:
            wait_until_serving(app, port)
            app.send_signal(stop)
            printed, _ = app.communicate(timeout=60)
        finally:
            app.kill()
    assert app.returncode == code
    assert json.loads(printed)["url"] == f"http://127.0.0.1:{port}"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def wait_until_serving(app, port):
    """Wait for two answers, since Streamlit takes over the signals just after it first listens."""
    answers = 0
    while answers < 2:
        assert app.poll() is None, "The server ended."
        with suppress(OSError):
            urllib.request.urlopen(f"http://127.0.0.1:{port}/_stcore/health").close()
            answers += 1
        time.sleep(0.2)
