"""A case whose id holds a person's name is renamed, and everything follows."""

import json
from pathlib import Path

import pytest
from sqlalchemy import select

from evalcore.core.cases import id_digest
from evalcore.core.errors import InputError
from evalcore.core.text import digest
from evalcore.workspace.audits import quarterly, quarterly_record
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.cases.records import case_row
from evalcore.workspace.cases.renames import rename_case
from evalcore.workspace.runs.history import load_run
from evalcore.workspace.store.tables import QuarterlyRow
from tests.support.sets import add_cases, everything_stored, exported, in_dev, written
from tests.support.shell import evalcore, ok

pytestmark = pytest.mark.model

OLD = "ines-duarte-divorce-01"
VARIATION = f"{OLD}-v-01"
RUN = ("--target", "python:bot.py:echo")


@pytest.fixture
def named(either_database, suite):
    """An exported set, with a run, a baseline and a variation of the case with the name."""
    first, second = in_dev("I need help with a settlement", "Please help with my parcel")
    add_cases(suite, [first | {"id": OLD}, second])
    ok("cases", "vary", OLD, "--way", "noise")
    ok("cases", "approve", VARIATION, "--reviewer", "kim")
    ok("export", "old")
    Path("bot.py").write_text("def echo(input):\n    return 'help'\n")
    ok("run", "old/golden.json", *RUN, "--out", "old.json")
    return suite


def has_name(suite):
    suite.workspace.database.vacuum()
    return b"duarte" in everything_stored(suite)


def text_of(folder):
    return "".join(path.read_text("utf-8") for path in Path(folder).iterdir()).lower()


def test_the_old_id_is_gone_from_the_workspace_and_the_next_export(named):
    run = ok("runs", "import", "old.json")["number"]
    done = ok("cases", "rename", OLD, "settlement")
    assert done["renamed"] == {OLD: "settlement", VARIATION: "settlement-v-01"}
    assert not has_name(named)
    ok("export", "new")
    assert "duarte" not in text_of("new")
    variation = exported("new")["settlement-v-01"]
    assert variation["family"] == variation["metadata"]["variation"]["parent"] == "settlement"
    assert {each.id for each in load_run(named, run).cases} == exported("new").keys()
    assert [each["id"] for each in ok("cases", "list", "--search", "v-01")] == ["settlement-v-01"]


def test_a_generated_id_holds_only_a_number_and_takes_no_other_cases(named):
    add_cases(named, [{"id": "case-1", "input": "Are you open?"}], approve=False)
    assert ok("cases", "rename", OLD)["renamed"] == {OLD: "case-1-2", VARIATION: "case-3"}


@pytest.mark.parametrize("version", [[], ["--version", 1]])
def test_approvals_stay_valid_in_a_new_export_and_an_earlier_version(named, version):
    ok("cases", "rename", OLD, "settlement")
    ok("export", "new", *version)
    ok("cases", "import", "new", "--suite", "copy")
    assert {each["status"] for each in ok("cases", "list", "--suite", "copy")} == {"approved"}


def test_a_baseline_follows_a_case_through_two_renamings(named):
    ok("cases", "rename", OLD, "settlement")
    ok("cases", "rename", "settlement", "divorce")
    ok("export", "new")
    Path("broken.py").write_text("def echo(input):\n    return 'no'\n")
    assert ok("run", "new/golden.json", *RUN, "--baseline", "old.json")["gate"]["notes"] == []
    broken = "--target", "python:broken.py:echo", "--baseline", "old.json", "--json"
    changes = json.loads(evalcore("run", "new/golden.json", *broken).out)["gate"]["changes"]
    assert ["c2", "divorce", "divorce-v-01"] in changes.values()


@pytest.mark.parametrize("source", ["old", "old/golden.json", "old.csv"])
def test_an_old_export_or_sheet_meets_the_renamed_case(named, source):
    ok("cases", "sheet", "old.csv")
    ok("cases", "rename", OLD, "settlement")
    report = ok("cases", "import", source)
    assert (report["imported"], report["already_present"], report["rejected"]) == (0, 3, [])
    assert not has_name(named)


def test_an_edit_in_an_old_export_goes_to_the_renamed_case(named):
    ok("cases", "rename", OLD, "settlement")
    edited = exported("old")[OLD] | {"expected_contains": ["lawyer"]}
    ok("cases", "import", written("edited.json", [edited]))
    case = get_case(named, "settlement").case
    assert (case.expected_contains, case.renamed_from) == (["lawyer"], [id_digest(OLD)])


