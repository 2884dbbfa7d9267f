"""Review without the mouse, and phrases taken from a selection, in a real browser."""

import pytest
from playwright.sync_api import expect

from evalcore.workspace.cases.queries import get_case
from tests.support.browser import Tab, serving
from tests.support.pages import html, named, opened
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

ANSWER = "Refunds take 30 days.\nSorry for the trouble."
SELECT = """([selector, words]) => {
    const box = document.querySelector(selector), start = box.textContent.indexOf(words);
    const place = offset => {
        const texts = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
        while (offset > texts.nextNode().length) offset -= texts.currentNode.length;
        return [texts.currentNode, offset];
    };
    getSelection().setBaseAndExtent(...place(start), ...place(start + words.length));
}"""


@pytest.fixture
def waiting(suite):
    """The ids of two waiting cases, in the queue's order."""
    said = {"a": "Where is my parcel?", "b": "When do I get my refund?"}
    logs = [{"id": name, "input": text, "output": ANSWER} for name, text in said.items()]
    ok("logs", "import", written("logs.json", logs))
    return [ok("cases", "cut", name)["id"] for name in said][::-1]


@pytest.fixture
def tab(browser, waiting):
    with serving() as url:
        yield Tab(browser, url, "kim").open("review").see("2 waiting")


def select(tab, words, selector=".ec-answer .ec-text"):
    tab.page.evaluate(SELECT, [selector, words])
    return tab


def test_selected_words_of_the_answer_become_phrases(tab, suite, waiting):
    select(tab, "my refund", ".ec-person .ec-text").press("w")
    select(tab, "days.\nSorry").press("w").see("A phrase is on one line")
    select(tab, "Sorry ").press("w").see("Must say")
    select(tab, "Sorry").press("f").see("Must not say").reload().press("e").see("Close editor")
    expect(tab.field("Key facts")).to_be_focused()
    tab.press("Escape")
    select(tab, "30 days").press("w")
    expect(tab.field("Must say")).to_have_value("30 days")
    tab.press("a").see("1 waiting")
    case = get_case(suite, waiting[0]).approved
    assert (case.expected_contains, case.must_not_contain) == (["30 days"], ["Sorry"])


def test_facts_are_highlighted_dropped_by_a_click_and_added_from_a_selection(tab, suite, waiting):
    marked = tab.page.locator(".ec-fact")
    expect(marked).to_have_text(["30 days"])
    marked.click()
    expect(marked).to_have_count(0)
    select(tab.settle(), "Sorry for the trouble").press("m")
    expect(tab.reload().page.locator(".ec-fact")).to_have_text(["Sorry for the trouble"])
    tab.press("a").see("1 waiting").press("d").see("Nothing is waiting")
    with_facts, without = (get_case(suite, name).approved for name in waiting)
    assert [each.fact for each in with_facts.expected_facts] == ["Sorry for the trouble"]
    assert (without.expected_facts, without.expected_output) == ([], None)


def test_text_boxes_are_left_and_approved_from_by_key(tab, suite, waiting):
    tab.press("?").see("Leave a text box").press("?")
    expect(tab.page.get_by_text("Leave a text box")).to_be_hidden()
    tab.press("e").field("Must say").press_sequentially("a refund?")
    tab.press("Escape").press("a").see("1 waiting")
    tab.field("Must say").press_sequentially("parcel")
    tab.press("Control+Enter").see("Nothing is waiting for you")
    phrases = [get_case(suite, name).approved.expected_contains for name in waiting]
    assert phrases == [["a refund?"], ["parcel"]]


def test_looking_back_changes_nothing_until_a_case_is_reviewed_again(tab, suite, waiting):
    first, second = waiting
    tab.press("ArrowLeft").see("no earlier case").press("a").see("1 waiting")
    assert float(tab.page.get_by_label("Progress").get_attribute("value")) == 0.5
    tab.press("x").press("3").see("Nothing is waiting").press("ArrowLeft").see(second)
    tab.press("ArrowLeft").reload().see("2 back, of the 2").see(first).press("a")
    assert [get_case(suite, name).status for name in waiting] == ["approved", "rejected"]
    tab.press("ArrowRight").see(second).press("e").see("1 waiting").press("a")
    tab.see("Nothing is waiting")
    assert get_case(suite, second).status == "approved"


@pytest.mark.model
def test_the_late_address_of_a_case_that_was_just_approved_leads_to_the_next(suite):
    add_cases(suite, in_dev("Where is my parcel?", "Reset my password"), approve=False)
    app = opened("review", {"case": "c1"})
    named(app.button, "Approve").click().run()
    app.query_params["case"] = "c1"
    assert "Reset my password" in html(app.run())
    assert "already approved" not in html(app)
