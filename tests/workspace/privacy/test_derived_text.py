"""Text that was copied from a log or a note on it is erased, wherever it went."""

import json
import re
import zipfile
from pathlib import Path

import pytest
from sqlalchemy import select

from evalcore.workspace.audits import disagreements, labels, quarterly, quarterly_record
from evalcore.workspace.review import failure_modes, failure_notes
from evalcore.workspace.review.failure_modes import convert_mode
from evalcore.workspace.runs.history import list_runs, load_run
from evalcore.workspace.store.tables import Base
from tests.support.sets import everything_stored, exported, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.usefixtures("either_database"), pytest.mark.model]

KIM = ("--reviewer", "kim")
NOTE = "Told Zebulon Quaxworth that the refund for her divorce papers comes on Friday"
PRIVATE = re.compile(r"zebulon|quaxworth|divorce|55512345", re.IGNORECASE)
LOGS = [
    {
        "id": "a",
        "input": "I am Zebulon Quaxworth. Is order 55512345, my divorce papers, refunded?",
        "output": "It comes on Friday, Zebulon.",
        "user_id": "u1",
    },
    {"id": "b", "input": "When do I get my refund?", "output": "On Friday.", "user_id": "u2"},
    {"id": "c", "input": "Has my refund been sent yet?", "output": "Tomorrow.", "user_id": "u3"},
]


@pytest.fixture
def mode(suite):
    """One failure mode, which takes its name from the note on the log that will be erased."""
    ok("logs", "import", written("logs.json", LOGS))
    ok("failures", "note", "a", NOTE, *KIM)
    (first,) = ok("failures", "list")
    ok("failures", "note", "b", "Rude", *KIM)
    other = next(each["key"] for each in ok("failures", "list") if each["key"] != first["key"])
    ok("failures", "merge", first["key"], other, *KIM)
    return first["key"]


def erase():
    return ok("logs", "erase", "--user", "u1")


def leaks(suite, *folders):
    """Name each column, workspace file and exported file that holds the person's words."""
    with suite.reading() as session:
        columns = (column for table in Base.metadata.sorted_tables for column in table.columns)
        dumped = {str(each): str(session.scalars(select(each)).all()) for each in columns}
    paths = (path for folder in (suite.folder, *folders) for path in Path(folder).rglob("*"))
    for path in filter(Path.is_file, paths):
        dumped[path.name] = path.read_bytes().decode("latin-1")
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                dumped[path.name] = str(list(map(archive.read, archive.namelist())))
    dumped["the database"] = everything_stored(suite).decode("latin-1")
    return sorted(name for name, text in dumped.items() if PRIVATE.search(text))


def export(folder, *options):
    ok("export", folder, *options)


