"""Whether held-out cases have near-duplicates in dev, after two batches of approvals.

Leaks are judged by stock all-MiniLM-L6-v2, not by the quantised copy that makes the split.
"""

import json
import random
from collections.abc import Sequence
from statistics import mean

import numpy as np

from benchmarks.datasets import CREDITS, SEEDS, Bench, Row, load, print_table, scratch
from benchmarks.topic_speed import STOCK_MODEL
from evalcore.models.encoders import embed
from evalcore.models.vectors import Vectors

CASES = 1000
NEAR = 0.90
HELD_OUT = 0.2


def approve(bench: Bench, rows: Sequence[Row]) -> tuple[set[str], set[str]]:
    """Import and approve a batch. Return the ids that are then in dev, and held out."""
    batch, export = bench.folder / "batch.json", bench.folder / bench.suite
    cases = [{"id": row.id, "input": row.text, "category": row.label} for row in rows]
    batch.write_text(json.dumps(cases), encoding="utf-8")
    bench.run("cases", "import", batch)
    bench.run("cases", "approve", "--all", "--reviewer", "benchmark")
    bench.run("export", export)
    dev, held = (
        {case["id"] for case in json.loads((export / name).read_bytes())}
        for name in ("golden.json", "holdout.json")
    )
    return dev, held


def leaks(vectors: Vectors, held: Sequence[bool]) -> int:
    mask = np.array(held)
    return int(((vectors[mask] @ vectors[~mask].T).max(axis=1) >= NEAR).sum())


def measure(bench: Bench, seed: int) -> tuple[int, int, int, int]:
    """Return the cases held out, leaked, moved out of dev, and leaked by a random split."""
    chance = random.Random(seed)
    rows = chance.sample(load("banking77"), CASES)
    first_dev, _ = approve(bench, rows[: CASES // 2])
    dev, held = approve(bench, rows[CASES // 2 :])
    if len(dev | held) != CASES:
        raise SystemExit(f"Only {len(dev | held)} of {CASES} cases were exported.")
    vectors = embed([row.text for row in rows], STOCK_MODEL, bench.folder)
    by_lot = [place < HELD_OUT * CASES for place in chance.sample(range(CASES), CASES)]
    ours = leaks(vectors, [row.id in held for row in rows])
    return len(held), ours, len(first_dev & held), leaks(vectors, by_lot)


def main() -> None:
    with scratch() as folder:
        results = [measure(Bench(folder, f"seed-{seed}"), seed) for seed in SEEDS]
    lots = [by_lot / (HELD_OUT * CASES) for *_, by_lot in results]
    print_table(
        ("Seed", "Held out", "Leaked", "Moved from dev", "Leaked by a random split"),
        [
            (seed, f"{held / CASES:.1%}", leaked, moved, f"{lot:.1%}")
            for seed, (held, leaked, moved, _), lot in zip(SEEDS, results, lots, strict=True)
        ],
    )
    print(f"\n{CASES:,} cases of {CREDITS['banking77']}. A random split leaks {mean(lots):.1%}.")
    print("The target is no leak, no move, and 17% to 23% held out.")


if __name__ == "__main__":
    main()
