"""How long importing JSON Lines takes, with redaction, against only parsing each line."""

import argparse
import json
import random
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.datasets import large, load, print_table, scratch
from benchmarks.import_limits import Usage, measured

PARSE_ONLY = "import json, sys\nfor line in open(sys.argv[1], encoding='utf-8'): json.loads(line)"
ANSWER_CHARACTERS = 500
ANSWERS = 5000
WITH_PERSONAL_DATA = 0.02
PERSONAL = ("Write to kim.lee@example.com.", "Call +44 20 7946 0958.", "It is 4111 1111 1111 1111.")


def write_logs(size: int, path: Path) -> None:
    chance = random.Random(0)
    sentences = [row.text.strip() for row in load("banking77")]
    answers = [
        " ".join(chance.choices(sentences, k=20))[:ANSWER_CHARACTERS] for _ in range(ANSWERS)
    ]
    start = datetime(2026, 1, 1, tzinfo=UTC)
    with path.open("w", encoding="utf-8") as file:
        for number, row in enumerate(large(size, 0)):
            personal = f" {chance.choice(PERSONAL)}" if chance.random() < WITH_PERSONAL_DATA else ""
            time = (start + timedelta(seconds=7 * number)).isoformat()
            log = {"id": row.id, "timestamp": time, "input": row.text + personal}
            file.write(json.dumps(log | {"output": chance.choice(answers)}) + "\n")


def measure(size: int, repeats: int) -> tuple[Usage, Usage]:
    """Return the quickest parse and the quickest import."""
    parses, imports = [], []
    with scratch() as folder:
        path = folder / "logs.jsonl"
        # A child starts with its parent's peak memory, so the parent stays small.
        measured(sys.executable, "-m", "benchmarks.import_speed", "--write", path, "--sizes", size)
        for repeat in range(repeats):
            parses.append(measured(sys.executable, "-c", PARSE_ONLY, path))
            command = "logs", "import", path, "--json", "--workspace", folder / str(repeat)
            imports.append(measured(sys.executable, "-m", "evalcore", *command))
            if json.loads(imports[-1].out).get("imported") != size:
                sys.exit(f"The import failed: {imports[-1].out}")
    return min(parses), min(imports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--write", type=Path, help="only write the logs of the first size here")
    options = parser.parse_args()
    if options.write:
        write_logs(options.sizes[0], options.write)
        return
    results = {size: measure(size, 3 if size <= 100_000 else 1) for size in options.sizes}
    first = results[options.sizes[0]][1]
    rows = [
        (
            f"{size:,}",
            f"{parse.seconds:.2f} s ({parse.cpu:.2f})",
            f"{own.seconds:.2f} s ({own.cpu:.2f})",
            f"{own.seconds / parse.seconds:.1f} ({own.cpu / parse.cpu:.1f})",
            f"{own.seconds / first.seconds:.1f} ({own.cpu / first.cpu:.1f})",
            f"{own.megabytes:.0f} MB",
        )
        for size, (parse, own) in results.items()
    ]
    print_table(("Logs", "Parsing", "Import", "Times parsing", "Times the first", "Memory"), rows)
    print("\nCPU time is in brackets. The targets are 15 times parsing for 100,000 logs, and")
    print("12 times that import for a million, within 1 GB.")


if __name__ == "__main__":
    main()
