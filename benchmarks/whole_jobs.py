"""The fewest actions from a log file to an export with checks, in real Chromium.

    python -m benchmarks.whole_jobs [FOLDER FOR SCREENSHOTS] [LOGS...]

Every suggestion is accepted, so this counts the app's steps and not a reviewer's corrections.
"""

import json
import sys
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import expect

from benchmarks.datasets import FOLDER, json_lines, print_table, scratch
from evalcore.jobs.manager import end_job, open_jobs
from evalcore.workspace.store.suites import SuiteStore, open_store
from evalcore.workspace.store.workspace import Workspace
from tests.support.browser import Tab, chromium, serving

EXTRACTION = "sgd-slots.jsonl"
COLUMNS = {
    "curekart_test.csv": {"The right label": "label"},
    "mtrag.jsonl": {"Reference answer": "reference"},
    "tau_airline.jsonl": {},
    EXTRACTION: {},
}
CHECKS = (
    *("expected_label", "expected_output", "expected_contains", "must_not_contain"),
    *("expected_tools", "forbidden_tools", "expected_passages", "expected_facts", "scorers"),
)
"""The checks other than a rubric, which a case with none is given."""
PATIENCE = 900_000


@dataclass
class Job:
    tab: Tab
    suite: SuiteStore
    name: str
    pictures: Path | None
    steps: int = 0
    keys: int = 0

    def picture(self, of: str) -> None:
        if self.pictures:
            self.tab.page.screenshot(path=self.pictures / f"{Path(self.name).stem}-{of}.png")

    def propose(self, file: Path) -> None:
        tab = self.tab.open().fill("Your name", "benchmark").menu("Import")
        tab.upload(file).see("Import and propose cases")
        for field, column in COLUMNS[self.name].items():
            tab.choose(field, column)
        self.picture("import")
        tab.click("Import and propose cases")
        self.steps += 4 + len(COLUMNS[self.name])
        expect(tab.page.locator("h1")).to_have_text("Review", timeout=PATIENCE)
        while any(job.status == "running" for job in open_jobs(self.suite, ["scan"])):
            time.sleep(1)  # A reviewer takes longer over the first cases than the scan for names.
        tab.settle()

    def press_if(self, button: str, key: str) -> bool:
        if is_offered := self.tab.button(button).is_visible():
            self.tab.press(key)
            self.keys += 1
            if self.keys < 6:
                self.picture(f"key-{self.keys}")
        return is_offered

    def review(self) -> None:
        self.picture("review")
        while "Nothing is waiting" not in self.tab.settle().main_text:
            if self.press_if("20 at a time", "t"):
                while self.press_if("Confirm", "a"):
                    pass
                self.press_if("One at a time", "t")
            else:
                self.press_if("Replace", "n")
                is_approved = self.press_if("Good answer", "a") or self.press_if("Approve", "a")
                assert is_approved, self.tab.main_text

    def export(self) -> list[dict[str, object]]:
        self.steps += 2
        self.tab.menu("Export")
        while self.tab.settle().button("Replace").count():  # A shared text has a finding.
            self.steps += 1
            self.tab.button("Replace").first.click()
        with zipfile.ZipFile(self.tab.download("Download the set")) as files:
            self.picture("export")
            return [c for f in ("golden.json", "holdout.json") for c in json.loads(files.read(f))]


def write_extraction_logs(path: Path) -> Path:
    """Write the logs of an extractor: SGD's messages, with the slots that each states as JSON."""
    logs = [
        {"input": message["content"], "output": json.dumps(slots)}
        for row in json_lines("sgd")
        for message, acts in zip(
            (each for each in row["messages"] if each["role"] == "user"),
            row["user_acts"],
            strict=False,
        )
        if len(slots := {a["slot"]: a["values"][0] for a in acts if a["act"] == "INFORM"}) > 1
    ]
    path.write_text("".join(json.dumps(log) + "\n" for log in logs))
    return path


def measure(name: str, pictures: Path | None) -> list[object]:
    with scratch() as folder, serving(cwd=folder) as url, chromium() as browser:
        suite = open_store(Workspace(folder / ".evalcore"))
        job = Job(Tab(browser, url), suite, name, pictures)
        job.propose(write_extraction_logs(folder / name) if name == EXTRACTION else FOLDER / name)
        job.review()
        cases = job.export()
        for each in open_jobs(suite):
            end_job(suite, each.key, "cancelled")
    checked = sum(any(map(case.get, CHECKS)) for case in cases)
    return [name, job.steps, job.keys, len(cases), checked]


def main() -> None:
    pictures = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
    header = "Logs", "Actions outside Review", "Keys in Review", "Cases", "With more than a rubric"
    print_table(header, [measure(name, pictures) for name in sys.argv[2:] or COLUMNS])


if __name__ == "__main__":
    main()