def test_a_scan_and_a_kept_finding_do_not_keep_the_name_of_the_old_id(suite):
    review = {"personal_data_review": {"not_personal": ["Ines Duarte", "Paris"]}}
    add_cases(suite, in_dev("Can you help in Paris?", id=OLD, metadata=review))
    with suite.writing() as session:
        case_row(session, suite, OLD).scan = {"names": ["Ines Duarte", "Paris"]}
    ok("cases", "rename", OLD, "paris")
    assert not has_name(suite)
    assert get_case(suite, "paris").scan.names == ("Paris",)


def test_an_old_results_file_is_stored_under_the_new_id(named):
    ok("cases", "rename", OLD, "settlement")
    run = load_run(named, ok("runs", "import", "old.json")["number"])
    assert {each.id for each in run.cases} == {"settlement", "settlement-v-01", "c2"}
    assert not has_name(named)


def test_an_old_results_file_does_not_show_a_renamed_held_out_case(suite):
    case = {"id": OLD, "input": "A settlement?", "expected_contains": "help", "split": "holdout"}
    add_cases(suite, [case])
    Path("bot.py").write_text("def echo(input):\n    return 'help'\n")
    ok("run", written("g.json", [case | {"split": "dev"}]), *RUN, "--out", "old.json")
    ok("cases", "rename", OLD)
    assert "held-out" in evalcore("runs", "import", "old.json").err


def test_a_signed_audit_keeps_its_hash_and_shows_the_new_id(named):
    quarterly.start_audit(named, "lee")
    while check := quarterly.next_case(named, "lee"):
        quarterly.confirm(named, check, "lee")
    number = quarterly_record.sign_off(named, "lee")
    ok("cases", "rename", OLD, "settlement")
    with named.reading() as session:
        record = session.scalars(select(QuarterlyRow.record)).one()
    assert record.pop("sign_off")["record_hash"] == digest(record)
    assert "settlement" in quarterly_record.html_report(named, number)


@pytest.mark.parametrize("new_id", [OLD, "c2", "two\nlines", "x" * 201])
def test_a_taken_former_or_unusable_id_is_refused(named, new_id):
    ok("cases", "rename", OLD, "settlement")
    with pytest.raises(InputError):
        rename_case(named, "settlement", new_id, "kim")
    assert get_case(named, "settlement").status == "approved"


def test_an_id_of_another_files_case_in_a_stored_run_is_refused(named):
    other = written("g.json", [{"id": "hours", "input": "Open?", "expected_contains": "help"}])
    ok("run", other, *RUN, "--out", "other.json")
    ok("runs", "import", "other.json")
    assert "stored run" in evalcore("cases", "rename", OLD, "hours").err


def test_a_new_variation_does_not_inherit_the_former_id(named):
    ok("cases", "rename", OLD, "settlement")
    (variation,) = ok("cases", "vary", "settlement", "--way", "letter-case")["proposed"]
    assert get_case(named, variation).case.renamed_from == []


def test_another_workspace_follows_the_renaming_when_it_imports_the_export(named):
    ok("cases", "import", "old", "--suite", "copy")
    ok("cases", "rename", OLD, "settlement")
    ok("cases", "rename", "settlement", "divorce")
    ok("export", "new")
    assert ok("cases", "import", "new", "--suite", "copy")["already_present"] == 3
    ok("export", "copy", "--suite", "copy")
    assert exported("copy") == exported("new")


def test_imported_verdicts_take_the_new_id(named):
    ok("cases", "rename", OLD, "settlement")
    verdict = {"id": OLD, "input": "A settlement?", "output": "Yes", "judge_verdict": "pass"}
    ok("verdicts", "import", written("verdicts.json", [verdict]), "--name", "other")
    assert not has_name(named)


def test_a_case_that_was_renamed_and_then_erased_does_not_return_under_its_first_id(suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": "Hello"}]))
    add_cases(suite, in_dev("Hello", id=OLD, origin="log"))
    ok("export", "old")
    ok("cases", "rename", OLD, "greeting")
    ok("logs", "erase", "a")
    assert "was erased" in evalcore("cases", "import", "old/golden.json").err
    assert not has_name(suite)
