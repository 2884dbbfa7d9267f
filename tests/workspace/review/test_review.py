from pathlib import Path

import pytest

from evalcore.core.errors import InputError
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.counts import case_counts
from evalcore.workspace.cases.drafts import CaseDraft, ConflictError
from evalcore.workspace.cases.queries import dev_cases, get_case, history
from evalcore.workspace.review import queue
from evalcore.workspace.store import work_queue
from evalcore.workspace.store.suites import GENERIC_RUBRIC
from tests.support.sets import add_cases, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = [pytest.mark.model, pytest.mark.usefixtures("either_database")]


SAID = "Where is my parcel?", "Reset my password", "What does a bike cost?"


def test_a_case_with_no_check_gets_the_default_rubric_or_is_refused(suite):
    add_cases(suite, in_dev(*SAID[:2], expected_contains=[]), approve=False)
    ok("cases", "approve", "c1", "--reviewer", "r")
    ok("suites", "edit", "--default-rubric", "")
    outcome = ok("cases", "approve", "--all", "--reviewer", "r")
    assert (outcome["approved"], outcome["skipped"][0]["id"]) == (0, "c2")
    assert [case.rubric for case in dev_cases(suite)] == [GENERIC_RUBRIC]


def test_two_reviewers_are_never_handed_the_same_case(suite):
    add_cases(suite, in_dev(*SAID[:2]), approve=False)
    hands = [queue.take_next(suite, name) for name in ("a", "b", "c", "a")]
    assert [entry and entry.case.id for entry in hands] == ["c1", "c2", None, "c1"]


def test_a_case_is_handed_on_when_its_reviewer_walks_away(suite, monkeypatch):
    add_cases(suite, in_dev(SAID[0]), approve=False)
    monkeypatch.setattr(work_queue, "LEASE", -work_queue.LEASE)
    assert queue.take_next(suite, "a").case.id == queue.take_next(suite, "b").case.id


def test_undo_walks_back_through_ones_own_decisions_with_their_drafts(suite):
    add_cases(suite, in_dev(*SAID), approve=False)
    queue.save_draft(suite, CaseDraft(get_case(suite, "c1").case, 1, "half-written"), "a")
    queue.approve(suite, get_case(suite, "c1").case.edit(rubric="Edited."), 1, "a")
    queue.reject(suite, "c2", 1, "a", "No.")
    queue.approve(suite, get_case(suite, "c3").case, 1, "b")
    assert [queue.undo(suite, "a"), queue.undo(suite, "a")] == ["c2", "c1"]
    back = queue.take_next(suite, "a")
    assert (back.case.id, back.revision, back.draft.note) == ("c1", 2, "half-written")
    assert [case.id for case in dev_cases(suite)] == ["c3"]
    with pytest.raises(InputError, match="nothing to undo"):
        queue.undo(suite, "a")


def test_an_edit_on_a_stale_revision_is_a_conflict_that_loses_neither_side(suite):
    add_cases(suite, in_dev(SAID[0]))
    shown = get_case(suite, "c1").case
    curation.edit_case(suite, shown.edit(rubric="First."), 1, "a")
    with pytest.raises(ConflictError, match="kept as revision 3"):
        curation.edit_case(suite, shown.edit(rubric="Second."), 1, "b")
    assert dev_cases(suite)[0].rubric == "First."
    written_by = {event.by: event.case.rubric for event in history(suite, "c1") if event.case}
    assert written_by == {"importer": None, "a": "First.", "b": "Second."}


def test_the_approved_revision_stays_in_the_set_while_a_change_waits_or_is_rejected(suite):
    add_cases(suite, in_dev(SAID[0]))
    add_cases(suite, in_dev(SAID[0], rubric="New."), approve=False)
    assert (case_counts(suite).pending, dev_cases(suite)[0].rubric) == (1, None)
    queue.reject(suite, "c1", None, "r", "No.")
    assert (get_case(suite, "c1").status, get_case(suite, "c1").case.rubric) == ("approved", None)


def test_retiring_a_regression_case_takes_a_reason_and_it_can_be_restored(suite):
    add_cases(suite, in_dev(*SAID[:2], kind="regression"))
    assert "Say why" in evalcore("cases", "retire", "c1", "--reviewer", "r").err
    ok("cases", "retire", "c1", "--reviewer", "r", "--reason", "The feature is gone.")
    ok("export", "out")
    assert exported("out").keys() == {"c2"}
    ok("cases", "restore", "c1", "--reviewer", "r")
    assert [event["what"] for event in ok("cases", "show", "c1")["events"]][-2:] == [
        "retired",
        "approved",
    ]
    assert len(dev_cases(suite)) == 2


