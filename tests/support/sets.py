"""Small sets of cases and logs to test with. All of it is model-written."""

import csv
import json
import os
from pathlib import Path

import psycopg
import pytest

from evalcore.core.settings import APP_FOLDER
from evalcore.formats.tables.table import Table
from evalcore.workspace.review.queue import approve_many
from evalcore.workspace.sync.importer import import_cases

RELEASED = Path(__file__).parents[1] / "released"
DATA = APP_FOLDER / "data"
SAMPLE_LOGS = DATA / "support_logs.jsonl"
SAMPLE_CASES = json.loads((DATA / "golden.json").read_text(encoding="utf-8"))


def written(name, rows):
    Path(name).write_text(json.dumps(rows), encoding="utf-8")
    return Path(name)


def add_cases(suite, cases, *, approve=True):
    table = Table(Path("cases.json"), json.dumps(cases).encode())
    report = import_cases(suite, table, "importer")
    assert not report.rejected, report.rejected
    if approve:
        skipped = approve_many(suite, [case["id"] for case in cases], "approver").skipped
        assert not skipped, skipped


def in_dev(*inputs, **fields):
    """Cases named c1, c2 and so on, which stay in the dev split."""
    return [
        {"id": f"c{number}", "input": said, "split": "dev", "expected_contains": ["help"]} | fields
        for number, said in enumerate(inputs, 1)
    ]


def rewrite_csv(path, change):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        rows = list(csv.DictReader(stream))
    columns = list(rows[0])
    change(rows)
    with Path(path).open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows(rows)


def exported(folder):
    """Each case of an exported folder, by its id."""
    files = (Path(folder, name) for name in ("golden.json", "holdout.json"))
    return {case["id"]: case for file in files for case in json.loads(file.read_bytes())}


def holds(now, then):
    """A later release may add fields, and must keep those that there were."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], then[key]) for key in then)
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then, abs=0.01) if isinstance(then, float) else then)


def everything_stored(suite):
    stored = b"".join(path.read_bytes() for path in suite.folder.rglob("*") if path.is_file())
    if not suite.workspace.database.is_sqlite:
        with psycopg.connect(os.environ["EVALCORE_DATABASE_URL"]) as connection:
            tables = connection.execute(
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
            )
            for (table,) in tables.fetchall():
                stored += str(connection.execute(f"SELECT * FROM {table}").fetchall()).encode()
            statistics = "SELECT pg_stats::text FROM pg_stats WHERE schemaname = 'public'"
            stored += str(connection.execute(statistics).fetchall()).encode()

    return stored.lower()
