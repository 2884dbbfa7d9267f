"""How well suggested checks agree with people, with no key and default settings.

Checks are suggested from one good answer, and other answers to the same question are then scored.
The data are EVOUNA (Wang et al. 2023), RAGChecker (Ru et al. 2024), MTRAG (Katsis et al. 2025) and
model-written support answers. Constants were chosen on the even-numbered rows and tasks, and this
reports the odd-numbered ones.
"""

import argparse
import json
import resource
from collections.abc import Sequence
from pathlib import Path
from statistics import correlation, median
from typing import Any

from benchmarks.datasets import Bench, json_lines, print_table, run_recorded, scratch
from evalcore.core import stats
from evalcore.core.cases import CHECK_FIELDS

Json = dict[str, Any]
Table = list[tuple[str, object]]
SUPPORT_ANSWERS = Path(__file__).with_name("support_answers.jsonl")
CHAT_SYSTEMS = "gpt35", "gpt4", "newbing"


def with_suggestions(cases: Sequence[Json]) -> list[Json]:
    """Import cases that have a reference, and return them with their suggested checks."""
    numbered = [case | {"id": f"case-{number}"} for number, case in enumerate(cases)]
    with scratch() as folder:
        bench = Bench(folder)
        (folder / "cases.json").write_text(json.dumps(numbered), "utf-8")
        bench.run("cases", "import", "cases.json")
        bench.run("cases", "suggest")
        listed = {case["id"]: case for case in bench.run("cases", "list")}
    return [
        case | {k: v for k, v in listed[case["id"]].items() if k in CHECK_FIELDS}
        for case in numbered
    ]


def rate_of(passed: bool, answers: Sequence[tuple[Json, str]]) -> stats.Rate:
    """Return the share of (case, answer) pairs that pass, or that don't."""
    results = run_recorded([case for case, _ in answers], [answer for _, answer in answers])
    hits = sum(result.passed == passed for result in results)
    return stats.rate(hits, [case["id"] for case, _ in answers])


def evouna_cases(rows: Sequence[Json]) -> list[tuple[Json, Json]]:
    """Pair each question that ChatGPT got right with the case suggested from that answer."""
    rows = [row for row in rows if row["answers"]["chatgpt"]["correct"]]
    cases = [
        {"input": r["input"], "expected_output": r["answers"]["chatgpt"]["output"]} for r in rows
    ]
    return list(zip(with_suggestions(cases), rows, strict=True))


def evouna(rows: Sequence[Json]) -> Table:
    pairs = evouna_cases(rows)

    def answers(systems: Sequence[str], *, correct: bool) -> list[tuple[Json, str]]:
        given = ((case, row["answers"][name]) for case, row in pairs for name in systems)
        return [(case, each["output"]) for case, each in given if each["correct"] == correct]

    return [
        ("EVOUNA: right answers that fail", rate_of(False, answers(CHAT_SYSTEMS, correct=True))),
        ("EVOUNA: wrong answers that pass", rate_of(True, answers(CHAT_SYSTEMS, correct=False))),
        ("EVOUNA: terse right answers that fail", rate_of(False, answers(["fid"], correct=True))),
        *strength("EVOUNA", [case for case, _ in pairs]),
    ]


def ragchecker(rows: Sequence[Json]) -> Table:
    cases = with_suggestions(
        [{"input": r["input"], "expected_output": r["reference"]} for r in rows]
    )
    a, b = (
        [r.scores["facts"].score if "facts" in r.scores else 0 for r in results]
        for results in (run_recorded(cases, [row[side] for row in rows]) for side in "ab")
    )
    rated = [
        (y - x, each) for x, y, r in zip(a, b, rows, strict=True) for each in r["completeness"]
    ]
    return [
        ("RAGChecker: Pearson with completeness", f"{correlation(*zip(*rated, strict=True)):.3f}")
    ]


def support(rows: Sequence[Json]) -> Table:
    cases = with_suggestions([{"input": r["input"], "expected_output": r["good"]} for r in rows])

    def answers(kind: str, english: Sequence[bool]) -> list[tuple[Json, str]]:
        own = (
            (c, r) for c, r in zip(cases, rows, strict=True) if (r["language"] == "en") in english
        )
        return [(case, answer) for case, row in own for answer in row[kind]]

    return [
        ("Support: English rewordings that pass", rate_of(True, answers("right", [True]))),
        ("Support: other rewordings that pass", rate_of(True, answers("right", [False]))),
        ("Support: wrong answers that pass", rate_of(True, answers("wrong", [True, False]))),
    ]


def worst_rating(row: Json) -> float:
    """Return the lower of people's median ratings of faithfulness and completeness."""
    return min(median(row["ratings"][name].values()) for name in ("faithfulness", "completeness"))


def mtrag_cases(rows: Sequence[Json]) -> dict[int, Json]:
    """Return the case of each answerable task, with the checks suggested from its reference."""
    tasks = [r for r in rows if r["model"] == "reference" and r["answerability"] == "answerable"]
    question = "input", "history", "context"
    cases = [{k: r[k] for k in question} | {"expected_output": r["reference"]} for r in tasks]
    return dict(zip((row["task"] for row in tasks), with_suggestions(cases), strict=True))


def mtrag(rows: Sequence[Json]) -> Table:
    cases = mtrag_cases(rows)
    rated = [row for row in rows if row["task"] in cases and row["model"] != "reference"]
    good = [(cases[row["task"]], row["output"]) for row in rated if worst_rating(row) == 4]
    bad = [(cases[row["task"]], row["output"]) for row in rated if worst_rating(row) <= 2]
    return [
        ("MTRAG: good answers that fail", rate_of(False, good)),
        ("MTRAG: bad answers that fail", rate_of(False, bad)),
        *strength("MTRAG", list(cases.values())),
    ]


def strength(name: str, cases: Sequence[Json]) -> Table:
    """Measure `cases strength` as a whole command, in a new workspace."""
    with scratch() as folder:
        (folder / "golden.json").write_text(json.dumps(cases), "utf-8")
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        found = Bench(folder).run("cases", "strength", "golden.json")
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return [
        (f"{name}: planted faults caught", f"{found['caught']} of {found['planted']}"),
        (f"{name}: CPU seconds of strength for a case", f"{seconds / len(cases):.3f}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["support", "evouna", "ragchecker", "mtrag"])
    parser.add_argument("--tuning", action="store_true", help="report the other half")
    options = parser.parse_args()
    half = 0 if options.tuning else 1
    measures = {
        "support": lambda: support(json_lines(SUPPORT_ANSWERS)[half::2]),
        "evouna": lambda: evouna(json_lines("evouna_nq")[half::2]),
        "ragchecker": lambda: ragchecker(json_lines("ragchecker")[half::2]),
        "mtrag": lambda: mtrag([row for row in json_lines("mtrag") if row["task"] % 2 == half]),
    }
    print_table(("Measure", "Result"), [row for name in options.sets for row in measures[name]()])


if __name__ == "__main__":
    main()
