"""Suggested checks, strength and failure modes as an expert uses them, in a real browser."""

import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from evalcore import evaluate
from evalcore.workspace.cases.queries import approved_cases, dev_cases, get_case
from evalcore.workspace.review.queue import reopen
from evalcore.workspace.runs.history import save_run
from tests.support.browser import Tab, serving
from tests.support.pages import html, named, opened
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

ANSWER = "You can return it within 30 days. We collect it from your door."
NOTES = [
    "Gave the wrong period",
    "The period it gave is wrong",
    "Wrong period given",
    "Rude tone",
    "The tone is rude",
]


def shown_strength(tab):
    """Return how many faults are caught, and how many are planted."""
    tab.open("strength").see("By fault")
    expect(tab.page.get_by_text("Trying wrong answers")).to_have_count(0)
    return list(map(int, re.search(r"Strength\s+[\d.]+%\s+(\d+) of (\d+)", tab.main_text).groups()))


def test_ten_proposals_are_approved_with_their_suggestions_by_keyboard(browser, demo):
    waiting = [c for c in ok("cases", "list", "--status", "pending") if c["kind"] == "typical"]
    waiting.sort(key=lambda case: not re.search("refund|return", case["input"].lower()))
    chosen = [c["id"] for c in waiting if c.get("suggested")][:10]
    for name in reversed(chosen):
        reopen(demo, name, "kim")
    with serving() as url:
        tab = Tab(browser, url, "kim")
        before = shown_strength(tab)
        tab.open("review")
        for name in chosen:
            tab.see(name).see("Good answer: approve").press("a")
        caught, planted = (now - old for now, old in zip(shown_strength(tab), before, strict=True))
        assert caught >= 0.75 * planted > 0
    approved = [c for c in ok("cases", "list", "--status", "approved") if c["id"] in chosen]
    assert all(c["expected_facts"] and c["expected_output"] for c in approved)
    cases = [c for side in ("dev", "holdout") for c in approved_cases(demo, side) if c.id in chosen]
    settings = demo.folder / "evalcore.toml"
    assert len(cases) == 10
    v1, v2 = (evaluate(cases, f"bot-{v}", config=settings).passed for v in ("v1", "v2"))
    assert v2 < v1


def test_an_imported_case_is_mended_from_an_answer_that_passed(browser, suite):
    add_cases(suite, in_dev("Can I return it?", expected_contains=["30 days"]))
    save_run(suite, evaluate(dev_cases(suite), lambda text: ANSWER))
    with serving() as url:
        tab = Tab(browser, url, "kim").open("strength").click_row(0)
        tab.see("It is wrong to say “30 days”.").click("It is good: add them")
        tab.see("Every planted fault is caught")
    assert get_case(suite, "c1").approved.expected_output == ANSWER


def test_a_suggestion_is_dropped_by_key_and_the_choice_outlasts_a_reload(browser, suite):
    ok(
        "logs",
        "import",
        written("logs.json", [{"id": "x", "input": "Can I return it?", "output": ANSWER}]),
    )
    name = ok("cases", "cut", "x")["id"]
    with serving() as url:
        tab = Tab(browser, url, "kim").open("review").see("Good answer: approve")
        tab.press("b").see("Must not say “We collect it from your door”")
        assert "Good answer: approve" not in tab.main_text
        tab.press("g").see("The logged answer is good").press("1").reload().see("suggested")
        tab.press("a").see("Nothing is waiting for you").press("u").see("The logged answer is good")
        assert get_case(suite, name).case.expected_facts == []
        tab.press("1").press("a").see("Nothing is waiting for you")
    case = get_case(suite, name).case
    assert ("30 days" in case.expected_facts[0].fact, case.must_not_contain) == (True, [])


def test_bad_logs_are_noted_grouped_and_found_in_the_export(browser, suite):
    rows = [{"id": f"l{n}", "input": f"Can I return item {n}?", "output": ANSWER} for n in range(9)]
    ok("logs", "import", written("logs.json", rows))
    with serving() as url:
        tab = Tab(browser, url, "kim").open("logs").tab("Note failures").press("g").see("1 read")
        colleague = Tab(browser, url, "lee").open("logs?view=Note+failures")
        for number, note in enumerate(NOTES, 1):
            tab.press("b")
            expect(tab.field("What went wrong")).to_be_focused()
            tab.page.keyboard.type(note)
            tab.press("Enter").see(f"with {number} note")
        colleague.press("g").see("7 read")
        tab.follow("Group the notes").click("Group 5 new notes").see("3 notes")
        tab.fill("Name of the criterion", "Right periods").click("Make the criterion and")
        tab.see("with 3 new regression cases waiting").follow("Review its cases")
        for left in (3, 2, 1):
            tab.see(f"{left} waiting").see("against this bad answer").press("b").press("a")
        with zipfile.ZipFile(tab.open("export").download("Download the set")) as archive:
            golden = json.loads(archive.read("golden.json"))
    assert [(c["kind"], c["shared_criteria"][0]["name"]) for c in golden] == [
        ("regression", "Right periods")
    ] * 3


def test_the_released_address_of_weak_cases_leads_to_strength_and_a_fix(browser, suite):
    weak = {
        "expected_contains": [],
        "expected_output": ANSWER,
        "scorers": [{"type": "length", "min": 1}],
    }
    add_cases(suite, in_dev("Can I return it?", **weak))
    with serving() as url:
        tab = Tab(browser, url, "kim").open("cases?show=Weak+cases").see("The weakest cases")
        tab.click_row(0).click("Add them and approve").see("Every planted fault is caught")
    assert "30 days" in get_case(suite, "c1").approved.expected_facts[0].fact


@pytest.mark.model
def test_a_criterion_is_approved_in_its_form(suite):
    add_cases(suite, in_dev("Where is my refund?"))
    app = opened("cases", {"show": "Shared criteria"})
    named(app.text_input, "Name").set_value("No dates")
    named(app.text_area, "What no answer may say").set_value("by Friday\n")
    named(app.button, "Approve the criterion").click().run()
    assert "applies to 1 approved case" in html(app)
    assert ok("criteria", "list")[0]["must_not_contain"] == ["by Friday"]
