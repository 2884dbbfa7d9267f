"""How well `grounded` agrees with people, with no key and at its default threshold.

The data are BEGIN (Dziri et al. 2022), SummEdits (Laban et al. 2023) and MTRAG (Katsis et al.
2025). The constants were chosen on the even-numbered rows, documents and tasks, and this reports
the odd-numbered ones.
"""

import argparse
from collections.abc import Sequence
from statistics import median
from typing import Any

from benchmarks.datasets import json_lines, print_table, run_recorded
from evalcore.core import stats

Json = dict[str, Any]
FAITHFUL_FROM = 3


def labelled(name: str) -> list[Json]:
    """Read a set's answers. Each has `supported`, and a `group` whose parity gives its half."""
    rows = json_lines(name)
    if name == "begin_wow":
        return [row | {"group": number} for number, row in enumerate(rows)]
    if name == "summedits":
        return [
            row | {"group": int(row["id"].split("_")[-2]), "input": "Summarize."} for row in rows
        ]
    return [
        row
        | {"group": row["task"]}
        | {"supported": median(row["ratings"]["faithfulness"].values()) >= FAITHFUL_FROM}
        for row in rows
        if row["context"]
    ]


def error_rates(rows: Sequence[Json]) -> tuple[stats.Rate, stats.Rate]:
    """Return the rates of supported answers that don't pass, and of the others that pass."""
    question = "input", "history", "context"
    cases = [
        {name: row[name] for name in question if name in row} | {"scorers": [{"type": "grounded"}]}
        for row in rows
    ]
    results = run_recorded(cases, [row["output"] for row in rows])

    def mistakes(supported: bool) -> stats.Rate:
        own = [
            (row, r) for row, r in zip(rows, results, strict=True) if row["supported"] == supported
        ]
        wrong = sum(result.passed != supported for _, result in own)
        return stats.rate(wrong, [str(row["group"]) for row, _ in own])

    return mistakes(True), mistakes(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuning", action="store_true", help="report the other half")
    half, table = 0 if parser.parse_args().tuning else 1, []
    for name in "begin_wow", "summedits", "mtrag":
        failed, passed = error_rates([row for row in labelled(name) if row["group"] % 2 == half])
        table.append((name, f"{1 - (failed.value + passed.value) / 2:.3f}", failed, passed))
    print_table(("Data", "Balanced accuracy", "Supported, fail", "Unsupported, pass"), table)


if __name__ == "__main__":
    main()
