"""The time to reclassify 100,000 logs after one correction, against building their topics."""

import csv
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from benchmarks.datasets import Bench, large, load, print_table, scratch

SIZE, CORRECTIONS, EXAMPLES = 100_000, 3, 8


def seconds(bench: Bench, *arguments: object) -> float:
    start = time.perf_counter()
    bench.run(*arguments)
    return time.perf_counter() - start


def written(path: Path, rows: Iterable[Sequence[str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def main() -> None:
    log, by_label = large(SIZE, 0), dict[str, list[str]]()
    for row in load("banking77"):
        by_label.setdefault(row.label, []).append(row.text)
    examples = [(label, text) for label, texts in by_label.items() for text in texts[:EXAMPLES]]
    with scratch() as folder:
        bench = Bench(folder)
        bench.import_rows(log)
        times = {"Building the topics": seconds(bench, "topics", "build")}
        listed = written(folder / "list.csv", [("category", "example"), *examples])
        times[f"Importing {len(examples)} examples"] = seconds(
            bench, "categories", "import", listed
        )
        assigned = {each["id"]: each["category"] for each in bench.run("logs", "list")}
        wrong = [row for row in log if assigned[row.id] not in (row.label, None)]
        corrections = (
            written(folder / "label.csv", [("id", "category"), (row.id, row.label)])
            for row in wrong[:CORRECTIONS]
        )
        times["Reclassifying after a correction"] = median(
            seconds(bench, "categories", "label", path, "--reviewer", "r") for path in corrections
        )
    build = times["Building the topics"]
    rows = [(work, f"{s:.1f} s", f"{s / build:.2f}") for work, s in times.items()]
    print_table(("Work", "Time", "Against the build"), rows)


if __name__ == "__main__":
    main()
