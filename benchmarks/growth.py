"""How each command's time and peak memory grow with ten times the input."""

import json
import sys
from contextlib import chdir
from pathlib import Path

from benchmarks.datasets import large, print_table, scratch
from benchmarks.import_limits import Usage, measured
from benchmarks.import_speed import write_logs

CASES, LOGS_PER_CASE = 1000, 10
COMMANDS = (
    "logs import logs.jsonl",
    "cases import cases.json",
    "cases approve --all --reviewer benchmark",
    "cases list",
    "cases find refund",
    "cases strength",
    "logs score",
    "export evals --allow-personal-data",
    "run evals/golden.json --target recorded:a.json --out a.out.json",
    "baseline a.out.json --out baseline.json",
    "run --target recorded:b.json --baseline baseline.json --out b.out.json",
    "compare a.out.json b.out.json",
    "rescore b.out.json",
    "workspace backup backup.zip",
    "status",
)


def write_inputs(size: int) -> None:
    write_logs(size * LOGS_PER_CASE, Path("logs.jsonl"))
    cases = [
        {"id": row.id, "input": row.text, "category": row.label, "expected_contains": ["help"]}
        for row in large(size, 1)
    ]
    Path("cases.json").write_text(json.dumps(cases))
    for name, every in ("a", 50), ("b", 20):
        outputs = [
            {"id": case["id"], "output": "help" if n % every else "No"}
            for n, case in enumerate(cases)
        ]
        Path(f"{name}.json").write_text(json.dumps(outputs))


def measure(size: int) -> list[Usage]:
    root = str(Path(__file__).parents[1])
    write = f"import sys; sys.path.insert(0, {root!r}); from benchmarks.growth import write_inputs"
    with scratch() as folder, chdir(folder):
        # A child starts with its parent's peak memory, so the parent stays small.
        measured(sys.executable, "-c", f"{write}; write_inputs({size})", cap=None)
        used = [
            measured(sys.executable, "-m", "evalcore", *line.split(), cap=None) for line in COMMANDS
        ]
    assert {each.code for each in used} <= {0, 1}, [each.code for each in used]
    return used


def main() -> None:
    rows = [
        (
            line,
            f"{a.seconds:.1f} s",
            f"{b.seconds:.1f} s",
            f"{b.seconds / a.seconds:.1f}",
            f"{b.megabytes:.0f} MB",
            f"{b.megabytes / a.megabytes:.1f}",
        )
        for line, a, b in zip(COMMANDS, measure(CASES), measure(10 * CASES), strict=True)
    ]
    print_table(("Command", f"{CASES:,} cases", "Ten times", "Ratio", "Memory", "Ratio"), rows)


if __name__ == "__main__":
    main()
