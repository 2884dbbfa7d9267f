"""The menu, the places behind it, and the name that goes on the record."""

import pytest
from playwright.sync_api import expect

from evalcore import evaluate
from evalcore.core.disk import json_bytes
from evalcore.ui.navigation import MENU, PAGES
from evalcore.workspace.activity import activity
from tests.support.browser import Tab, serving
from tests.support.pages import html, named, opened
from tests.support.runs import echoes, recorded
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

CUT_OFF = """() => [...document.querySelectorAll('[data-testid=stMain] :not(.ec-preview, input)')]
    .filter(each => each.clientWidth > 1 && each.scrollWidth > each.clientWidth + 1)
    .filter(each => getComputedStyle(each).textOverflow == 'ellipsis')
    .map(each => each.textContent)"""


def marked_entries(tab):
    """Name the menu's entries that have a background."""
    tab.page.mouse.move(0, 400)
    return tab.page.get_by_test_id("stTopNavLink").evaluate_all(
        """links => links
            .filter(link => getComputedStyle(link).backgroundColor != 'rgba(0, 0, 0, 0)')
            .map(link => link.innerText)"""
    )


def test_the_menu_fits_a_laptop_and_marks_the_place_of_every_page(browser, suite):
    with serving() as url:
        tab = Tab(browser, url, "Ada").open("compare?suite=default")
        entries = tab.page.get_by_test_id("stTopNav").get_by_role("link")
        expect(entries).to_have_text(list(MENU))
        assert entries.count() <= 14
        for place, pages in MENU.items():
            tab.menu(place)
            for title, _ in list(pages.values())[1:]:
                tab.follow(title)
                expect(tab.page).to_have_title(f"{title} · evalcore")
                expect(tab.page.locator(".st-key-current-page")).to_contain_text(title)
                assert marked_entries(tab) == [place]
            assert "default" in tab.button("Ada").inner_text()


def test_the_released_address_of_weak_cases_leads_to_strength(browser, suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"))
    with serving() as url:
        tab = Tab(browser, url).open("cases?show=Weak+cases&case=c2").see("The weakest cases")
        tab.see("Reset my password")
        assert tab.page.url == f"{url}/strength?case=c2"


def test_a_name_is_asked_once_and_an_import_is_recorded_under_it(browser, suite):
    logs = written("logs.json", [{"input": "Where is my parcel?"}])
    with serving() as url:
        tab = Tab(browser, url).open("import_logs")
        assert not tab.page.locator("input[type=file]").count()
        tab.fill("Your name", "Ada").upload(logs).click("Import 1 file").see("1 imported")
        assert "Type your name" not in tab.menu("Settings").reload().text
    assert {entry.by for entry in activity(suite)} == {"Ada"}


def test_no_page_offers_a_change_before_a_name_is_given(demo):
    app, before = opened("overview", name=""), activity(demo)
    for name in PAGES:
        assert not app.switch_page(f"pages/{name}.py").run().exception
        assert "Type your name" in html(app)
        assert [button.label for button in app.button] == [], name
    assert activity(demo) == before


def test_an_import_of_results_is_recorded_under_the_name(suite):
    cases = echoes(2)
    results = json_bytes(evaluate(cases, recorded(cases)).to_json())
    named(opened("runs").file_uploader, "The results file").upload("ci.json", results).run()
    entries = [(each.by, each.action, each.subject) for each in activity(suite)]
    assert entries == [("tester", "imported results", "Run #1")]
    assert len(ok("runs", "list")) == 1


def test_on_a_phone_no_label_is_cut_off_and_the_menu_opens(browser, demo):
    with serving() as url:
        tab = Tab(browser, url, "Ada", viewport={"width": 360, "height": 800}).open()
        cut_off = {name: tab.visit(name).page.evaluate(CUT_OFF) for name in PAGES}
        assert {name: labels for name, labels in cut_off.items() if labels} == {}
        tab.page.get_by_test_id("stExpandSidebarButton").click()
        tab.page.get_by_test_id("stSidebarNav").get_by_role("link", name="Health").click()
        expect(tab.page.locator("h1")).to_have_text("Health")
