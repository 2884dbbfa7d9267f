"""Scoring production logs: matching them to cases, flagging a drop, and the time that it takes.

The questions and people's verdicts are EVOUNA's (Wang et al. 2023). The rewordings are by rule.
"""

import argparse
import json
import random
import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.datasets import OPENERS, Bench, json_lines, print_table, run_recorded, scratch
from benchmarks.reviews import suite_of
from evalcore.core import stats
from evalcore.workspace.production.quality import WEEK, WEEKS_COMPARED, LogScore, find_drops
from evalcore.workspace.production.scoring import OF_CASE

CASES, LOGS_A_WEEK, WEEKS = 300, 300, 12
SYNONYMS = {
    "sings": "performs", "plays": "portrays", "movie": "film", "start": "begin",
    "come out": "get released", "biggest": "largest", "wrote": "authored", "located": "situated",
}  # fmt: skip


def reworded(question: str, chance: random.Random) -> str:
    """Add an opener and a question mark, use a synonym if there is one, and sometimes mistype."""
    for word, synonym in SYNONYMS.items():
        question = re.sub(rf"\b{word}\b", synonym, question)
    if chance.random() < 0.2:
        word = max(question.split(), key=len)
        question = question.replace(word, word[:2] + word[3:])
    return f"{chance.choice([*OPENERS, 'Can you tell me', ''])} {question}?".strip()


def matching(rewordings: Path | None) -> None:
    rows, chance = json_lines("evouna_nq"), random.Random(0)
    own, others = rows[:CASES], rows[CASES : 2 * CASES]
    given = json.loads(rewordings.read_bytes()) if rewordings else {}
    cases = [
        {"id": row["id"], "input": row["input"], "expected_facts": [fact]}
        for row in own
        for fact in [{"fact": row["short_answers"][0], "also": row["short_answers"][1:]}]
    ]
    answers = {row["id"]: row["answers"]["gpt4"] for row in (*own, *others)}
    logs = [
        {"id": row["id"], "input": given.get(row["id"]) or reworded(row["input"], chance)}
        | {"output": answers[row["id"]]["output"]}
        for row in (*own, *others)
    ]
    with scratch() as folder:
        suite = suite_of(cases, folder)
        suite.logs.add(logs)
        scored = suite.production.score().to_json()["logs"]
    met = [log for log in scored if log["case"] == log["id"]]
    in_run = run_recorded(cases, [answers[case["id"]]["output"] for case in cases])
    statuses = {case["id"]: result.status for case, result in zip(cases, in_run, strict=True)}

    def accuracy(status_of: Callable[[dict[str, str]], str]) -> stats.Rate:
        hits = sum((status_of(log) == "pass") == answers[log["id"]]["correct"] for log in met)
        return stats.share(hits, len(met))

    figures = {
        "Logs that meet their case": stats.share(len(met), CASES),
        "Logs that meet a wrong case": stats.share(len(scored) - len(met), len(logs)),
        "Verdicts that agree with people": accuracy(lambda log: log["status"]),
        "The same answers in a run": accuracy(lambda log: statuses[log["id"]]),
    }
    print_table(("Measure", "Rate"), figures.items())


def quarter(rate: float, drop: float, chance: random.Random) -> list[bool]:
    """Simulate twelve weeks, the last with a lower rate. Return whether each week is flagged."""
    start, logs, flags = datetime(2026, 1, 5, tzinfo=UTC), list[LogScore](), []
    for week in range(WEEKS):
        for number in range(LOGS_A_WEEK):
            at = start + WEEK * week + timedelta(days=7 * number / LOGS_A_WEEK)
            status = "pass" if chance.random() < rate - drop * (week == WEEKS - 1) else "fail"
            outcomes = {OF_CASE: {"version": "", "judge": None, "status": status}}
            scored_on = (start + WEEK * (week + 1)).date()
            logs.append(LogScore(at, scored_on, str(at), str(number % 5), status, outcomes))
        if not drop or week == WEEKS - 1:
            flags.append(bool(find_drops(logs[-LOGS_A_WEEK * (1 + WEEKS_COMPARED) :])))
    return flags


def drops(quarters: int) -> None:
    rows = []
    for rate in 0.95, 0.9, 0.8, 0.7:
        chance = random.Random(0)
        flagged = sum(quarter(rate, 0.1, chance)[-1] for _ in range(quarters))
        alarms = sum(any(quarter(rate, 0, chance)) for _ in range(quarters))
        rows.append((f"{rate:.0%}", *(stats.share(n, quarters) for n in (flagged, alarms))))
    print_table(("Pass rate", "A 10-point drop is flagged", "Steady quarters with an alarm"), rows)


def speed(workspace: Path) -> None:
    """Time `logs score` in a workspace that has logs and rule checks, with a new seed each time."""
    bench = Bench(workspace.resolve())
    for seed in range(3):
        started = time.perf_counter()
        scored = bench.run("logs", "score", "--seed", seed)["scored"]
        print(f"{scored:,} logs scored in {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["matching", "drops", "speed"])
    parser.add_argument("path", nargs="?", type=Path, help="Rewordings by id, or a workspace.")
    parser.add_argument("--quarters", type=int, default=200)
    options = parser.parse_args()
    if options.measure == "drops":
        drops(options.quarters)
    else:
        {"matching": matching, "speed": speed}[options.measure](options.path)
