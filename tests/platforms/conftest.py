"""A real Phoenix server. `make test-platforms` installs it in an environment of its own."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.support.ports import free_port

PROGRAM = Path(__file__).parents[2] / ".phoenix" / "bin" / "phoenix"
KEY = "a-key-for-these-tests-alone-0123456789"


@pytest.fixture(scope="session")
def phoenix_server(tmp_path_factory):
    """Yield a client of the server. Its gRPC port binds every interface, so it needs a key."""
    folder, port = tmp_path_factory.mktemp("phoenix"), free_port()
    settings = {
        "HOST": "127.0.0.1",
        "PORT": port,
        "GRPC_PORT": free_port(),
        "WORKING_DIR": folder,
        "TELEMETRY_ENABLED": "false",
        "ALLOW_EXTERNAL_RESOURCES": "false",
        "DISABLE_AGENT_ASSISTANT": "true",
        "ENABLE_AUTH": "true",
        "SECRET": KEY[::-1],
        "ADMIN_SECRET": KEY,
    }
    environment = os.environ | {f"PHOENIX_{name}": str(value) for name, value in settings.items()}
    url, headers = f"http://127.0.0.1:{port}", {"Authorization": f"Bearer {KEY}"}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([PROGRAM, "serve"], env=environment, stdout=log, stderr=log) as server,
        httpx2.Client(base_url=url, headers=headers, timeout=120) as client,
    ):
        try:
            while not _answers(client):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.5)
            yield client
        finally:
            server.kill()


@pytest.fixture
def phoenix(phoenix_server, monkeypatch):
    monkeypatch.setenv("PHOENIX_API_KEY", KEY)
    return phoenix_server


def _answers(client):
    with suppress(httpx2.TransportError):
        return client.get("/healthz").is_success
    return False
