"""Time and memory of `topics build` and `cases propose`, as processes, in new workspaces.

python -m benchmarks.scale [sizes | long | quality | identical]...
"""

import random
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

from sklearn.metrics import adjusted_mutual_info_score

from benchmarks.datasets import (
    CREDITS,
    SEEDS,
    Bench,
    Row,
    large,
    large_with_rare_topic,
    load,
    print_table,
    scratch,
)

SIZES = 10_000, 100_000, 1_000_000
COMPARED, LONG, IDENTICAL, CASES = 100_000, 50_000, 3000, 300


def timed(bench: Bench, *arguments: object) -> tuple[float, float]:
    """Return a command's seconds and its peak memory in MB."""
    # A child's peak starts at its parent's size, so a small process stands between the two.
    relay = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=-3); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [
        sys.executable,
        "-m",
        "evalcore",
        *map(str, arguments),
        "--workspace",
        str(bench.folder),
    ]
    started = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", relay, *command], stderr=subprocess.DEVNULL
    )
    return time.perf_counter() - started, int(peak) / 1024


@dataclass(frozen=True)
class Measured:
    build: tuple[float, float]
    proposal: tuple[float, float]
    rare_cases: int


def measure(log: Sequence[Row], rare: Sequence[Row], *options: str) -> Measured:
    with scratch() as folder:
        bench = Bench(folder)
        bench.import_rows(log)
        build = timed(bench, "topics", "build", *options)
        proposal = timed(bench, "cases", "propose", "--size", CASES)
        reached = {case["log_id"] for case in bench.run("cases", "list")} & {row.id for row in rare}
    return Measured(build, proposal, len(reached))


def lengthened(log: Sequence[Row]) -> list[Row]:
    """Follow each message with two more of its intent."""
    chance, by_intent = random.Random(0), defaultdict(list)
    for row in log:
        by_intent[row.label].append(row.text)
    more = (chance.choices(by_intent[row.label], k=2) for row in log)
    return [replace(r, text=" ".join([r.text, *m])) for r, m in zip(log, more, strict=True)]


def sizes() -> None:
    runs = {}
    for size in SIZES:
        log, rare = large_with_rare_topic(size, seed=0)
        runs[f"{size:,}"] = measure(log, rare)
        if size == COMPARED:
            runs[f"{size:,}, --exact"] = measure(log, rare, "--exact")
    print_runs(runs)


def long_messages() -> None:
    log, rare = large_with_rare_topic(LONG, seed=0)
    log = lengthened(log)
    name = f"{LONG:,} of {fmean(len(row.text.split()) for row in log):.0f} words"
    print_runs({name: measure(log, rare), f"{name}, --exact": measure(log, rare, "--exact")})


def print_runs(runs: dict[str, Measured]) -> None:
    def step(seconds: float, megabytes: float) -> str:
        return f"{seconds:,.0f} s, {megabytes:,.0f} MB"

    print_table(
        ("Messages", "Topics", "Proposal", "Cases from a topic of 20"),
        ([name, step(*r.build), step(*r.proposal), r.rare_cases] for name, r in runs.items()),
    )


def quality() -> None:
    """Compare both paths on natural messages. The exact one's cached vectors change no result."""
    log = load("banking77") + load("clinc150")
    intents, scores = {row.id: row.label for row in log}, defaultdict(list)
    with scratch() as folder:
        for seed, path in product(SEEDS, ("--exact", "sample")):
            bench = Bench(folder, f"{path.strip('-')}-{seed}")
            bench.import_rows(log)
            bench.run("topics", "build", "--seed", seed, *([path] if path == "--exact" else []))
            found = [(intents[each["id"]], each["topic"]) for each in bench.run("logs", "list")]
            scores[path].append(adjusted_mutual_info_score(*zip(*found, strict=True)))
    print_table(
        (f"{len(log):,} messages", "Adjusted mutual information", "Lowest", "Highest"),
        ([path, *(f"{f(own):.3f}" for f in (fmean, min, max))] for path, own in scores.items()),
    )


def identical_logs() -> None:
    first = large(IDENTICAL, seed=0)
    same = [Row(f"same-{n}", "The scanner crashes the app", "", "") for n in range(IDENTICAL)]
    with scratch() as folder:
        bench = Bench(folder)
        bench.import_rows(first)
        build, _ = timed(bench, "topics", "build")
        bench.import_rows(same)
        update, _ = timed(bench, "topics", "update")
    print(f"Build on {IDENTICAL:,}: {build:.1f} s. Update on as many identical: {update:.1f} s.")


PARTS = {"sizes": sizes, "long": long_messages, "quality": quality, "identical": identical_logs}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
    print(f"\nFrom {CREDITS['banking77']} and {CREDITS['clinc150']}.")
