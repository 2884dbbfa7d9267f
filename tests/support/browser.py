"""The app in a real server, and a real Chromium to use it with."""

import os
import shutil
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from copy import copy

import psutil
from playwright.sync_api import TimeoutError as BrowserTimeoutError
from playwright.sync_api import expect, sync_playwright

from evalcore.ui.navigation import PAGES
from tests.support.app_servers import fork_server
from tests.support.ports import free_port

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
LAPTOP = {"width": 1366, "height": 820}
PATIENCE = int(os.environ.get("BROWSER_PATIENCE", 120_000))
LIST_PATIENCE = 10_000

expect.set_options(timeout=PATIENCE)


@contextmanager
def serving(*arguments, port=None, command=None, **options):
    """Yield the address of `evalcore app`, started in the current folder.

    With a `command`, or options for Popen, it starts in a new interpreter. Otherwise it is forked.
    """
    port = port or free_port()
    arguments = ["--no-browser", "--port", str(port), *map(str, arguments)]
    if command or options:
        command = command or [sys.executable, "-m", "evalcore", "app"]
        server = running([*command, *arguments], port, **options)
    else:
        server = _listening(fork_server(["app", *arguments]), port)
    with server as url:
        yield url


def running(command, port, **options):
    return _listening(psutil.Popen(command, stdout=subprocess.DEVNULL, **options), port)


@contextmanager
def _listening(server, port):
    url = f"http://127.0.0.1:{port}"
    try:
        while True:
            assert server.status() != psutil.STATUS_ZOMBIE, "The server ended."
            with suppress(OSError):
                urllib.request.urlopen(f"{url}/_stcore/health").close()
                break
            time.sleep(0.05)
        yield url
    finally:
        with suppress(psutil.NoSuchProcess):
            server.kill()
        server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=path, args=FLAGS)
        yield browser
        browser.close()


class Tab:
    """One person's browser. `requests` holds every address that it asked for."""

    def __init__(self, browser, url, name=None, **options):
        self.url, self.requests = url, []
        self.context = browser.new_context(**{"viewport": LAPTOP} | options)
        self.context.set_default_timeout(PATIENCE)
        if name:
            self.context.add_cookies([{"name": "evalcore_name", "value": name, "url": url}])
        self.page = self.context.new_page()
        self.page.on("request", lambda request: self.requests.append(request.url))

    def new_tab(self):
        """Open another tab of the same browser, which has the same cookies."""
        other = copy(self)
        other.page = self.context.new_page()
        return other

    def open(self, path=""):
        self.page.goto(f"{self.url}/{path}")
        self.page.locator("h1, .ec-notice").first.wait_for()
        return self.settle()

    def reload(self):
        self.page.reload()
        self.page.locator("h1").wait_for()
        return self.settle()

    def menu(self, place):
        """Go to a place through the menu at the top."""
        self.page.get_by_test_id("stTopNav").get_by_role("link", name=place, exact=True).click()
        expect(self.page.locator("h1")).to_have_text(place)
        return self.settle()

    def visit(self, name):
        """Go to a page without loading the app again, as the back button does."""
        self.page.evaluate(
            "path => { history.pushState({}, '', path); dispatchEvent(new Event('popstate')) }",
            "/" if name == "overview" else f"/{name}",
        )
        expect(self.page).to_have_title(f"{PAGES[name][0]} · evalcore")
        return self.settle()

    def settle(self):
        """Wait until the page has been idle for a moment, and fail on any traceback."""
        self.page.evaluate(
            """async () => {
                const busy = () => document.querySelector(
                    '[data-test-script-state]:not([data-test-script-state=notRunning]),'
                    + '[data-testid=stSkeleton]');
                for (let calm = 0; calm < 6; calm = busy() ? 0 : calm + 1)
                    await new Promise(wake => setTimeout(wake, 50));
            }"""
        )
        assert not self.page.get_by_test_id("stException").count(), self.text
        return self

    @property
    def text(self):
        return self.page.locator("body").inner_text()

    @property
    def main_text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    def see(self, text, *, settle=True):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()
        return self.settle() if settle else self

    def button(self, name):
        return self.page.get_by_role("button", name=name).filter(visible=True).first

    def click(self, name):
        self.button(name).click()
        return self.settle()

    def follow(self, name):
        """Click a link in the page's body."""
        self.page.get_by_test_id("stMain").get_by_role("link", name=name).first.click()
        return self.settle()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        return self.settle()

    def unfold(self, label):
        self.page.locator("summary", has_text=label).first.click()
        return self.settle()

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True).first

    def fill(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).blur()
        return self.settle()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label).first
        entry = self.page.get_by_role("option", name=option).first
        for _ in range(PATIENCE // LIST_PATIENCE):  # The list closes if the page scrolls or moves.
            box.click()
            box.fill(option)
            with suppress(BrowserTimeoutError):
                entry.click(timeout=LIST_PATIENCE)
                break
            box.blur()
        else:
            raise AssertionError(f"“{label}” offers no “{option}”.")
        self.page.locator("h1").click()
        return self.settle()

    def press(self, key):
        self.page.keyboard.press(key)
        return self.settle()

    def upload(self, *paths):
        self.page.locator("input[type=file]").first.set_input_files(paths)
        return self.settle()

    def download(self, name):
        with self.page.expect_download() as arriving:
            self.button(name).click()
        return arriving.value.path()

    def click_row(self, row, table=0):
        """Tables are drawn on a canvas, so a row is found by its place.

        A table that has lost the focus ignores clicks until it has seen the pointer move over it.
        """
        grid = self.page.get_by_test_id("stDataFrame").nth(table)
        place = {"x": 120, "y": 35 * (row + 1) + 17}
        grid.hover(position=place)
        self.settle()
        grid.click(position=place)
        return self.settle()
