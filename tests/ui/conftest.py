from contextlib import suppress

import psutil
import pytest
import streamlit

from tests.support.browser import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(autouse=True)
def _on_loopback():
    streamlit.config.set_option("server.address", "127.0.0.1")


@pytest.fixture(autouse=True)
def _close_tabs(request):
    browser = "browser" in request.fixturenames and request.getfixturevalue("browser")
    yield
    for context in browser.contexts if browser else ():
        context.close()


@pytest.fixture(autouse=True)
def _end_jobs(tmp_path):
    """A job outlives its server, and would load its models while the next test runs."""
    yield
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if "evalcore.jobs" in words and any(word.startswith(str(tmp_path)) for word in words):
            with suppress(psutil.NoSuchProcess):
                process.kill()
