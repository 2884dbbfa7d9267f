import pytest

from tests.support.browser import Tab, serving
from tests.support.production import RETURNS, RIGHT, STALE, logs, shop

pytestmark = pytest.mark.model


@pytest.fixture
def url():
    with serving() as address:
        yield address


def test_a_drop_leads_from_the_overview_to_its_failures(browser, url):
    suite = shop()
    suite.logs.add(
        logs("a", [RIGHT] * 60) + logs("b", [RIGHT] * 30 + [STALE] * 29 + ["Soon."], week=1)
    )
    ann = Tab(browser, url, "Ann").open("dashboard?view=Production").click("Score logs")
    ann.see("Scored 120 logs").see("Production, week of 14 September")
    ann.visit("overview").see("fell to 50.0%").follow("30 logged answers that failed a check")
    ann.see("Soon.").press("g").see("That settles 1 log.").reload().see(STALE)
    Tab(browser, url, "Bo").open("logs?view=Note+failures&run=production").see(
        "No failed log is waiting"
    )
    ann.press("b").see("That settles 29 logs.").press("u").see("29 logs left.")
    ann.open("review?case=returns").see("Production fails it").see("What production answers")


def test_a_fact_is_changed_everywhere_and_undone(browser, url):
    other = {
        "id": "late",
        "input": "Is it too late?",
        "rubric": "It says thirty days.",
        "split": "dev",
    }
    suite = shop(RETURNS | {"expected_contains": ["30-day"]}, other)
    ann = Tab(browser, url, "Ann").open("cases").tab("Find and replace")
    ann.fill("Find", "30 days").fill("Replace with", "14 days").reload().click("Change 2 places")
    ann.see("Changed 2 cases.")
    assert [(c.rubric, c.expected_contains) for c in suite.cases.dev()] == [
        ("It says 14 days.", []),
        (None, ["14-day"]),
    ]
    ann.click("Undo the last change").see("Undone in 2 cases.")
    assert suite.cases.get("late").case.rubric == "It says thirty days."
