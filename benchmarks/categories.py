"""How well logs are filed: from a team's examples, and from answers to the queue alone."""

import csv
import sys
from collections import Counter
from collections.abc import Sequence
from statistics import mean

from benchmarks.datasets import (
    CREDITS,
    FOLDER,
    SEEDS,
    Bench,
    Row,
    curekart,
    load,
    print_table,
    scratch,
    skewed,
)

OUT_OF_SCOPE = "NO_NODES_DETECTED"
LABELS = {"banking77": 200, "clinc150": 400}
AT_A_TIME = 20


def from_examples() -> None:
    traffic = curekart("test")
    with scratch() as folder:
        bench = Bench(folder)
        bench.import_rows(traffic)
        bench.run("categories", "import", FOLDER / "curekart_train.csv")
        filed = list(zip(traffic, bench.run("logs", "list"), strict=True))
    nearest = [log["nearest_category"] == r.label for r, log in filed if r.label != OUT_OF_SCOPE]
    overall = [(log["category"] or OUT_OF_SCOPE) == row.label for row, log in filed]
    rows = [
        ("Nearest category, in scope", len(nearest), f"{mean(nearest):.1%}", "85%"),
        ("All, with none as out of scope", len(overall), f"{mean(overall):.1%}", "73%"),
    ]
    print_table(("Curekart (Arora et al. 2020)", "Messages", "Right", "Target"), rows)


def answer_queue(bench: Bench, log: Sequence[Row], labels: int) -> dict[str, float]:
    """Answer the queue truthfully. Categories get numbers for names, which give nothing away."""
    numbers = {label: f"c{n}" for n, label in enumerate(Counter(row.label for row in log))}
    truth, asked = {row.id: numbers[row.label] for row in log}, list[str]()
    bench.import_rows(log)
    while len(asked) < labels:
        batch = [each["id"] for each in bench.run("categories", "next", "--size", AT_A_TIME)]
        with (path := bench.folder / "answers.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("id", "category"), *((n, truth[n]) for n in batch)])
        bench.run("categories", "label", path, "--reviewer", "benchmark")
        asked += batch
    right = {
        each["id"]: each["category"] == truth[each["id"]] for each in bench.run("logs", "list")
    }
    unlabelled = mean(right[name] for name in right.keys() - asked)
    estimate = bench.run("categories", "status")["accuracy"]
    return {
        "found": len({truth[name] for name in asked}) / len(numbers),
        "right": mean(right.values()),
        "unlabelled": unlabelled,
        "estimate": estimate["rate"],
        "holds": estimate["low"] <= unlabelled <= estimate["high"],
    }


def from_queue(seeds: Sequence[int]) -> None:
    rows = []
    for name, labels in LABELS.items():
        data = load(name)
        with scratch() as folder:
            runs = [answer_queue(Bench(folder, f"s{n}"), skewed(data, n), labels) for n in seeds]
        means = (f"{mean(run[key] for run in runs):.1%}" for key in list(runs[0])[:-1])
        held = f"{sum(run['holds'] for run in runs)} of {len(runs)}"
        rows.append((CREDITS[name], labels, *means, held))
    figures = "Intents found", "Filed right", "Of the unlabelled", "Its estimate", "In the interval"
    print_table(("Data", "Labels", *figures), rows)


if __name__ == "__main__":
    from_examples()
    print()
    from_queue([int(seed) for seed in sys.argv[1:]] or SEEDS)
