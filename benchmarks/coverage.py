"""How many true intents a proposal reaches on skewed traffic, and how much traffic they hold."""

import random
from collections import defaultdict
from collections.abc import Sequence
from statistics import mean

from sklearn.cluster import KMeans

from benchmarks.datasets import CREDITS, SEEDS, Bench, Row, load, print_table, scratch, skewed
from evalcore.models.encoders import FAST, embed

CASES = {"banking77": 100, "clinc150": 200}
MIX = "typical=75,edge=25"


def proposed(bench: Bench, log: Sequence[Row], size: int, seed: int) -> list[Row]:
    bench.import_rows(log)
    bench.run("topics", "build", "--seed", seed)
    bench.run("cases", "propose", "--size", size, "--mix", MIX, "--seed", seed)
    by_id = {row.id: row for row in log}
    return [by_id[case["log_id"]] for case in bench.run("cases", "list")]


def nearest_to_centres(bench: Bench, log: Sequence[Row], size: int, seed: int) -> list[Row]:
    """The usual recipe: a k-means cluster for each case, and the log nearest to its centre."""
    vectors = embed([row.text for row in log], FAST, bench.folder)
    distances = KMeans(size, random_state=seed).fit_transform(vectors)
    return [log[row] for row in distances.argmin(axis=0)]


def reach(cases: Sequence[Row], log: Sequence[Row]) -> tuple[float, float]:
    """Return the share of the intents that have a case, and those intents' share of the logs."""
    reached = {case.label for case in cases}
    intents = {row.label for row in log}
    return len(reached) / len(intents), mean(row.label in reached for row in log)


def measure(name: str, size: int) -> list[tuple[object, ...]]:
    rows, scores = load(name), defaultdict(list)
    with scratch() as folder:
        for seed in SEEDS:
            bench, log = Bench(folder, f"seed-{seed}"), skewed(rows, seed)
            scores["evalcore"].append(reach(proposed(bench, log, size, seed), log))
            scores["k-means"].append(reach(nearest_to_centres(bench, log, size, seed), log))
            scores["random"].append(reach(random.Random(seed).sample(log, size), log))
    table: list[tuple[object, ...]] = []
    for method, pairs in scores.items():
        intents, traffic = zip(*pairs, strict=True)
        spread = f"{min(intents):.1%} to {max(intents):.1%}"
        means = f"{mean(intents):.1%}", spread, f"{mean(traffic):.1%}"
        table.append((CREDITS[name], size, method, *means))
    return table


def main() -> None:
    rows = [row for name, size in CASES.items() for row in measure(name, size)]
    print_table(("Data", "Cases", "Method", "Intents reached", "Range", "Their traffic"), rows)
    print(f"\nMeans of {len(SEEDS)} seeds. The target is 76% of intents, holding 88% of traffic.")


if __name__ == "__main__":
    main()
