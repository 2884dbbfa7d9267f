"""The conversation view, and an agent's case from its log to a failed run, in a real browser."""

import pytest

from evalcore import evaluate
from evalcore.ui import markup
from evalcore.workspace.cases.queries import list_cases
from evalcore.workspace.runs.history import load_run, save_run
from tests.support.browser import Tab, serving
from tests.support.sets import add_cases, in_dev


def pill(tab, text):
    tab.page.get_by_test_id("stButtonGroup").get_by_text(text).first.click()
    return tab.settle()


def statuses(suite, run):
    return {result.id: result.status for result in load_run(suite, run).cases}


def test_a_middle_turn_becomes_a_case_that_the_weaker_bot_fails(browser, demo):
    demo.configure("a", holdout_share=0)
    with serving() as url:
        tab = (
            Tab(browser, url, "a").open("logs?tool=start_return&words=too+big+for+me").click_row(0)
        )
        tab.choose("The case starts at", "1. Hi").click("Make a case").see("cut it from a log")
        tab.choose("The case starts at", "2. It arrived").see("RT-50110")
        pill(tab, "start_return").see("start_return with order_id=FW-50110")
        tab.reload().see("start_return with order_id=FW-50110").press("a").see("Approved.")
        (case,) = (e.approved for e in list_cases(demo) if "too big for me" in str(e.case.input))
        call = {"name": "start_return", "arguments": {"order_id": "FW-50110"}}
        assert (case.expected_tools, case.rubric, case.metadata["turn"]) == ([call], None, 2)
        for bot, outcome in (("bot-v1", "Gate passed"), ("bot-v2", "Gate failed")):
            tab.open("new_run").choose("What to test", bot).click("Run 56 cases")
            tab.follow("Open the run").see(outcome)
        assert [statuses(demo, run)[case.id] for run in (3, 4)] == ["pass", "fail"]
        tab.open(f"runs?run=4&result={case.id}").see(case.id).see("start_return was not called.")
        tab.see("fail in tool calls")


def test_an_expert_changes_a_value_and_ticks_a_passage_without_json(browser, suite):
    logged = [{"name": "book", "arguments": {"cabin": "business", "bags": 2}, "result": "Done"}]
    context = [{"id": "fares", "text": "Fares vary."}, "Bags cost extra."]
    add_cases(suite, in_dev("Book it", tool_results=logged, context=context), approve=False)
    with serving() as url:
        tab = pill(pill(pill(Tab(browser, url, "a").open("review"), "book"), "Fares"), "No other")
        tab.click("Other values").fill("`cabin`", "economy").fill("`bags`", "3x")
        tab.see("bags must be a number.").fill("`bags`", "3").press("Escape")
        tab.see("book was called with cabin=business; expected economy").click("Approve")
    case = list_cases(suite)[0].approved
    assert case.expected_tools == [{"name": "book", "arguments": {"cabin": "economy", "bags": 3}}]
    assert case.expected_passages == ["fares"]
    assert case.scorers == [{"type": "tools", "extra": "forbid"}]


def test_a_cell_of_the_confusion_matrix_opens_its_cases(browser, suite):
    pairs = [("buy", "buy"), ("buy", "sell"), ("sell", "sell"), ("sell", "buy")]
    cases = [{"id": f"c{n}", "input": n, "expected_label": pair[0]} for n, pair in enumerate(pairs)]
    save_run(suite, evaluate(cases, lambda number: pairs[number][1]))
    with serving() as url:
        tab = Tab(browser, url, "a").open("runs").see("By always giving buy")
        cell = tab.page.locator('path[aria-label*="Given: buy; Expected: sell"]')
        cell.click(position={"x": 5, "y": 5})
        tab.see("Cases that expect sell and were given buy").reload().see("c3")


def test_markdown_fetches_and_links_nothing(browser, suite):
    away = "http://127.0.0.1:9/x"
    said = f"**Bold** ![i]({away}) [l]({away}) <{away}> <img src='{away}'>\n\n- one"
    calls = [{"name": f"![i]({away})`", "arguments": {f"`![i]({away})": said}, "result": said}]
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": said}]
    add_cases(
        suite,
        in_dev("So?", history=history, expected_tools=calls, tool_results=calls),
        approve=False,
    )
    with serving() as url:
        tab = Tab(browser, url, "a").open("review").see("Raw text")
        assert tab.page.locator(".ec-formatted strong").inner_text() == "Bold"
        assert not tab.page.locator(f"img[src='{away}'], a[href='{away}']").count()
        assert away not in tab.requests


@pytest.mark.parametrize(
    "plain", ["Two lines\nof text.", "a < b & c", "    indented", {"a": "*b*"}]
)
def test_text_with_no_formatting_is_drawn_as_it_is(plain):
    assert markup.formatted(plain) == markup.text(plain)


def test_unsupported_sentences_are_marked():
    drawn = markup.text("It is <b>. It is free.", ["It is <b>."])
    assert "<mark>It is &lt;b&gt;.</mark> It is free." in drawn
