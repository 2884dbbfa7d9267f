"""Eight processes decide on cases at once, and are killed 50 times in all."""

import multiprocessing
import os
import random
import time
import traceback
from collections import Counter
from pathlib import Path

import pytest
from sqlalchemy import select

from evalcore.workspace.cases import families
from evalcore.workspace.review import queue
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.tables import CaseRow, DecisionRow
from evalcore.workspace.store.workspace import Workspace
from tests.support.sets import add_cases

pytestmark = pytest.mark.model

WRITERS, KILLS, CASES = 8, 50, 3000
SAID = [f"A question about {thing}" for thing in ("refunds", "brakes", "passwords", "theft")]


def decide(folder, url, name):
    """Acknowledge each decision in a file, after it has returned."""
    with Path(folder, f"{name}.acknowledged").open("a", buffering=1) as acknowledged:
        try:
            suite = open_store(Workspace(Path(folder, ".evalcore"), url))
            while entry := queue.take_next(suite, name):
                if int(entry.case.id) % 10:
                    queue.reject(suite, entry.case.id, entry.revision, name, "A test.")
                else:
                    queue.approve(suite, entry.case, entry.revision, name)
                acknowledged.write(f"{entry.case.id}\n")
        except Exception:
            Path(folder, f"{name}.error").write_text(traceback.format_exc())


def acknowledged():
    return [line for path in Path().glob("*.acknowledged") for line in path.read_text().split()]


def test_every_acknowledged_decision_is_there_once(either_database, suite):
    add_cases(
        suite,
        [{"id": str(n), "input": SAID[n % 4], "rubric": "x"} for n in range(CASES)],
        approve=False,
    )
    families.cache_vectors(suite, SAID)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(
        ["evalcore.workspace.review.queue", "psycopg", "sqlalchemy.dialects.postgresql"]
    )

    def start(number):
        arguments = Path.cwd(), os.environ.get("EVALCORE_DATABASE_URL", ""), f"writer-{number}"
        process = processes.Process(target=decide, args=arguments)
        process.start()
        return process

    writers, chance = [start(number) for number in range(WRITERS)], random.Random(0)
    try:
        for _ in range(KILLS):
            before = len(acknowledged())
            while len(acknowledged()) < before + 2 and all(w.is_alive() for w in writers):
                time.sleep(0.005)
            number = chance.randrange(WRITERS)
            assert writers[number].is_alive(), [path.read_text() for path in Path().glob("*.error")]
            writers[number].kill()
            writers[number] = start(number)
    finally:
        for writer in writers:
            writer.kill()
            writer.join()

    assert [path.read_text() for path in Path().glob("*.error")] == []
    with suite.reading() as session:
        stored = Counter(session.scalars(select(CaseRow.id).join(DecisionRow)))
        decided = set(session.scalars(select(CaseRow.id).where(CaseRow.state != "pending")))
    assert len(acknowledged()) >= 2 * KILLS
    assert Counter(acknowledged()) <= stored
    assert set(stored.values()) == {1}
    assert decided == stored.keys()
