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
