"""How well the keyless judge agrees with people, on a sample of NQ301 (Kamalloo et al. 2023).

The data set has people's labels and GPT-4's verdicts for answers to open questions.
"""

import argparse
import csv
import random
import time
from statistics import mean

from sklearn.metrics import cohen_kappa_score

import evalcore
from benchmarks.datasets import FOLDER, print_table, scratch
from evalcore.core import stats

RUBRIC = "The candidate answer is correct."


def sample(size: int, seed: int) -> list[dict[str, str]]:
    with (FOLDER / "nq301.csv").open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["judge_verdict"] in ("pass", "fail")]
    return random.Random(seed).sample(rows, size)


def verdicts(rows: list[dict[str, str]], judge: str) -> list[str]:
    cases = [
        {
            "id": row["id"],
            "input": row["input"],
            "expected_output": row["reference"],
            "rubric": RUBRIC,
        }
        for row in rows
    ]
    with scratch() as folder:
        outputs = folder / "outputs.csv"
        with outputs.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "output"), *((r["id"], r["output"]) for r in rows)])
        results = evalcore.evaluate(cases, f"recorded:{outputs}", judge=judge, workspace=folder)
    return [case.status for case in results.cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judge", default="local:google/flan-t5-base")
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="prompts are tried on 10 and up")
    options = parser.parse_args()
    rows = sample(options.rows, options.seed)
    verdicts(rows[:1], options.judge)  # Loading the model is not timed.
    started = time.perf_counter()
    judges = {options.judge: verdicts(rows, options.judge)}
    seconds = time.perf_counter() - started
    judges["GPT-4, as recorded"] = [row["judge_verdict"] for row in rows]
    people, table = [row["human_label"] for row in rows], []
    for name, given in judges.items():
        agreed = sum(ours == theirs for ours, theirs in zip(given, people, strict=True))
        agreement = stats.rate(agreed, [row["group"] for row in rows])
        passes = mean(word == "pass" for word in given)
        table.append((name, agreement, f"{cohen_kappa_score(given, people):.2f}", f"{passes:.0%}"))
    print_table(("Judge", "Agreement with people", "Kappa", "Passes"), table)
    print(f"\nPeople pass {people.count('pass') / len(people):.0%}.", end=" ")
    print(f"{options.judge} gives {len(rows) / seconds:.1f} verdicts a second.")


if __name__ == "__main__":
    main()
