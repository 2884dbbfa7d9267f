"""How quickly input that is past a limit is refused, under a cap of 2 GB of memory."""

import gzip
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, repeat

from benchmarks.datasets import print_table, scratch

MEGABYTE = 1024**2
CAP = 2048 * MEGABYTE
LEVELS = 100_000


@dataclass(frozen=True, order=True)
class Usage:
    seconds: float
    cpu: float
    megabytes: float
    code: int
    out: str


def measured(*command: object, cap: int | None = CAP) -> Usage:
    """Run a process, by default under the memory cap."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=(lambda: resource.setrlimit(resource.RLIMIT_AS, (cap, cap))) if cap else None,
    ) as process:
        out = process.stdout.read().decode() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    cpu, code = usage.ru_utime + usage.ru_stime, os.waitstatus_to_exitcode(status)
    return Usage(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024, code, out)


def bomb(filler: bytes) -> Iterable[bytes]:
    """Gzip members follow each other, so repeating one gives 20 GB for little work."""
    return repeat(gzip.compress(filler * (10 * MEGABYTE // len(filler))), 2048)


def long_line(start: bytes, end: bytes) -> Iterable[bytes]:
    return chain([start], repeat(b"a" * MEGABYTE, 1024), [end])


def files() -> Iterator[tuple[str, str, Iterable[bytes]]]:
    yield "20 GB of zeros, gzipped", "a.jsonl.gz", bomb(b"\0")
    yield "20 GB of empty lines, gzipped", "a.csv.gz", bomb(b"\n")
    yield "20 GB of valid rows, gzipped", "a.jsonl.gz", bomb(b'{"input": "hello"}\n')
    yield "100,000 levels of arrays", "a.json", [b"[" * LEVELS, b"]" * LEVELS]
    yield "100,000 levels of objects", "a.jsonl", [b'{"input":' * LEVELS, b"1", b"}" * LEVELS]
    yield "A JSON line of 1 GB", "a.jsonl", long_line(b'{"input": "', b'"}\n')
    yield "A CSV line of 1 GB", "a.csv", long_line(b"id,input\n1,", b"\n")


def main() -> None:
    rows = []
    for title, name, chunks in files():
        with scratch() as folder:
            with (folder / name).open("wb") as file:
                file.writelines(chunks)
            command = "logs", "import", folder / name, "--json", "--workspace", folder / "workspace"
            done = measured(sys.executable, "-m", "evalcore", *command)
        message = str(json.loads(done.out or "{}").get("error")).replace(f"{folder}{os.sep}", "")
        rows.append(
            (title, done.code, f"{done.seconds:.1f} s", f"{done.megabytes:.0f} MB", message)
        )
    print_table(("Input", "Exit code", "Time", "Memory", "Message"), rows)


if __name__ == "__main__":
    main()
