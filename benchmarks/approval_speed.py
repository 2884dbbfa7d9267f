"""How the time to approve near-duplicates grows, on cases that differ only in an order number.

The time is that of the approval alone, with the encoder loaded and none of the cases encoded.
"""

import json
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from sqlalchemy import func, select

from benchmarks.datasets import print_table, scratch
from evalcore.files.tables.table import Table
from evalcore.golden.exchange.importer import import_cases
from evalcore.golden.review.queue import approve_many
from evalcore.store.suites import open_suite
from evalcore.store.tables import LinkRow
from evalcore.store.workspace import Workspace

SIZES = 300, 3000
ROUNDS, WARM_UP = 3, 10
FIRST_ORDER = 100_000


def measure(orders: range) -> tuple[float, int]:
    """Return the seconds that approving a case for each order takes, and the links stored."""
    cases = [
        {"id": f"order-{n}", "input": f"Where is my order {n}?", "expected_contains": [str(n)]}
        for n in orders
    ]
    with scratch() as folder, closing(Workspace(folder, url="")) as workspace:
        suite = open_suite(workspace)
        import_cases(suite, Table(Path("cases.json"), json.dumps(cases).encode()), "benchmark")
        started = time.perf_counter()
        approve_many(suite, None, "benchmark")
        seconds = time.perf_counter() - started
        with suite.reading() as session:
            return seconds, session.execute(select(func.count(LinkRow.key))).scalar_one()


def main() -> None:
    measure(range(WARM_UP))
    runs: dict[int, list[tuple[float, int]]] = {size: [] for size in SIZES}
    first = FIRST_ORDER
    for size in SIZES * ROUNDS:
        runs[size].append(measure(range(first, first + size)))
        first += size  # New numbers, since the process remembers vectors.
    seconds = {size: median(taken for taken, _ in runs[size]) for size in SIZES}
    print_table(
        ("Cases", f"Time, median of {ROUNDS}", "Most links"),
        [
            (f"{size:,}", f"{seconds[size]:.2f} s", f"{max(links for _, links in runs[size]):,}")
            for size in SIZES
        ],
    )
    few, many = SIZES
    print(f"\n{many:,} take {seconds[many] / seconds[few]:.1f} times as long as {few:,}.")
    print("The target is at most 12.")


if __name__ == "__main__":
    main()
