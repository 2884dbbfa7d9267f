"""A spreadsheet comes back after colleagues have worked, or comes back twice."""

import shutil
from pathlib import Path

import pytest

from evalcore.formats.tables.table import Table
from evalcore.workspace.cases import curation
from evalcore.workspace.cases.queries import get_case, history, list_cases
from evalcore.workspace.review import queue
from evalcore.workspace.sync.importer import import_cases, preview_cases
from tests.support.sets import add_cases, in_dev, rewrite_csv
from tests.support.shell import ok

pytestmark = pytest.mark.model

HELMETS = {"input": "Do you sell helmts?", "category": "Shop", "rubric": "Says yes."}


@pytest.fixture
def case(suite):
    """A pending case with no check, which `download.csv` holds."""
    add_cases(suite, in_dev("Where is my parcel?", expected_contains=[]), approve=False)
    ok("cases", "sheet", "download.csv")
    return get_case(suite, "c1").case


def upload(suite, *added, by="a", name="cases.csv", keep=(), **cells):
    """Send back the download with these cells changed in its first row, and these rows added."""
    shutil.copy("download.csv", name)
    rewrite_csv(name, lambda rows: (rows[0].update(cells), rows.extend(added)))
    return import_cases(suite, Table(Path(name)), by, keep_mine={"c1": keep} if keep else None)


def added_cases(suite):
    return [entry.case for entry in list_cases(suite) if entry.case.id != "c1"]


def test_a_row_merges_with_a_colleagues_edit_of_another_field(suite, case):
    curation.edit_case(suite, case.edit(source="Theirs"), 1, "b")
    assert upload(suite, rubric="Mine.").rejected == []
    assert get_case(suite, "c1").case == case.edit(source="Theirs", rubric="Mine.")


@pytest.mark.parametrize("field", ["rubric", "source"])
def test_a_plain_approval_is_no_conflict(suite, case, field):
    queue.approve(suite, case, 1, "b")
    assert upload(suite, **{field: "Mine."}).rejected == []
    assert getattr(get_case(suite, "c1").case, field) == "Mine."


def test_a_conflict_keeps_their_value_and_applies_the_rest_of_the_row(suite, case):
    curation.edit_case(suite, case.edit(rubric="Theirs."), 1, "b")
    report = upload(suite, rubric="Mine.", source="Mine")
    assert (report.imported, report.rejected) == (1, [])
    assert report.conflicts == [{"id": "c1", "fields": ["rubric"]}]
    assert "Their rubric stays, this row's source goes to review" in report.warnings[0]
    assert get_case(suite, "c1").case == case.edit(rubric="Theirs.", source="Mine")
    assert history(suite, "c1")[-1].case.rubric == "Mine."


def test_a_row_whose_only_edit_is_in_conflict_is_rejected(suite, case):
    curation.edit_case(suite, case.edit(rubric="Theirs."), 1, "b")
    report = upload(suite, rubric="Mine.")
    assert (report.imported, report.conflicts) == (0, [{"id": "c1", "fields": ["rubric"]}])
    assert "goes to review" not in report.rejected[0].reason


def test_a_conflict_can_be_settled_for_the_sheet(suite, case):
    curation.edit_case(suite, case.edit(rubric="Theirs.", source="Theirs"), 1, "b")
    assert upload(suite, rubric="Mine.", keep=["rubric"]).rejected == []
    assert get_case(suite, "c1").case == case.edit(rubric="Mine.", source="Theirs")


def test_two_peoples_sheets_conflict(suite, case):
    upload(suite, rubric="First.")
    assert upload(suite, rubric="Second.", by="b").rejected


@pytest.mark.parametrize("name", ["cases.csv", "cases (1).csv", "Cases - Copy.csv"])
@pytest.mark.parametrize(
    "correction", [{}, {"input": "Do you sell helmets?"}, {"category": "Gear", "rubric": "No."}]
)
def test_a_corrected_sheet_replaces_its_first_upload(suite, case, name, correction):
    upload(suite, HELMETS, rubric="Frist.")
    assert upload(suite, HELMETS | correction, rubric="First.", name=name).rejected == []
    assert get_case(suite, "c1").case.rubric == "First."
    (added,) = added_cases(suite)
    assert (HELMETS | correction).items() <= added.to_json().items()
    assert upload(suite, HELMETS | correction, rubric="First.", name=name).imported == 0


