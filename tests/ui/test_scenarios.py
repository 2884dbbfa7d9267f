import pytest

from evalcore import evaluate
from tests.support.bookings import agent, scenario_suite
from tests.support.browser import Tab, serving

pytestmark = pytest.mark.model


def test_a_scenario_is_approved_and_its_failed_turn_becomes_a_case(browser):
    suite, _ = scenario_suite()
    with serving() as url:
        ann = Tab(browser, url, "Ann").open("review").see("Goal").click("Save the tools")
        ann.press("a").see("Approved")
        suite.runs.save(evaluate(suite.cases.dev(), agent(books=None)))
        ann.open("runs").see("parts from the log here").see("This turn failed")
        ann.reload().press("b").see("Yes, please.")
    assert [each.case.kind for each in suite.cases.list(status="pending")] == ["regression"]
