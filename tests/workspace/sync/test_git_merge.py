"""Edits in git and in the workspace are merged field by field, and an export loses none."""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalcore import open_suite
from evalcore.core.errors import InputError
from tests.support.github import edit_golden
from tests.support.sets import add_cases, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model


@pytest.fixture
def api(either_database, exported_golden):
    return open_suite(reviewer="expert")


def in_git(case_id, **fields):
    edit_golden(lambda cases: cases[case_id].update(fields), "evals")


def in_app(api, case_id, **fields):
    api.cases.edit(case_id, **fields)


def approve(*ids):
    ok("cases", "approve", *ids, "--reviewer", "expert")


def refused(words):
    before = {path: path.read_bytes() for path in Path("evals").iterdir()}
    done = evalcore("export", "evals")
    assert (done.code, words in " ".join(done.err.split())) == (2, True), done.err
    assert {path: path.read_bytes() for path in Path("evals").iterdir()} == before


@pytest.mark.parametrize("source", ["evals", "evals/golden.json"])
def test_edits_to_different_fields_both_survive(api, source):
    in_git("c1", must_not_contain=["sorry"])
    in_app(api, "c1", rubric="Gives the tracking link.")
    refused("this suite lacks: c1")
    assert ok("cases", "import", source)["conflicts"] == []
    refused("wait for review: c1")
    approve("c1")
    ok("export", "evals")
    case = exported("evals")["c1"]
    assert (case["must_not_contain"], case["rubric"]) == (["sorry"], "Gives the tracking link.")


def test_an_unedited_file_never_puts_back_an_old_value(api):
    in_app(api, "c1", rubric="New")
    assert ok("cases", "import", "evals/golden.json")["imported"] == 0
    assert api.cases.get("c1").case.rubric == "New"


def test_a_clash_applies_neither_value_until_a_person_chooses(api):
    in_git("c1", rubric="The engineer's")
    in_app(api, "c1", rubric="The expert's")
    done = evalcore("cases", "import", "evals", "--json")
    assert done.json["conflicts"] == [{"id": "c1", "fields": ["rubric"]}]
    evalcore("cases", "approve", "--all", "--reviewer", "expert")
    refused("wait for review: c1")
    approve("c1")
    ok("export", "evals")
    assert exported("evals")["c1"]["rubric"] == "The expert's"


def test_a_rejected_edit_does_not_come_back_unless_it_is_made_again(api):
    in_git("c1", rubric="Be terse.")
    ok("cases", "import", "evals")
    ok("cases", "reject", "c1", "--reason", "No.", "--reviewer", "expert")
    assert ok("cases", "import", "evals")["imported"] == 0
    ok("export", "evals")
    assert not exported("evals")["c1"].get("rubric")
    in_git("c1", rubric="Be terse.")
    refused("this suite lacks: c1")


@pytest.mark.parametrize(("decision", "left"), [("approve", {"c1", "c2"}), ("reject", {"c2"})])
def test_a_case_deleted_in_git_is_proposed_for_retirement(api, decision, left):
    edit_golden(lambda cases: cases.pop("c1"), "evals")
    refused("the deletion of c1")
    assert ok("cases", "import", "evals")["deleted"] == ["c1"]
    assert api.cases.get("c1").approved
    reason = ["--reason", "Not needed."] if decision == "reject" else []
    ok("cases", decision, "c1", *reason, "--reviewer", "expert")
    ok("export", "evals")
    assert exported("evals").keys() == left


def test_an_edit_that_is_reverted_in_git_is_reverted_in_the_suite(api):
    for rubric in "Be terse.", None:
        in_git("c1", rubric=rubric)
        assert ok("cases", "import", "evals")["imported"] == 1
        refused("wait for review: c1")
        approve("c1")
    ok("export", "evals")
    assert not exported("evals")["c1"].get("rubric")


def test_a_second_import_keeps_a_clash_that_is_still_open(api):
    in_app(api, "c1", rubric="The expert's", category="Parcels")
    for fields in {"rubric": "The engineer's"}, {"category": "Post"}:
        in_git("c1", **fields)
        conflicts = evalcore("cases", "import", "evals", "--json").json["conflicts"]
    assert sorted(conflicts[0]["fields"]) == ["category", "rubric"]