def test_refiling_changes_many_and_keeps_them_approved(suite):
    add_cases(suite, in_dev(*SAID, tags=["old"]))
    ok(
        "cases",
        "refile",
        "c1",
        "c2",
        "--category",
        "New",
        "--tag",
        "q4",
        "--untag",
        "old",
        "--reviewer",
        "r",
    )
    assert [(c.category, c.tags) for c in dev_cases(suite)] == [
        ("New", ["q4"]),
        ("New", ["q4"]),
        ("Uncategorised", ["old"]),
    ]
    assert [case["id"] for case in ok("cases", "list", "--search", "#Q4 parcel")] == ["c1"]


def test_a_bad_log_becomes_a_regression_case_and_is_no_longer_counted(suite):
    logs = [{"id": n, "input": said, "feedback": "down"} for n, said in enumerate(SAID)]
    ok("logs", "import", written("logs.json", logs))
    assert ok("status")["unguarded"] == 3
    made = ok("cases", "regress", 0, "--went-wrong", "It guessed.", "--ticket", "T-1")["id"]
    ok("cases", "approve", made, "--reviewer", "r")
    (case,) = dev_cases(suite)
    assert (case.kind, case.is_critical) == ("regression", True)
    assert case.metadata == {"went_wrong": "It guessed.", "ticket": "T-1"}
    assert ok("status")["unguarded"] == 2


def test_a_failed_result_makes_its_case_a_regression_case(suite):
    add_cases(suite, in_dev(SAID[0]))
    evalcore("run", "--target", "python:string:capwords", "--out", "results.json")
    ok("cases", "regress", "c1", "--results", "results.json", "--went-wrong", "It echoed.")
    assert queue.take_next(suite, "someone else").case.id == "c1"
    assert (get_case(suite, "c1").case.kind, dev_cases(suite)[0].kind) == ("regression", "typical")


def test_weak_cases_are_flagged(suite):
    cases = [
        {"id": "empty", "input": SAID[0], "must_not_contain": ["sorry"]},
        {
            "id": "own",
            "input": SAID[1],
            "expected_output": "Tap it.",
            "expected_contains": ["link"],
        },
        {"id": "a", "input": "What does a bike cost?", "expected_output": "900"},
        {"id": "b", "input": "what does a bike cost?", "expected_output": "1200"},
        {"id": "sound", "input": "Do you sell helmets?", "rubric": "It says yes."},
    ]
    add_cases(suite, cases, approve=False)
    found = {each["id"]: each["problems"][0] for each in ok("cases", "weak")}
    assert found.keys() == {"empty", "own", "a", "b"}
    assert "empty answer" in found["empty"]
    assert "fails its own" in found["own"]
    assert "the same as b" in found["a"]


def test_a_case_with_unfinished_edits_is_not_approved_in_bulk(suite):
    add_cases(suite, in_dev(SAID[0]), approve=False)
    edited = get_case(suite, "c1").case.edit(rubric="Unfinished.")
    queue.save_draft(suite, CaseDraft(edited, 1), "a")
    (skipped,) = ok("cases", "approve", "--all", "--reviewer", "b")["skipped"]
    assert "unfinished edits" in skipped["reason"]


def test_undo_reaches_no_bulk_approval_and_reverts_nobodys_later_work(suite):
    add_cases(suite, in_dev(SAID[0]))
    with pytest.raises(InputError, match="nothing to undo"):
        queue.undo(suite, "approver")
    add_cases(suite, in_dev(SAID[1], id="c2"), approve=False)
    queue.skip(suite, "c2", 1, "a")
    curation.edit_case(suite, get_case(suite, "c2").case.edit(rubric="Later."), 1, "b")
    with pytest.raises(InputError, match="worked on that case since"):
        queue.undo(suite, "a")


def test_tagging_makes_nobody_the_approver_and_restoring_an_export_closes_no_request(suite):
    add_cases(suite, in_dev(SAID[0]))
    curation.reclassify_cases(suite, ["c1"], "tagger", add=["new"])
    ok("export", "out")
    assert "tagger" not in Path("out/manifest.json").read_text()
    queue.reopen(suite, "c1", "r", "It is out of date.")
    ok("cases", "import", "out")
    assert get_case(suite, "c1").status == "pending"
