"""The public data sets, the logs made from them, and a workspace to measure them in."""

import csv
import json
import os
import random
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evalcore import evaluate
from evalcore.core.results import CaseResult

FOLDER = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).parents[2] / "shared" / "data"))
SEEDS = range(5)
"""Reported figures use these. Defaults are tuned on seeds from 10 up."""
CREDITS = {
    "banking77": "Banking77 (Casanueva et al. 2020)",
    "clinc150": "CLINC150 (Larson et al. 2019)",
}
BUSIEST_INTENT, RAREST_INTENT = 510, 3
OPENERS = (
    "Hi.", "Hello,", "Hey!", "Quick one:", "Good morning.", "Sorry to bother you.",
    "Question:", "Hi there,", "Excuse me,", "One more thing.",
)  # fmt: skip
CLOSERS = (
    "Thanks.", "Thank you!", "Cheers.", "Any ideas?", "Please advise.", "Much appreciated.",
    "Let me know.", "Regards.",
)  # fmt: skip
WITHOUT_CLOSERS = 100_000
RARE_TOPIC = 20
MONEY_DOMAINS = ("banking", "credit_cards")


@dataclass(frozen=True)
class Row:
    id: str
    text: str
    label: str
    split: str
    domain: str = ""


def load(name: str) -> list[Row]:
    """Read a labelled set, without its out-of-scope rows."""
    path = FOLDER / f"{name}.csv"
    if not path.is_file():
        sys.exit(f"{path} is missing. Set BENCHMARK_DATA to the folder that holds it.")
    with path.open(encoding="utf-8", newline="") as file:
        rows = [
            Row(r["id"], r["text"], r["label"], r["split"], r.get("domain", ""))
            for r in csv.DictReader(file)
        ]
    return [row for row in rows if row.label != "oos"]


def json_lines(source: str | Path) -> list[dict[str, Any]]:
    """Read a JSON Lines file, by its path or by the name of a public set."""
    path = source if isinstance(source, Path) else FOLDER / f"{source}.jsonl"
    if not path.is_file():
        sys.exit(f"{path} is missing. Set BENCHMARK_DATA to the folder that holds it.")
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def run_recorded(cases: Sequence[dict[str, Any]], outputs: Sequence[Any]) -> list[CaseResult]:
    """Score each output against its case in a real run. A case may be given several times."""
    numbered = [case | {"id": str(number)} for number, case in enumerate(cases)]
    rows = [{"id": str(number), "output": output} for number, output in enumerate(outputs)]
    with scratch() as folder:
        (folder / "outputs.json").write_text(json.dumps(rows), "utf-8")
        return evaluate(numbered, f"recorded:{folder / 'outputs.json'}", workspace=folder).cases


def curekart(part: str) -> list[Row]:
    """Read the shop's own examples ("train") or its live traffic ("test"), out of scope too."""
    with (FOLDER / f"curekart_{part}.csv").open(encoding="utf-8", newline="") as file:
        rows = enumerate(csv.DictReader(file))
        return [Row(f"{part}-{n}", row["sentence"], row["label"], part) for n, row in rows]


def skewed(rows: Sequence[Row], seed: int) -> list[Row]:
    """Give balanced data a long tail: the intent of rank r keeps 510 / r rows, and at least 3."""
    chance = random.Random(seed)
    by_intent = defaultdict(list)
    for row in rows:
        by_intent[row.label].append(row)
    intents = sorted(by_intent)
    chance.shuffle(intents)
    log = []
    for rank, intent in enumerate(intents, 1):
        wanted = max(RAREST_INTENT, round(BUSIEST_INTENT / rank))
        log += chance.sample(by_intent[intent], min(wanted, len(by_intent[intent])))
    chance.shuffle(log)
    return log


def large(size: int, seed: int) -> list[Row]:
    """Make `size` distinct messages by putting openers and closers around Banking77's texts."""
    closers = CLOSERS if size > WITHOUT_CLOSERS else ("",)
    parts = list(product(OPENERS, load("banking77"), closers))
    random.Random(seed).shuffle(parts)
    found: dict[str, Row] = {}
    for opener, row, closer in parts:
        text = f"{opener} {row.text.strip()} {closer}".strip()
        found.setdefault(text, Row(f"large-{len(found)}", text, row.label, row.split))
        if len(found) == size:
            return list(found.values())
    raise ValueError(f"There are only {len(found):,} distinct messages.")


def large_with_rare_topic(size: int, seed: int) -> tuple[list[Row], list[Row]]:
    """Return a large log, and the 20 of its messages that ask one thing unrelated to banking."""
    chance = random.Random(seed)
    others = [row for row in load("clinc150") if row.domain not in MONEY_DOMAINS]
    intent = chance.choice(sorted({row.label for row in others}))
    rare = chance.sample([row for row in others if row.label == intent], RARE_TOPIC)
    log = large(size - RARE_TOPIC, seed) + rare
    chance.shuffle(log)
    return log, rare


def write_log(rows: Iterable[Row], path: Path) -> Path:
    """Write the rows without their labels."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *((row.id, row.text) for row in rows)])
    return path


GATE_FAILED = 1


@dataclass(frozen=True)
class Bench:
    """A suite that is driven by commands, each in a process of its own."""

    folder: Path
    suite: str = "default"

    def run(self, *arguments: object) -> Any:
        place = ["--workspace", self.folder, "--suite", self.suite]
        command = [sys.executable, "-m", "evalcore", *map(str, [*arguments, *place]), "--json"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=self.folder)
        if done.returncode not in (0, GATE_FAILED):
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    def import_rows(self, rows: Iterable[Row]) -> None:
        self.run("logs", "import", write_log(rows, self.folder / f"{self.suite}.csv"))


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="evalcore-benchmark-") as folder:
        yield Path(folder)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, which reads well in a terminal and pastes into the docs."""
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for line in cells:
        print("|", " | ".join(map(str.ljust, line, widths)), "|")
