"""The screen for changed meaning against people's scores, and the local paraphraser through it."""

import csv
import json
import random
import time

from benchmarks.datasets import CREDITS, FOLDER, Bench, load, print_table, scratch
from evalcore.core import stats
from evalcore.workspace.proposals import variations
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.workspace import Workspace

SAME_FROM = 4
"""In SemEval's scale, 4 means that only unimportant details differ."""
CASES = 50


def screen_quality(bench: Bench) -> None:
    with (FOLDER / "sts2016_questions.csv").open(encoding="utf-8", newline="") as file:
        pairs = list(csv.DictReader(file))
    suite = open_store(Workspace(bench.folder))
    changed = [float(pair["score"]) < SAME_FROM for pair in pairs]
    doubts = [variations.meaning_changes(suite, pair["text_a"], pair["text_b"]) for pair in pairs]
    screens = {
        "The whole screen": [bool(found) for found in doubts],
        "Its similarity test alone": [any("meaning" in d for d in found) for found in doubts],
        "Warning about every pair": [True] * len(pairs),
    }
    rows = []
    for name, warned in screens.items():
        right = sum(a and b for a, b in zip(warned, changed, strict=True))
        rows.append((name, stats.share(right, sum(warned)), stats.share(right, sum(changed))))
    print_table(("Finding a changed meaning", "Precision", "Recall"), rows)
    print(f"\n{len(pairs)} question pairs, scored by the annotators of SemEval 2016.\n")


def paraphraser(bench: Bench) -> None:
    rows = random.Random(0).sample(load("banking77"), CASES)
    cases = [{"id": row.id, "input": row.text.strip(), "split": "dev"} for row in rows]
    (bench.folder / "cases.json").write_text(json.dumps(cases), encoding="utf-8")
    bench.run("cases", "import", "cases.json")
    bench.run("cases", "approve", "--all", "--reviewer", "benchmark")
    started = time.perf_counter()
    done = bench.run("cases", "vary", *(row.id for row in rows))
    seconds, said = time.perf_counter() - started, {case["id"]: case["input"] for case in cases}
    for case in bench.run("cases", "list", "--status", "pending"):
        print(f"{said[case['metadata']['variation']['parent']]!r} -> {case['input']!r}")
    passed = stats.share(len(done["proposed"]) - done["doubted"], CASES)
    row = passed, done["doubted"], done["copies"], len(done["skipped"]), f"{seconds:.0f} s"
    print_table(("Passed the screen", "Warned about", "Copies", "No answer", "Time"), [row])
    print(f"\n{CASES} cases of {CREDITS['banking77']}, paraphrased by the default local model.")


def main() -> None:
    with scratch() as folder:
        screen_quality(Bench(folder))
        paraphraser(Bench(folder))


if __name__ == "__main__":
    main()
