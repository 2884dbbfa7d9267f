"""Suggested checks and strength on MTRAG (Katsis et al. 2025), with no key.

The even-numbered tasks were read while the rules were written, and the odd-numbered ones were not.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random
from statistics import correlation, median
from typing import Any

from benchmarks.datasets import FOLDER, Bench, print_table, scratch
from evalcore import evaluate
from evalcore.core import stats

Json = dict[str, Any]
MADE_UP_CASES, TIMED_RUNS = 1000, 5
NOT_EMPTY: Json = {"type": "length", "min": 1}


def answerable() -> list[Json]:
    path = FOLDER / "mtrag.jsonl"
    if not path.is_file():
        sys.exit(f"{path} is missing. Set BENCHMARK_DATA to the folder that holds it.")
    rows = map(json.loads, path.read_text("utf-8").splitlines())
    return [row for row in rows if row["answerability"] == "answerable"]


def rated(rows: Sequence[Json]) -> dict[str, list[Json]]:
    """Sort the models' answers by people's median ratings of faithfulness and completeness."""

    def worst(row: Json) -> float:
        return min(median(row["ratings"][c].values()) for c in ("faithfulness", "completeness"))

    answers = [row for row in rows if row["model"] != "reference"]
    return {
        "bad": [row for row in answers if worst(row) <= 2],
        "good": [row for row in answers if worst(row) == 4],
    }


def suggested_cases(bench: Bench, rows: Sequence[Json]) -> list[Json]:
    """Import each task with its reference, and return the cases with their suggestions."""
    tasks = [
        {"id": str(row["task"]), "expected_output": row["reference"]}
        | {name: row[name] for name in ("input", "history", "context")}
        for row in rows
        if row["model"] == "reference"
    ]
    bench.run("cases", "import", _written(bench.folder / "tasks.json", tasks))
    bench.run("cases", "suggest")
    kept = {*tasks[0], "scorers", "expected_contains"}
    return [{k: v for k, v in case.items() if k in kept} for case in bench.run("cases", "list")]


def failed(cases: Sequence[Json], answers: Sequence[Json], folder: Path) -> list[bool]:
    by_task = {case["id"]: case for case in cases}
    own = [by_task[str(row["task"])] | {"id": row["id"]} for row in answers]
    outputs = [{"id": row["id"], "output": row["output"]} for row in answers]
    recorded = f"recorded:{_written(folder / 'outputs.json', outputs)}"
    results = {r.id: r.status for r in evaluate(own, recorded, workspace=folder).cases}
    assert "error" not in results.values()
    return [results[row["id"]] == "fail" for row in answers]


def strength(bench: Bench, cases: Sequence[Json]) -> Json:
    found: Json = bench.run("cases", "strength", _written(bench.folder / "golden.json", cases))
    return found


def only(*kinds: str) -> Callable[[Json], Json]:
    """Return what keeps these of a case's checks. Every case keeps one that it is not empty."""

    def thin(case: Json) -> Json:
        scorers = [NOT_EMPTY, *(own for own in case.get("scorers", []) if own["type"] in kinds)]
        phrases = case.get("expected_contains", []) if "number" in kinds else []
        return case | {"scorers": scorers, "expected_contains": phrases}

    return thin


def on_a_share(share: float) -> Callable[[Json], Json]:
    return lambda case: case if Random(case["id"]).random() < share else only()(case)


THINNINGS = {
    "Every suggestion": on_a_share(1),
    "Suggestions on three cases in four": on_a_share(0.75),
    "On half": on_a_share(0.5),
    "On one in four": on_a_share(0.25),
    "`consistent` and the facts": only("consistent", "number"),
    "`grounded` alone": only("grounded"),
    "The facts alone": only("number"),
    "Only that it is not empty": only(),
}


def real_answers(cases: Sequence[Json], answers: dict[str, list[Json]], folder: Path) -> None:
    rows = []
    for kind, own in answers.items():
        outcomes = list(zip(own, failed(cases, own, folder), strict=True))
        unread = [(row, hit) for row, hit in outcomes if row["task"] % 2]
        rates = (
            stats.rate(sum(hit for _, hit in some), [row["task"] for row, _ in some])
            for some in (outcomes, unread)
        )
        rows.append((f"{kind.capitalize()} answers that fail", *rates))
    print_table(("", "All tasks", "Odd-numbered tasks"), rows)


def thinned(bench: Bench, cases: Sequence[Json], bad: Sequence[Json]) -> None:
    rows = []
    for name, thin in THINNINGS.items():
        own = list(map(thin, cases))
        rows.append(
            (name, strength(bench, own)["score"], sum(failed(own, bad, bench.folder)) / len(bad))
        )
    print_table(
        ("Checks", "Strength", "Bad answers caught"),
        [(n, f"{s:.0%}", f"{c:.0%}") for n, s, c in rows],
    )
    print(f"Pearson's r: {correlation([row[1] for row in rows], [row[2] for row in rows]):.2f}")


def speed(bench: Bench, cases: Sequence[Json]) -> None:
    """Time whole commands on rule checks, in turn."""
    rules = [only("number")(case) for case in cases]
    many = [rules[n % len(rules)] | {"id": f"case-{n}"} for n in range(MADE_UP_CASES)]
    outputs = [{"id": case["id"], "output": case["expected_output"]} for case in many]
    golden = _written(bench.folder / "many.json", many)
    target = f"recorded:{_written(bench.folder / 'recorded.json', outputs)}"
    commands = ("cases", "strength", golden), ("run", golden, "--target", target)
    times: list[list[float]] = [[], []]
    for _ in range(TIMED_RUNS):
        for own, command in zip(times, commands, strict=True):
            start = time.perf_counter()
            bench.run(*command)
            own.append(time.perf_counter() - start)
    ours, run = map(median, times)
    print(f"{MADE_UP_CASES:,} cases: {ours:.1f} s, {ours / run:.1f} times a run's {run:.1f} s.")


def _written(path: Path, document: object) -> Path:
    path.write_text(json.dumps(document), "utf-8")
    return path


def main() -> None:
    rows = answerable()
    with scratch() as folder:
        bench, answers = Bench(folder), rated(rows)
        cases = suggested_cases(bench, rows)
        real_answers(cases, answers, folder)
        found = strength(bench, cases)
        counts = [
            (f, c["planted"], c["caught"], f"{c['score']:.1%}")
            for f, c in found["by_fault"].items()
        ]
        print_table(("Fault", "Planted", "Caught", "Share"), counts)
        for flaw in ("brittle", "failing_good"):
            print(f"{flaw}: {sum(bool(case[flaw]) for case in found['cases'])} of {len(cases)}")
        thinned(bench, cases, answers["bad"])
        speed(bench, cases)


if __name__ == "__main__":
    main()
