import pytest
from playwright.sync_api import expect

from evalcore.workspace.cases.queries import get_case
from tests.support.browser import Tab, serving
from tests.support.sets import add_cases

LABELS = "delivery", "refund"


@pytest.mark.model
def test_twenty_cases_are_corrected_and_confirmed_by_keyboard(browser, suite):
    cases = [
        {"id": f"c{n:02}", "input": f"Where is parcel {n}?", "expected_label": LABELS[n % 2]}
        for n in range(25)
    ]
    add_cases(suite, [case | {"split": "dev"} for case in cases], approve=False)

    def choose(text):
        tab.page.keyboard.press("Control+A")
        tab.page.keyboard.type(text)
        expect(tab.page.get_by_role("option").first).to_contain_text(text)
        tab.press("ArrowDown").press("Enter")

    with serving() as url:
        tab = Tab(browser, url, "tester").open("review").see("20 at a time").press("t")
        tab.see("20 cases.").field("Label of row 2").focus()
        choose("delivery")
        tab.reload().field("Decision on row 3").focus()
        choose("Out of scope")
        tab.press("Escape").press("a").see("Approved 19, rejected 1").see("5 cases.")
        assert get_case(suite, "c01").approved.expected_label == "delivery"
        assert get_case(suite, "c02").status == "rejected"
        tab.reload().press("u").see("20 cases.").see("25 waiting")
        expect(tab.field("Label of row 2")).to_have_value("delivery")
        expect(tab.field("Decision on row 3")).to_have_value("Reject: Out of scope")
