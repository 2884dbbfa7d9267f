"""The time to file 100,000 logs again after one correction, against building their topics."""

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
        bench, exact = Bench(folder), Bench(folder / "exact")
        exact.folder.mkdir()
        bench.import_rows(log)
        exact.import_rows(log)
        times = {"Building the topics": seconds(bench, "topics", "build")}
        times["Building them with --exact"] = seconds(exact, "topics", "build", "--exact")
        times["Building them again, already embedded"] = seconds(bench, "topics", "build")
        listed = written(folder / "list.csv", [("category", "example"), *examples])
        times[f"Importing {len(examples)} examples"] = seconds(
            bench, "categories", "import", listed
        )
        corrections = (
            written(folder / "label.csv", [("id", "category"), (row.id, row.label)])
            for row in log[:CORRECTIONS]
        )
        times["Reclassifying after a correction"] = median(
            seconds(bench, "categories", "label", path, "--reviewer", "r") for path in corrections
        )
    builds = times["Building the topics"], times["Building them with --exact"]
    rows = [(work, f"{s:.1f} s", *(f"{s / b:.2f}" for b in builds)) for work, s in times.items()]
    print_table(("Work", "Time", "Against the build", "Against --exact"), rows)


if __name__ == "__main__":
    main()
