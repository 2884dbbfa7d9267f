"""Cases come back from spreadsheets as people save them."""

from pathlib import Path

import openpyxl
import pytest

from evalcore.workspace.cases.queries import get_case
from tests.support.shell import ok

pytestmark = pytest.mark.usefixtures("either_database")


@pytest.mark.model
def test_a_new_row_of_a_workbook_needs_no_id_and_no_last_cells(exported_golden):
    ok("cases", "sheet", "cases.xlsx")
    book = openpyxl.load_workbook("cases.xlsx")
    book.active.append([None, None, "Billing", None, "Why was I charged twice?"])
    book.save("cases.xlsx")
    report = ok("cases", "import", "cases.xlsx")
    assert (report["imported"], report["rejected"]) == (1, [])


@pytest.mark.model
def test_a_date_that_a_spreadsheet_respelt_is_no_change(exported_golden):
    ok("cases", "sheet", "cases.csv")
    Path("cases.csv").write_bytes(
        Path("cases.csv").read_bytes().replace(b"2027-06-03", b"6/3/2027")
    )
    assert ok("cases", "import", "cases.csv")["already_present"] == 2


def test_a_review_date_that_shows_the_month_first_settles_the_others(suite):
    Path("cases.csv").write_text("id,input,review_by\na,Hi,6/30/2027\nb,Ho,6/3/2027\n")
    ok("cases", "import", "cases.csv")
    assert str(get_case(suite, "a").case.review_by) == "2027-06-30"
    assert str(get_case(suite, "b").case.review_by) == "2027-06-03"


@pytest.mark.parametrize("cell", ["30.06.2027", "2027/06/30", " 30 June 2027"])
def test_a_review_date_is_read_as_people_spell_it(suite, cell):
    Path("cases.csv").write_text(f"id,input,review_by\na,Hi,{cell}\nb,Ho,6/3/2027\n")
    (refusal,) = ok("cases", "import", "cases.csv")["rejected"]
    assert "day or the month first" in refusal["reason"]
    assert str(get_case(suite, "a").case.review_by) == "2027-06-30"


def test_a_list_from_pandas_is_a_list_and_a_stray_column_is_named(suite):
    Path("cases.csv").write_text(
        "id,input,must_not_contain,answer\na,Hi,\"['pin', 'key']\",Hello\n"
    )
    (warning,) = ok("cases", "import", "cases.csv")["warnings"]
    assert "not sent to the target: answer" in warning
    assert get_case(suite, "a").case.must_not_contain == ["pin", "key"]
