"""Seeded histories of imports, undos, cases, runs, audits, erasures and kills.

After each erasure no byte of the erased text remains, and nobody else's record has changed.
"""

import multiprocessing
import os
import random
import re
import signal
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import event, select
from sqlalchemy.engine import Engine

from evalcore.workspace.cases.records import stored_form
from evalcore.workspace.privacy import erasure
from evalcore.workspace.runs.history import list_runs, load_run
from evalcore.workspace.store.suites import open_store
from evalcore.workspace.store.tables import CaseRow, ItemRow, LogRow, RevisionRow
from evalcore.workspace.store.workspace import Workspace
from tests.support.sets import add_cases, everything_stored, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model

PEOPLE = "quaxworth", "zibblenock", "vormelda", "plinthorp", "yarrowick"
ASKS = "Where is the parcel of {}?", "Please refund 1 year to {}", "Reset the password of {}"
MAPPINGS = ["id=ref", "user=who"], ["id=", "user=who"], ["id=ref", "user=who", "output="]
STEPS = 30


def erase_until_killed(folder, url, user, commits):
    """Die as the erasure is about to make its nth commit, or to rewrite the database's files."""
    suite, left = open_store(Workspace(folder, url)), [commits]

    def count_down(*_):
        left[0] -= 1
        if not left[0]:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "commit", count_down)
    suite.workspace.database.vacuum = lambda: os.kill(os.getpid(), signal.SIGKILL)
    erasure.erase(suite, erasure.Subject.of_user(suite, user), "admin")


class History:
    def __init__(self, suite, seed):
        self.suite, self.chance, self.files = suite, random.Random(seed), []
        self.numbers = count(1)
        self.erased = set()
        """The marks of the messages that were in the suite when their user was erased."""

    def import_logs(self):
        if not self.files or self.chance.random() < 0.5:
            rows = [self._row(f"{len(self.files)}x{n}") for n in range(4)]
            self.files.append(written(f"logs{len(self.files)}.json", rows))
        mapping = (f"--map={pair}" for pair in self.chance.choice(MAPPINGS))
        ok("logs", "import", self.chance.choice(self.files), *mapping)

    def _row(self, ref):
        user = self.chance.randrange(len(PEOPLE))
        mark = f"{PEOPLE[user]}{ref}"
        asked = self.chance.choice(ASKS).format(mark)
        return {"ref": ref, "who": f"u{user}", "question": asked, "answer": f"Done, {mark}."}

    def undo(self):
        if imports := ok("logs", "imports"):
            ok("logs", "undo", self.chance.choice(imports)["key"])

    def make_case(self):
        if logs := ok("logs", "list"):
            log = self.chance.choice(logs)
            evalcore("cases", "regress", log["id"], "--went-wrong", f"It said: {log['output']}")
            ok("cases", "approve", "--all", "--reviewer", "r")

    def _write_cases(self, person):
        """Import a log's case under a short id, and another case that only resembles it."""
        if not (logs := [log for log in ok("logs", "list") if person in log["input"]]):
            return
        log, name = self.chance.choice(logs), f"q{next(self.numbers)}"
        word = re.search(r"parcel|refund|password", str(log["input"]))[0]
        theirs = {"id": name, "input": log["input"], "origin": "log", "category": word}
        other = {
            "id": self.chance.choice([f"{name}.2", f"faq/{name}", f"{word}-policy-0{name[1:]}"]),
            "input": f"Is the shop open on day {name[1:]}?",
            "category": "Policy",
            "tags": [name, word],
            "metadata": {"quarter": name},
            "source": f"See the {word} page, under {name}",
        }
        add_cases(self.suite, [each | {"rubric": "Helps."} for each in (theirs, other)])
        if self.chance.random() < 0.5:
            self.export_and_run()

    def export_and_run(self):
        name = f"set{self.chance.randrange(2)}"
        if evalcore("export", name).code == 0:
            models = "--target", "anthropic:bot", "--judge", "anthropic:judge"
            ok("run", *models, "--out", f"{name}.json")

    def audit(self):
        if runs := ok("runs", "list"):
            evalcore("audit", "sample", self.chance.choice(runs)["number"], "--size", 2)

    def bring_back(self):
        name = f"set{self.chance.randrange(2)}"
        if Path(name).exists():
            evalcore("cases", "import", name)
            results = Path(f"{name}.json").read_text("utf-8")
            later = re.sub(
                r'"run_at": "\d{4}', f'"run_at": "{self.chance.randrange(3000, 9000)}', results
            )
            Path("later.json").write_text(later, "utf-8")
            ok("runs", "import", "later.json")

    def erase(self):
        user = self.chance.randrange(len(PEOPLE))
        self._write_cases(PEOPLE[user])
        before = self.records()
        theirs = set(re.findall(rf"{PEOPLE[user]}\d+x\d", str(before)))
        if not theirs:
            return
        if self.chance.random() < 0.4:
            self._kill_an_erasure(f"u{user}")
        ok("logs", "erase", "--user", f"u{user}")
        self.erased |= theirs
        others = {key: text for key, text in before.items() if PEOPLE[user] not in text}
        after = self.records()
        assert {key: after[key] for key in others} == others

    def _kill_an_erasure(self, user):
        url = os.environ.get("EVALCORE_DATABASE_URL", "")
        arguments = self.suite.folder, url, user, self.chance.choice([1, 99])
        process = multiprocessing.get_context("spawn").Process(
            target=erase_until_killed, args=arguments
        )
        process.start()
        process.join()
        assert process.exitcode == -signal.SIGKILL

    def records(self):
        """Spell every log, revision, result and audit item, apart from its family's name."""
        revisions = select(
            CaseRow.key, RevisionRow.number, CaseRow.id, CaseRow.state, RevisionRow.content
        )
        queries = {
            "log": select(LogRow.key, LogRow.id, LogRow.input, LogRow.output, LogRow.user),
            "revision": revisions.join(RevisionRow),
            "item": select(ItemRow.key, ItemRow.id, ItemRow.judge_input, ItemRow.reason),
        }
        with self.suite.reading() as session:
            found = {
                (kind, *row[:2]): str(row)
                for kind, query in queries.items()
                for row in session.execute(query)
            }
        for run in list_runs(self.suite):
            for place, result in enumerate(load_run(self.suite, run.number).cases):
                spelled = result.model_dump_json(exclude={"case"})
                found["result", run.number, place] = f"{spelled} {stored_form(result.case)}"
        return found


@pytest.mark.parametrize("seed", range(3))
def test_no_erased_text_remains_and_nothing_else_changes(either_database, suite, provider, seed):
    provider.script = lambda call: (
        {"reason": call.prompt, "verdict": "pass"} if call.model == "judge" else call.prompt
    )
    history = History(suite, f"{either_database} {seed}")
    weights = {"import_logs": 3, "undo": 1, "make_case": 5, "export_and_run": 2}
    weights |= {"audit": 1, "bring_back": 2, "erase": 2}
    steps = history.chance.choices(list(weights), list(weights.values()), k=STEPS)
    for step in ["import_logs", *steps, "import_logs", *["erase"] * 3, "bring_back"]:
        getattr(history, step)()
        stored = everything_stored(suite)
        assert [mark for mark in history.erased if mark.encode() in stored] == [], step
    assert history.erased
