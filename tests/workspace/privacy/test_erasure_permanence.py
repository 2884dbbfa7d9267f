"""Erased text stays away, and erasing one person changes nothing of another's."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import delete, update

from evalcore.workspace.cases.curation import reclassify_cases
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.cases.records import case_row
from evalcore.workspace.privacy import erasure
from evalcore.workspace.runs.history import load_run
from evalcore.workspace.store.database import Database
from evalcore.workspace.store.tables import CaseRow, TombstoneRow
from tests.support.sets import add_cases, everything_stored, exported, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.usefixtures("either_database"), pytest.mark.model]

SAID = "I am Zebulon Quaxworth, and my parcel is lost."
THEIRS = {"ref": "a", "question": SAID, "answer": "Sorry.", "who": "Zeb@Example.com"}
OTHERS = {"ref": "b", "question": "How do I reset my password?", "answer": "So.", "who": "u2"}
MAPPING = ("--map", "id=ref", "--map", "user=who")
CHECKED = {"rubric": "Helps.", "split": "dev"}


@pytest.fixture
def case(suite):
    """The id of an approved case, from a log of the user who will be erased."""
    ok("logs", "import", written("logs.json", [THEIRS, OTHERS]), *MAPPING)
    ids = [ok("cases", "regress", log, "--went-wrong", "It was rude.")["id"] for log in "ab"]
    ok("cases", "approve", "--all", "--reviewer", "r")
    return ids[0]


def erase():
    return ok("logs", "erase", "--user", "zeb@example.com")


def is_gone(suite):
    return b"quaxworth" not in everything_stored(suite)


def echo_run(*options):
    Path("bot.py").write_text("def echo(input):\n    return input\n")
    rubricless = [c | {"rubric": None, "must_not_contain": "x9"} for c in exported("set").values()]
    golden = written("golden.json", rubricless)
    return ok("run", golden, "--target", "python:bot:echo", *options)


def test_an_id_holds_no_word_of_the_message(case):
    assert case == "case-01"


def test_an_erased_id_is_not_given_out_again(suite, case):
    ok("export", "set")
    erase()
    ok("logs", "import", written("more.json", [{"id": "c", "input": "Is the shop open?"}]))
    assert ok("cases", "regress", "c", "--went-wrong", "It was rude.")["id"] == "case-03"
    ok("cases", "import", "set")
    assert is_gone(suite)


@pytest.mark.parametrize("name", ["1", "year", "q1", "parcel"])
def test_an_erased_id_changes_no_other_case(suite, name):
    ok("logs", "import", written("logs.json", [THEIRS]), *MAPPING)
    other = {"id": f"{name}.2", "input": "Warranty?", "expected_contains": [f"{name} year"]}
    other |= {"tags": [name], "metadata": {"quarter": name}, "source": f"See {name}"}
    add_cases(suite, [{"id": name, "input": SAID, "origin": "log"} | CHECKED, other | CHECKED])
    before = get_case(suite, other["id"]).case
    assert erase()["cases"] == [name]
    assert get_case(suite, other["id"]).case == before
    with suite.reading() as session:
        assert case_row(session, suite, other["id"]).search_text.endswith(f"#{name}")
    ok("export", "set")
    assert list(exported("set")) == [other["id"]]


@pytest.mark.parametrize("name", ["parcel-policy-2", "parcel-policy-02"])
def test_an_erased_category_changes_no_case_that_only_has_its_word(suite, name):
    ok("logs", "import", written("logs.json", [THEIRS]), *MAPPING)
    theirs = {"id": "1", "input": SAID, "origin": "log", "category": "parcel"}
    other = {"id": name, "input": "Money back?", "category": "Policy", "tags": ["parcel"]}
    add_cases(suite, [theirs, other | {"source": "See the parcel page"}], approve=False)
    ok("cases", "reject", name, "--reviewer", "r", "--reason", "The parcel page covers it.")
    before = get_case(suite, name).case
    erase()
    assert get_case(suite, name).case == before
    assert b"the parcel page covers it." in everything_stored(suite)


def test_an_id_that_was_made_from_their_words_is_renamed_with_its_references(suite):
    ok("logs", "import", written("logs.json", [THEIRS]), *MAPPING)
    made = {"id": "quaxworth-01", "input": "Is it open?", "category": "Quaxworth", "origin": "log"}
    variation = {"id": "quaxworth-01-v-01", "input": "is it opne", "category": "Quaxworth"}
    variation["metadata"] = {"variation": {"parent": "quaxworth-01"}}
    theirs = {"id": "1", "input": SAID, "origin": "log"}
    add_cases(suite, [each | CHECKED for each in (made, variation, theirs)])
    with suite.writing() as session:
        session.execute(update(CaseRow).values(theme="Quaxworth"))
    erase()
    renamed = get_case(suite, "case-2").case
    assert (renamed.family, renamed.metadata) == ("case-1", {"variation": {"parent": "case-1"}})
    assert is_gone(suite)


def test_a_verdict_on_their_message_renames_no_case_with_its_id(suite, case):
    add_cases(suite, [{"id": "17", "input": "Warranty?"} | CHECKED])
    copy = {"id": "17", "input": SAID, "output": "Hello", "judge_verdict": "pass"}
    ok("verdicts", "import", written("v.json", [copy]), "--name", "v")
    before = get_case(suite, "17").case
    erase()
    assert get_case(suite, "17").case == before


def test_a_run_of_another_file_with_the_same_id_is_left_alone(suite):
    ok("logs", "import", written("logs.json", [THEIRS]), *MAPPING)
    ok("cases", "import", written("cases.json", [{"id": "1", "input": SAID, "origin": "log"}]))
    golden = written("other.json", [{"id": "1", "input": "Warranty?", "expected_contains": "year"}])
    answers = written("answers.json", [{"id": "1", "output": "1 year"}])
    ok("run", golden, "--target", f"recorded:{answers}", "--out", "results.json")
    number = ok("runs", "import", "results.json")["number"]
    before = load_run(suite, number)
    erase()
    assert load_run(suite, number) == before


def test_another_files_case_with_an_erased_id_is_not_taken_for_the_erased_one(suite):
    ok("logs", "import", written("logs.json", [THEIRS]), *MAPPING)
    ok("cases", "import", written("cases.json", [{"id": "1", "input": SAID, "origin": "log"}]))
    erase()
    other = {"id": "1", "input": "Warranty?", "expected_contains": "year", "origin": "expert"}
    golden = written("other.json", [other])
    assert "id belonged to an erased case" in evalcore("cases", "import", golden).err
    answers = written("answers.json", [{"id": "1", "output": "1 year"}])
    ok("run", golden, "--target", f"recorded:{answers}", "--out", "results.json")
    (result,) = load_run(suite, ok("runs", "import", "results.json")["number"]).cases
    assert (result.id, result.output) == ("1", "1 year")


def test_a_result_with_an_erased_id_and_its_short_message_is_blanked(suite):
    ok("logs", "import", written("logs.json", [THEIRS | {"question": "Hello"}]), *MAPPING)
    theirs = {"id": "1", "input": "Hello", "expected_contains": "Hi"}
    ok("cases", "import", written("cases.json", [theirs | {"origin": "log"}]))
    answers = written("answers.json", [{"id": "1", "output": "Hi, Mr Quaxworth"}])
    ok("run", written("g.json", [theirs]), "--target", f"recorded:{answers}", "--out", "r.json")
    erase()
    ok("runs", "import", "r.json")
    assert is_gone(suite)


def test_a_case_that_was_erased_with_no_hash_of_its_message_is_known_by_its_id(suite, case):
    ok("export", "set")
    echo_run("--out", "results.json")
    erase()
    with suite.writing() as session:
        session.execute(delete(TombstoneRow))
    ok("runs", "import", "results.json")
    assert is_gone(suite)


def test_a_users_cases_are_erased_after_their_import_was_undone(suite, case):
    ok("logs", "undo", 1)
    assert erase()["cases"] == [case]
    assert ok("logs", "import", "logs.json")["imported"] == 1
    assert is_gone(suite)


@pytest.mark.parametrize(
    "mapping",
    [["id=", "user="], ["input=answer", "output=question"], ["input=who", "output=", "id=answer"]],
)
def test_the_same_file_under_another_mapping_brings_nothing_back(suite, case, mapping):
    erase()
    report = ok("logs", "import", "logs.json", *(f"--map={pair}" for pair in mapping))
    assert "erased: 1 row" in report["warnings"][-1]
    assert is_gone(suite)


def test_another_person_may_say_the_same(case):
    erase()
    same = written("same.json", [THEIRS | {"ref": "c", "who": "u3"}])
    assert ok("logs", "import", same, *MAPPING)["imported"] == 1


def test_a_results_file_is_stored_without_the_erased_case_and_with_its_totals(suite, case):
    ok("export", "set")
    echo_run("--out", "results.json")
    erase()
    run = load_run(suite, ok("runs", "import", "results.json")["number"])
    assert ([each.id for each in run.cases], run.passed) == (["erased-1", "case-02"], 2)
    assert is_gone(suite)


def test_the_text_does_not_return_under_another_id(suite, case):
    erase()
    copy = {"id": "new", "input": SAID, "output": "Hello", "judge_verdict": "pass"}
    assert (
        evalcore("cases", "import", written("copy.json", [{"id": "new", "input": SAID}])).code == 2
    )
    assert evalcore("verdicts", "import", written("v.json", [copy]), "--name", "v").code == 2
    assert is_gone(suite)


def test_another_tools_verdict_on_the_message_is_erased_too(suite, case):
    copy = {"id": "17", "input": SAID, "output": "Hello", "judge_verdict": "pass"}
    ok("verdicts", "import", written("v.json", [copy]), "--name", "v")
    erase()
    assert is_gone(suite)


@pytest.mark.parametrize("order", [("import", "erase"), ("erase", "import")])
def test_importing_an_edited_export_brings_only_the_unknown_work(suite, case, order):
    ok("export", "set")
    written("set/golden.json", [*exported("set").values(), {"id": "mine", "input": "Typed in git"}])
    for step in order:
        erase() if step == "erase" else ok("cases", "import", "set")
    assert is_gone(suite)
    assert b"typed in git" in everything_stored(suite)


def test_a_category_that_was_named_from_their_words_is_renamed(suite, case):
    with suite.writing() as session:
        session.execute(update(CaseRow).values(theme="Quaxworth and parcels"))
    reclassify_cases(suite, [case, "case-02"], "r", category="Quaxworth and parcels")
    ok("export", "set")
    ok("runs", "import", written("results.json", echo_run()))
    erase()
    assert is_gone(suite)
    assert get_case(suite, "case-02").case.category == "Unnamed 1"


def test_postgresql_keeps_no_sample_in_its_statistics(suite, case):
    if not suite.workspace.database.is_sqlite:
        with psycopg.connect(os.environ["EVALCORE_DATABASE_URL"]) as connection:
            connection.execute("ANALYZE")
    erase()
    assert is_gone(suite)


def test_an_interrupted_erasure_is_finished_by_the_same_command(suite, case, monkeypatch):
    def fill_the_disk(database):
        raise OSError("No space left")

    with monkeypatch.context() as patched:
        patched.setattr(Database, "vacuum", fill_the_disk)
        assert evalcore("logs", "erase", "--user", "zeb@example.com").code == 2
    assert erasure.is_unfinished(suite)
    assert erase()["logs"] == 0
    assert (is_gone(suite), erasure.is_unfinished(suite)) == (True, False)


def test_a_run_outlives_an_erasure_and_keeps_none_of_its_text(suite, case, provider):
    erased = []

    def answer(call):
        if not erased:
            erased.append(erasure.erase(suite, erasure.Subject.of_ids(suite, ["a"]), "admin"))
        return {"reason": call.prompt, "verdict": "pass"} if call.model == "judge" else call.prompt

    provider.script = answer
    run = ok("run", "--target", "anthropic:bot", "--judge", "anthropic:judge", "--concurrency", 1)
    assert (run["passed"], len(ok("runs", "list"))) == (2, 1)
    assert is_gone(suite)


KILLED_BACKUP = """
import os, signal, zipfile
from pathlib import Path
from evalcore.workspace.store.workspace import Workspace
zipfile.ZipFile.write = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
Workspace().back_up(Path("saved/backup.zip"))
"""


def test_a_killed_backup_leaves_no_copy(suite, case):
    assert subprocess.run([sys.executable, "-c", KILLED_BACKUP]).returncode == -signal.SIGKILL
    ok("status")
    assert [str(path) for path in Path().rglob("evalcore.sqlite")] in (
        [],
        [".evalcore/evalcore.sqlite"],
    )
