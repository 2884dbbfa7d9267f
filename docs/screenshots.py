"""Take the manual's pictures from the demo: python -m docs.screenshots"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.browser import Tab, chromium, serving
from tests.support.sets import SAMPLE_LOGS
from tests.support.shell import ok

IMAGES = Path(__file__).with_name("images").resolve()


def take(tab: Tab, name: str) -> None:
    tab.page.mouse.move(0, 0)
    tab.page.wait_for_timeout(1500)  # Charts are drawn after the page is idle.
    tab.page.screenshot(path=IMAGES / f"{name}.png")


def main() -> None:
    with TemporaryDirectory() as folder, chromium() as browser:
        os.chdir(folder)
        ok("demo", "--no-app")
        (case,) = ok("cases", "list", "--search", "clean the discs", "--workspace", ".demo")
        with serving("--workspace", "empty") as url:
            take(Tab(browser, url, "demo").open("import_logs").upload(SAMPLE_LOGS), "import")
        with serving("--workspace", ".demo") as url:
            tab = Tab(browser, url, "demo")
            take(tab.open("topics"), "topics")
            take(tab.open(f"review?case={case['id']}"), "review")
            take(tab.open("strength"), "strength")
            take(tab.open("compare"), "compare")


if __name__ == "__main__":
    main()