def test_no_erased_text_is_left_after_every_feature_that_copies_text(suite, mode, provider):
    def reply(call):
        return {"reason": call.prompt, "verdict": "fail"} if call.model == "judge" else call.prompt

    provider.script = reply
    ok("topics", "build")
    ok("categories", "adopt")
    theirs, other = sorted(ok("failures", "convert", mode, *KIM)["cases"], reverse=True)
    ok("failures", "rename", mode, "Dates promised to Zebulon", *KIM)
    ok("criteria", "set", "Order numbers", "--rubric", "Gives no order number.", *KIM)
    ok("cases", "cut", "c")
    ok("cases", "approve", "--all", *KIM)
    ok("cases", "vary", theirs, other, "--way", "noise")
    ok("cases", "scan")
    ok("cases", "strength")
    ok("versions", "freeze", "First")
    export("old")
    models = "--target", "anthropic:bot", "--judge", "anthropic:judge", "--cache"
    evalcore("run", *models, "--out", "results.json")
    ok("audit", "sample", 1, "--size", 3)
    for case in (theirs, other):
        labels.label(suite, "1", case, "kim", "pass", "Fine")
        disagreements.settle(suite, "1", case, "judge-wrong", "kim")
    ok("audit", "try", 1, "--judge", "anthropic:judge", "--examples", 1)
    while item := failure_notes.take_next(suite, "kim", 1):
        failure_notes.annotate(suite, item.key, "bad", "kim", f"Repeats: {item.source.output}")
    unsent = failure_notes.take_next(suite, "lee")
    failure_notes.save_note(suite, unsent.key, "lee", f"About {unsent.source.log.input}")
    quarterly.start_audit(suite, "lee")
    while check := quarterly.next_case(suite, "lee"):
        quarterly.confirm(suite, check, "lee", note=f"Read: {check.case.input}")
    quarterly_record.sign_off(suite, "lee")
    export("git")
    written("git/golden.json", [*exported("git").values(), {"id": "mine", "input": "Typed in git"}])
    ok("cases", "import", "git")
    totals = [(run.summary.passed, run.summary.failed) for run in list_runs(suite)]
    assert len(leaks(suite)) > 20

    erase()
    export("new")
    export("first", "--version", "First")
    assert leaks(suite, "new", "first") == []
    assert [(run.summary.passed, run.summary.failed) for run in list_runs(suite)] == totals

    evalcore("cases", "import", "old")
    results = json.loads(Path("results.json").read_text("utf-8"))
    ok("runs", "import", written("later.json", results | {"run_at": "2099-01-01T00:00:00Z"}))
    assert leaks(suite) == []
    assert load_run(suite, 2).total == load_run(suite, 1).total


def test_a_criterion_that_quotes_their_note_is_retired_and_its_mode_can_get_another(suite, mode):
    ok("failures", "convert", mode, *KIM)
    preview = ok("logs", "erase", "--user", "u1", "--dry-run")
    assert f"The shared criterion “{NOTE}” is retired" in [e["what"] for e in preview["effects"]]
    erase()
    assert ok("criteria", "list") == []
    ok("failures", "rename", mode, "Tone", *KIM)
    assert ok("failures", "convert", mode, *KIM)["criterion"] == "Tone"


def test_a_criterion_in_other_words_loses_only_their_details_and_stays_in_force(suite, mode):
    rubric = "Promises no date, as it did to zebulon for order 55512345."
    convert_mode(suite, mode, "Dates for Zebulon", rubric, [], "kim", ["Quaxworth", "by Friday"])
    erase()
    (criterion,) = ok("criteria", "list")
    assert criterion["name"] == "Unnamed 1"
    assert criterion["rubric"] == "Promises no date, as it did to [erased] for order [erased]."
    assert criterion["must_not_contain"] == ["[erased]", "by Friday"]
    assert leaks(suite) == []


def test_criteria_without_their_details_or_from_other_sources_are_left_alone(suite, mode):
    convert_mode(suite, mode, "Dates", "Promises no date for papers.", [], "kim")
    ok("criteria", "set", "Mascot", "--rubric", "Calls our mascot Zebulon.", *KIM)
    before = ok("criteria", "list")
    erase()
    assert ok("criteria", "list") == before


@pytest.mark.parametrize("cut_by", ["undo", "split"])
def test_a_criterion_is_reached_after_it_lost_the_link_to_their_note(suite, mode, cut_by):
    ok("failures", "convert", mode, *KIM)
    if cut_by == "undo":
        ok("logs", "undo", 1)
    else:
        failure_modes.split_mode(
            suite, mode, [failure_modes.list_modes(suite)[0].notes[0].key], "kim"
        )
    erase()
    assert leaks(suite) == []


def test_a_note_that_was_also_made_on_another_log_is_nobodys_text(suite):
    ok("logs", "import", written("logs.json", LOGS))
    for log in "ab":
        ok("failures", "note", log, "Promised a refund date", *KIM)
    ok("failures", "convert", ok("failures", "list")[0]["key"], *KIM)
    erase()
    assert [each["name"] for each in ok("criteria", "list")] == ["Promised a refund date"]
