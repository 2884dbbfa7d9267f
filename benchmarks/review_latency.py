"""From a key press to the next case in real Chromium, and each page's load, against a bare page.

    python -m benchmarks.review_latency [WORKSPACE]

A workspace that is given is filled once and used again. Filling it takes about ten minutes.
"""

import json
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.datasets import Bench, large, print_table, scratch
from benchmarks.import_speed import write_logs
from evalcore.core.stats import percentile
from evalcore.ui.navigation import PAGES
from tests.support.browser import Tab, chromium, running, serving
from tests.support.ports import free_port

LOGS, CASES, PENDING = 1_000_000, 10_000, 300
ROUNDS, PRESSES, WARM_UP, LOADS = 2, 15, 3, 3
CHANGED_SHARE = 20
"""One in this many answers differs between the two runs."""
CASE_ID = ".ec-heading b"
BARE = """
import streamlit as st

st.session_state.presses = st.session_state.get("presses", 0) + st.button("Next", shortcut="A")
st.title(f"Pressed {st.session_state.presses} times")
"""
STOPWATCH = """selector => {
    const read = () => document.querySelector(selector)?.textContent;
    const idle = () => document.querySelector('[data-test-script-state=notRunning]');
    const before = read();
    window.lap = new Promise(stop => addEventListener('keydown', pressed => {
        const watcher = new MutationObserver(() => {
            if (read() && read() !== before && idle()) {
                watcher.disconnect();
                stop(performance.now() - pressed.timeStamp);
            }
        });
        watcher.observe(
            document.body, {subtree: true, childList: true, characterData: true, attributes: true});
    }, {once: true, capture: true}));
}"""
"""It stops when the next case is there and the page has finished, so a key would work again."""
LOADED = "['h1', '[data-test-script-state=notRunning]'].every(s => document.querySelector(s))"
"""This is asked at each frame. A locator asks ever less often, which adds to the time."""


def fill(bench: Bench) -> None:
    """Give a workspace logs, waiting and approved cases, a baseline and a run with changes."""
    bench.folder.mkdir(parents=True, exist_ok=True)
    status = bench.run("status")
    if status["dev"]:
        return
    if not status["logs"]:
        write_logs(LOGS, bench.folder / "logs.jsonl")
        bench.run("logs", "import", "logs.jsonl")
        bench.run("cases", "propose", "--size", PENDING, "--mix", "typical=75,edge=25")
    cases = [
        {"id": row.id, "input": row.text, "category": row.label, "expected_contains": ["help"]}
        for row in large(CASES, 1)
    ]
    (bench.folder / "cases.json").write_text(json.dumps(cases))
    bench.run("cases", "import", "cases.json")
    bench.run("cases", "approve", *(case["id"] for case in cases), "--reviewer", "benchmark")
    bench.run("cases", "strength", "--pending")
    bench.run("cases", "scan")
    for name in "before", "after":
        outputs = [
            {"id": case["id"], "output": "help" if n % CHANGED_SHARE or name == "before" else "No"}
            for n, case in enumerate(cases)
        ]
        (bench.folder / f"{name}.json").write_text(json.dumps(outputs))
    bench.run("run", "--target", "recorded:before.json")
    bench.run("baseline", 1, "--out", "baseline.json")
    bench.run("run", "--target", "recorded:after.json", "--baseline", "baseline.json")


def presses(tab: Any, selector: str, key: str = "a") -> list[float]:
    times = []
    for _ in range(WARM_UP + PRESSES):
        tab.page.evaluate(STOPWATCH, selector)
        tab.page.keyboard.press(key)
        times.append(tab.page.evaluate("lap"))
        tab.settle()
    return times[WARM_UP:]


def load_seconds(tab: Any, path: str) -> tuple[float, float]:
    """Return the time of the first load after a change, and the median of those after it."""
    times = []
    for _ in range(1 + LOADS):
        started = time.perf_counter()
        tab.page.goto(f"{tab.url}/{path}")
        tab.page.wait_for_function(LOADED)
        times.append(time.perf_counter() - started)
    return times[0], median(times[1:])


def measure(workspace: Path) -> None:
    (workspace / "bare.py").write_text(BARE)
    port, quiet = free_port(), {"stderr": subprocess.DEVNULL, "cwd": workspace}
    bare_command = [sys.executable, "-m", "streamlit", "run", "bare.py", f"--server.port={port}"]
    bare_command += [
        "--server.address=127.0.0.1",
        "--server.headless=true",
        "--browser.gatherUsageStats=false",
    ]
    with (
        running(bare_command, port, **quiet) as bare_url,
        serving("--workspace", workspace, **quiet) as url,
        chromium() as browser,
    ):
        bare, app = Tab(browser, bare_url).open(), Tab(browser, url, "benchmark").open("review")
        times: defaultdict[str, list[float]] = defaultdict(list)
        for _ in range(ROUNDS):
            times["A bare page"] += presses(bare, "h1")
            times["Editor closed"] += presses(app, CASE_ID)
            times["Editor open"] += presses(app.press("e").press("Escape"), CASE_ID)
            times["And its message unfolded"] += presses(app.unfold("Message, category"), CASE_ID)
            app.unfold("Message, category").press("e")
        times["Changed answers"] = presses(app.open("changes"), CASE_ID, "w")
        slow = {name: percentile(laps, 0.95) for name, laps in times.items()}
        print_table(
            ("A key press", "Median", "95th percentile", "Against the bare page"),
            (
                (n, f"{median(times[n]):.0f} ms", f"{ms:.0f} ms", f"{ms / slow['A bare page']:.2f}")
                for n, ms in slow.items()
            ),
        )
        loads = {"A bare page": load_seconds(bare, "")}
        loads |= {
            title: load_seconds(app, name.removeprefix("overview"))
            for name, (title, _) in PAGES.items()
        }
        print()
        print_table(
            ("Page", "First load", "Later loads", "Against the bare page"),
            (
                (name, f"{first:.2f} s", f"{later:.2f} s", f"{later / loads['A bare page'][1]:.1f}")
                for name, (first, later) in loads.items()
            ),
        )


def main() -> None:
    with scratch() as folder:
        original = Path(sys.argv[1]).resolve() if sys.argv[1:] else folder / "original"
        fill(Bench(original))
        measure(Path(shutil.copytree(original, folder / "used")))
    print(f"\n{LOGS:,} logs and {CASES:,} cases; {ROUNDS * PRESSES} presses of Approve each.")


if __name__ == "__main__":
    main()