def test_the_same_question_in_a_sheet_of_another_name_is_not_added_twice(suite, case):
    upload(suite, HELMETS)
    assert upload(suite, HELMETS, name="final.csv").warnings == []
    assert len(added_cases(suite)) == 1


def test_a_similar_row_on_the_same_line_of_another_sheet_is_another_case(suite, case):
    asked = [f"What is the return period for {thing}?" for thing in ("shoes", "laptops")]
    upload(suite, {"input": asked[0]}, name="anna.csv")
    upload(suite, {"input": asked[1]}, name="ben.csv")
    assert {added.input for added in added_cases(suite)} == set(asked)


@pytest.mark.parametrize("correction", [{"input": "Do you sell helmets?"}, {"rubric": "No."}])
def test_a_row_that_is_taken_as_a_correction_is_named(suite, case, correction):
    upload(suite, HELMETS)
    (added,) = added_cases(suite)
    rewrite_csv("cases.csv", lambda rows: rows[1].update(correction))
    sheet = Table(Path("cases.csv"))
    (warning,) = preview_cases(suite, sheet, by="a").warnings
    assert warning.startswith("Line 3 of cases.csv has no id")
    assert f"a correction of {added.id} (“Do you sell helmts?”)" in warning
    assert import_cases(suite, sheet, "a").warnings == [warning]


def test_a_corrected_sheet_can_put_a_cell_back(suite, case):
    upload(suite, rubric="A slip.", source="Kept")
    upload(suite, source="Kept")
    assert get_case(suite, "c1").case == case.edit(source="Kept")


def test_one_person_can_send_in_two_colleagues_sheets(suite, case):
    upload(suite, HELMETS, rubric="Ann's.", name="ann.csv")
    upload(suite, {"input": "Can I pay by invoice?"}, source="Bo's", name="bo.csv")
    assert get_case(suite, "c1").case == case.edit(rubric="Ann's.", source="Bo's")
    assert len(added_cases(suite)) == 2


def test_new_rows_that_differ_only_in_their_context_are_different_cases(suite, case):
    eu, us, uk = (HELMETS | {"context": f"{where} policy"} for where in ("EU", "US", "UK"))
    assert upload(suite, eu, us).rejected == []
    assert upload(suite, uk, by="b").rejected == []
    assert len(added_cases(suite)) == 3


def test_a_corrected_sheet_reverts_no_reviewers_edit(suite, case):
    upload(suite, rubric="Rough.")
    queue.approve(suite, case.edit(rubric="Polished."), 2, "b")
    assert upload(suite, rubric="Rough.", source="Mine").rejected == []
    assert get_case(suite, "c1").case.rubric == "Polished."


def test_a_copied_row_has_no_split_family_or_parent(suite, case):
    lineage = '{"variation": {"parent": "c1"}, "team": "x"}'
    upload(suite, HELMETS | {"split": "holdout", "family": "c1", "metadata": lineage})
    (added,) = added_cases(suite)
    assert (added.split, added.family, added.metadata) == (None, None, {"team": "x"})


def test_only_a_row_of_the_kind_edge_may_have_no_message(suite, case):
    report = upload(suite, {"rubric": "Asks."}, {"rubric": "Asks.", "kind": "edge"}, input="")
    assert [row.line for row in report.rejected] == [2, 3]
    assert [added.kind for added in added_cases(suite)] == ["edge"]


def test_a_cell_that_is_put_back_reverts_in_a_copy_and_warns_under_another_name(suite, case):
    upload(suite, rubric="Oops.")
    (warning,) = upload(suite, name="other.csv").warnings
    assert "c1 keeps the rubric that cases.csv gave it" in warning
    assert upload(suite, name="cases (1).csv").warnings == []
    assert get_case(suite, "c1").case == case