def test_a_case_added_in_git_stays_until_it_is_reviewed(api):
    theirs = {"id": "theirs", "input": "Hi", "expected_contains": ["Hello"], "split": "dev"}
    edit_golden(lambda cases: cases.update(theirs=theirs), "evals")
    refused("lacks: theirs")
    ok("cases", "import", "evals")
    refused("wait for review: theirs")
    approve("theirs")
    ok("export", "evals")
    assert "theirs" in exported("evals")


@pytest.mark.parametrize(
    "text", ['[{"id": "theirs", "input": "Hi", "kind": "typcal"}]', '[{"input": "Olé"}]', "<<<<<<<"]
)
def test_a_broken_edit_is_not_overwritten(exported_golden, text):
    exported_golden.write_text(text, "cp1252")
    refused("can't be read")


def test_a_colleagues_sign_off_is_not_overwritten(exported_golden):
    manifest = json.loads(Path("evals/manifest.json").read_bytes())
    signature = {"signed_by": "auditor", "signed_at": "2026-01-31T00:00:00Z", "record_hash": "x"}
    numbers = dict.fromkeys(("version", "checked", "corrected", "retired"), 1)
    manifest["ledger"]["audits"] = [signature | numbers]
    written("evals/manifest.json", manifest)
    refused("lacks: an audit by auditor")
    ok("cases", "import", "evals")
    ok("export", "evals")
    assert "auditor" in Path("evals/manifest.json").read_text()


def test_erasure_wins_over_the_file_and_spares_another_case_with_the_id(suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": "I am Ada Quill"}]))
    ok("cases", "regress", "a", "--went-wrong", "It was rude.")
    add_cases(suite, in_dev("Where is my parcel?"))
    approve("--all")
    for folder in ("evals", "plain"):
        ok("export", folder)
    ok("logs", "erase", "a")
    evalcore("cases", "import", "plain")
    ok("export", "plain")
    assert "Quill" not in str(exported("plain"))
    written("evals/holdout.json", [{"id": "case-01", "input": "Hi", "tags": ["case-01"]}])
    refused("Nothing is exported")


CASES, FIELDS = ("c1", "c2"), ("rubric", "expected_output", "category")
EDITS = st.tuples(st.sampled_from(["git", "app"]), st.sampled_from(CASES), st.sampled_from(FIELDS))
STEPS = st.lists(EDITS | st.sampled_from([("import",), ("export",), ("review",)]), max_size=12)


@given(STEPS)
@settings(max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_interleaving_of_edits_imports_and_exports_loses_an_edit(steps):
    """A field ends with its last edit, or with the suite's if a person chose that in a clash."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        api = open_suite(reviewer="expert")
        ok("cases", "import", written("cases.json", in_dev("Where is my parcel?", "Reset it")))
        approve("--all")
        api.export("evals")
        expected, not_imported, unexported = {}, {}, set()

        def review():
            if waiting := [name for name in CASES if api.cases.get(name).state != "approved"]:
                approve(*waiting)

        def take_in():
            clashes = evalcore("cases", "import", "evals", "--json").json["conflicts"]
            clashes = {(each["id"], field) for each in clashes for field in each["fields"]}
            assert clashes >= unexported & not_imported.keys()
            expected.update({key: not_imported[key] for key in not_imported.keys() - clashes})
            not_imported.clear()

        for number, (step, *key) in enumerate(steps):
            key, value = tuple(key), f"Some help, {number}"
            if step == "git":
                in_git(key[0], **{key[1]: value})
                not_imported[key] = value
            elif step == "app":
                in_app(api, key[0], **{key[1]: value})
                expected[key] = value
                unexported.add(key)
            elif step == "import":
                take_in()
            elif step == "review":
                review()
            else:
                try:
                    api.export("evals")
                    assert not not_imported
                    unexported.clear()
                except InputError:
                    assert not_imported or any(api.cases.get(c).state != "approved" for c in CASES)
        take_in()
        review()
        api.export("evals")
        files = exported("evals")
        assert {(name, field): files[name][field] for name, field in expected} == expected
        for name in CASES:
            case = api.cases.get(name).approved
            assert [files[name].get(f) for f in FIELDS] == [case.to_json().get(f) for f in FIELDS]
