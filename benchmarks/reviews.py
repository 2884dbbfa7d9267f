"""What reviewing a run's answers achieves, with people's published labels as the reviewer.

On EVOUNA (Wang et al. 2023), two systems' failures are reviewed and the repairs accepted, and a
third system is scored before and after. On MTRAG (Katsis et al. 2025), Llama replaces GPT-4o, and
the queue of changed answers is worked through by people's ratings.
"""

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from benchmarks.checks import (
    CHAT_SYSTEMS,
    Json,
    Table,
    evouna_cases,
    mtrag_cases,
    rate_of,
    worst_rating,
)
from benchmarks.datasets import json_lines, print_table, scratch
from evalcore import evaluate, open_suite
from evalcore.core.results import Results
from evalcore.formats.baseline import Baseline
from evalcore.formats.tables.table import Table as File
from evalcore.workspace.suite import Suite

ACCEPTABLE_RATING = 3


def verdict(is_fine: bool) -> Literal["pass", "fail"]:
    return "pass" if is_fine else "fail"


def suite_of(cases: Sequence[Json], folder: Path) -> Suite:
    """Start a suite in which these cases are approved, and in the dev split."""
    suite = open_suite(workspace=folder, reviewer="benchmark")
    usable = [case | {"split": "dev"} for case in cases]
    suite.files.import_cases(File(Path("cases.json"), json.dumps(usable).encode()))
    suite.cases.approve([case["id"] for case in cases])
    return suite


def approved(suite: Suite) -> list[Json]:
    return [case.to_json() for case in suite.cases.dev()]


def run(
    suite: Suite, outputs: Mapping[str, str], baseline: Results | None = None
) -> tuple[int, Results]:
    """Score recorded outputs, and store the run."""
    path, earlier = suite.folder / "outputs.json", suite.folder / "baseline.json"
    path.write_text(json.dumps([{"id": name, "output": text} for name, text in outputs.items()]))
    if baseline:
        Baseline.of(baseline).save(earlier)
    results = evaluate(
        approved(suite),
        f"recorded:{path}",
        workspace=suite.folder / "ci",
        baseline=baseline and earlier,
    )
    return suite.runs.import_file(results.model_dump_json().encode(), "results.json"), results


def repairs(pairs: Sequence[tuple[Json, Json]], third: str) -> Table:
    """Review the failures of the other two chat systems, and measure the checks on the third."""
    rows = {case["id"]: row["answers"] for case, row in pairs}

    def errors(cases: Sequence[Json]) -> list[object]:
        # Without the verdicts themselves, so that only the repaired checks count.
        given = [(case | {"judged_answers": []}, rows[case["id"]][third]) for case in cases]
        return [
            rate_of(not correct, [(c, a["output"]) for c, a in given if a["correct"] == correct])
            for correct in (True, False)
        ]

    with scratch() as folder:
        suite, reviewed, accepted = suite_of([case for case, _ in pairs], folder), 0, 0
        before = errors(approved(suite))
        for system in (each for each in CHAT_SYSTEMS if each != third):
            number, results = run(
                suite, {name: row[system]["output"] for name, row in rows.items()}
            )
            verdicts = [
                {"id": r.id, "verdict": verdict(rows[r.id][system]["correct"])}
                for r in results.cases
                if r.status == "fail"
            ]
            report = suite.runs.review(number, File(Path("v.json"), json.dumps(verdicts).encode()))
            suite.cases.approve(list(report.repairs))
            reviewed, accepted = reviewed + len(verdicts), accepted + len(report.repairs)
        after = errors(approved(suite))
    return [
        (f"EVOUNA, {third}: failures reviewed, repairs accepted", f"{reviewed}, {accepted}"),
        (f"EVOUNA, {third}: right answers that fail", f"{before[0]} to {after[0]}"),
        (f"EVOUNA, {third}: wrong answers that pass", f"{before[1]} to {after[1]}"),
    ]


def swap(rows: Sequence[Json]) -> Table:
    """Replace GPT-4o by Llama. An answer is fine if both of its median ratings are 3 or more."""
    cases = mtrag_cases(rows)
    old, new = (
        {cases[r["task"]]["id"]: r for r in rows if r["task"] in cases and model in r["model"]}
        for model in ("gpt", "llama")
    )
    was_fine, is_fine = (
        {name: worst_rating(row) >= ACCEPTABLE_RATING for name, row in side.items()}
        for side in (old, new)
    )
    with scratch() as folder:
        suite, keys = suite_of(list(cases.values()), folder), 0
        _, baseline = run(suite, {name: row["output"] for name, row in old.items()})
        number, results = run(suite, {name: row["output"] for name, row in new.items()}, baseline)
        while answer := (state := suite.runs.take_next_answer(number)).answer:
            name = answer.result.id
            keys += 1
            if answer.result.old_response and answer.old_verdict != verdict(was_fine[name]):
                suite.runs.judge_answer(number, name, verdict(was_fine[name]), old=True)
                keys += 1
            if suite.runs.judge_answer(number, name, verdict(is_fine[name])):
                suite.cases.approve([name])
                keys += 1
    changes = results.gate.changes if results.gate else {}
    scored = [each.id for each in results.cases]
    worse = sum(was_fine[name] and not is_fine[name] for name in scored)
    better = sum(is_fine[name] and not was_fine[name] for name in scored)
    return [
        ("MTRAG: cases, answers read, keys", f"{len(scored)}, {state.result.read}, {keys}"),
        (
            "MTRAG: worse and better, by the checks",
            f"{len(changes['broke'])}, {len(changes['fixed'])}",
        ),
        ("MTRAG: worse, as reviewed", state.result.worse),
        ("MTRAG: better, as reviewed", state.result.better),
        ("MTRAG: worse and better, by all ratings", f"{worse}, {better}"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["evouna", "mtrag"])
    parser.add_argument("--third", nargs="+", default=CHAT_SYSTEMS, choices=CHAT_SYSTEMS)
    options, table = parser.parse_args(), Table()
    if "evouna" in options.sets:
        pairs = evouna_cases(json_lines("evouna_nq")[1::2])
        table += [row for third in options.third for row in repairs(pairs, third)]
    if "mtrag" in options.sets:
        table += swap(json_lines("mtrag"))
    print_table(("Measure", "Result"), table)


if __name__ == "__main__":
    main()
