"""How the time to approve near-duplicates grows, on cases that differ only in an order number.

The whole command is timed, and so is the approval alone, in a process that has loaded the encoder.
"""

import json
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from itertools import count, islice, product
from pathlib import Path
from statistics import median

from sqlalchemy import func, select

from benchmarks.datasets import Bench, print_table, scratch
from evalcore.formats.tables.table import Table
from evalcore.workspace.review.queue import approve_many
from evalcore.workspace.store.suites import SuiteStore, open_store
from evalcore.workspace.store.tables import LinkRow
from evalcore.workspace.store.workspace import Workspace
from evalcore.workspace.sync.importer import import_cases

FEW, MANY = 300, 3000
ROUNDS, WARM_UP = 3, 10
ORDER_NUMBERS = count(100_000)
"""No number is used twice, since a process remembers vectors."""


def by_command(suite: SuiteStore) -> None:
    Bench(suite.folder).run("cases", "approve", "--all", "--reviewer", "benchmark")


def in_process(suite: SuiteStore) -> None:
    approve_many(suite, None, "benchmark")


def measure(approve: Callable[[SuiteStore], None], size: int) -> tuple[float, int]:
    """Return the seconds that approving so many new cases takes, and the links stored."""
    cases = [
        {"id": f"order-{n}", "input": f"Where is my order {n}?", "expected_contains": [str(n)]}
        for n in islice(ORDER_NUMBERS, size)
    ]
    with scratch() as folder, closing(Workspace(folder)) as workspace:
        suite = open_store(workspace)
        import_cases(suite, Table(Path("cases.json"), json.dumps(cases).encode()), "benchmark")
        started = time.perf_counter()
        approve(suite)
        seconds = time.perf_counter() - started
        with suite.reading() as session:
            return seconds, session.execute(select(func.count(LinkRow.key))).scalar_one()


def main() -> None:
    measure(in_process, WARM_UP)
    ways = {"The command": by_command, "The approval alone": in_process}
    times, links = defaultdict(list), {}
    for _, way, size in product(range(ROUNDS), ways, (FEW, MANY)):
        seconds, links[size] = measure(ways[way], size)
        times[way, size].append(seconds)
    rows = []
    for way in ways:
        few, many = median(times[way, FEW]), median(times[way, MANY])
        rows.append((way, f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}"))
    rows.append(("Links stored", f"{links[FEW]:,}", f"{links[MANY]:,}", ""))
    print_table(("", f"{FEW:,} cases", f"{MANY:,} cases", "Ratio"), rows)
    print(f"\nTimes are medians of {ROUNDS}. The target is a ratio of at most 12.")


if __name__ == "__main__":
    main()
