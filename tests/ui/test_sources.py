import pytest
from playwright.sync_api import expect

from tests.support.browser import Tab, serving
from tests.support.platforms import ago
from tests.support.sets import add_cases, in_dev


@pytest.mark.model
def test_a_person_pulls_a_period_follows_a_trace_pushes_and_refreshes(browser, platform, suite):
    platform.add("Too old for this period", ago(days=20))
    recent = platform.add("Where is my parcel?", ago(days=2))
    add_cases(suite, in_dev("Reset my password"))
    with serving() as url:
        tab = Tab(browser, url, "tester").open("import_logs").choose("Period", "The last 7 days")
        tab.click("Pull").see("1 imported").reload().see("The newest trace that has been pulled")
        tab.open("logs").click_row(0)
        link = tab.page.get_by_role("link", name="Open the trace")
        expect(link).to_have_attribute("href", platform.trace_url(recent))
        tab.open("export").click("Push the dev split").see("1 added")
        platform.interfere = lambda _: (401, {}, "Unknown key")
        tab.open().click("Refresh now").see("Could not pull from prod").reload().see("1 new log")
    assert len(platform.examples("evalcore-shop-default")) == 1
