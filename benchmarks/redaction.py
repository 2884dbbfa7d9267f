"""What redaction changes in public messages, and how its time grows on text made to be slow."""

import csv
import time

from benchmarks.datasets import CREDITS, FOLDER, print_table
from evalcore.workspace.privacy.redaction import DEFAULT

SLOW = (
    *("a", "a@", "a.", "a@a.aa ", "sk-", "eyJ", "1", "1 ", "0123 ", "4111 "),
    *("+12345678 ", "DE12 3456789 ", "call 1234567 "),
)
SIZES = (100_000, 400_000)


def seconds(unit: str, size: int) -> float:
    text = unit * (size // len(unit))
    start = time.process_time()
    DEFAULT(text)
    return time.process_time() - start


def main() -> None:
    counts, changed = [], []
    for name, credit in CREDITS.items():
        with (FOLDER / f"{name}.csv").open(encoding="utf-8", newline="") as file:
            texts = [row["text"] for row in csv.DictReader(file)]
        own = [text for text in texts if DEFAULT(text) != text]
        counts.append((credit, f"{len(texts):,}", len(own)))
        changed += own
    print_table(("Data", "Messages", "Changed"), counts)
    print()
    print_table(("Message", "Stored as"), [(text, DEFAULT(text)) for text in changed])
    print()
    times = {unit: [seconds(unit, size) for size in SIZES] for unit in SLOW}
    rows = [(repr(unit), *(f"{each:.3f} s" for each in own)) for unit, own in times.items()]
    print_table(("Text, repeated", *(f"{size:,} characters" for size in SIZES)), rows)


if __name__ == "__main__":
    main()
