"""Text that is typed before its box is drawn lands in the box, and decides nothing."""

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from evalcore.workspace.audits import quarterly
from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.store.tables import AnnotationRow, DraftRow
from tests.support.browser import Tab, serving
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

NOTE = "gave a wrong, grumpy answer"
PHRASE = "a sum, taxes paid"
"""Both are full of shortcuts."""


def typed_while_the_server_waits(tab, suite, key, text, *then):
    """Press a key and type on. The page can't be drawn again while the write lock is held."""
    with suite.writing() as session:
        session.connection()
        tab.page.keyboard.press(key)
        tab.page.keyboard.type(text)
        for each in then:
            tab.page.keyboard.press(each)


def stored(suite, *columns):
    with suite.reading() as session:
        return [tuple(row) for row in session.execute(select(*columns))]


def wait_for_draft(tab, suite, note):
    while stored(suite, DraftRow.note) != [(note,)]:
        tab.settle()


def test_a_failure_note_marks_no_log_as_good_and_survives_a_reload(browser, suite):
    logs = [{"input": f"Can I return item {n}?", "output": "No."} for n in range(5)]
    ok("logs", "import", written("logs.json", logs))
    with serving() as url:
        tab = Tab(browser, url, "kim").open("logs?view=Note+failures").see("0 read")
        typed_while_the_server_waits(tab, suite, "b", NOTE, "Enter")
        tab.see("1 read, with 1 note")

        typed_while_the_server_waits(tab, suite, "b", "gx", "Backspace")
        expect(tab.field("What went wrong")).to_have_value("g")
        tab.page.keyboard.type("ot it")
        wait_for_draft(tab, suite, "got it")
        expect(tab.reload().field("What went wrong")).to_be_focused()
        tab.page.keyboard.type(" wrong")
        tab.press("Enter").see("2 read, with 2 notes")

        tab.click("Bad").page.keyboard.type("guess")
        tab.press("Escape").press("g").see("3 read, with 2 notes")
    assert stored(suite, AnnotationRow.verdict, AnnotationRow.note) == [
        *(("bad", NOTE), ("bad", "got it wrong"), ("good", ""), (None, ""))
    ]
    assert stored(suite, DraftRow.note) == []


@pytest.mark.model
def test_text_after_the_edit_key_decides_no_case(browser, suite):
    cases = in_dev("Where is my parcel?", "Reset my password", expected_contains=[])
    add_cases(suite, cases, approve=False)
    with serving() as url:
        tab = Tab(browser, url, "kim").open("review").see("2 waiting")
        typed_while_the_server_waits(tab, suite, "e", PHRASE, "Control+Enter")
        tab.see("1 waiting")
        assert [each.fact for each in get_case(suite, "c1").approved.expected_facts] == [PHRASE]

        quarterly.start_audit(suite, "kim", quarterly.MIN_SIZE)
        tab.visit("quarterly").see("0 of 1 checked")
        typed_while_the_server_waits(tab, suite, "e", " or tax")
        expect(tab.field("Key facts")).to_have_value(f"{PHRASE} or tax")
        tab.press("Escape").press("e").see("A correction is begun").see("0 of 1 checked")


@pytest.mark.model
def test_a_label_that_is_typed_after_the_edit_key_replaces_the_old_one(browser, suite):
    cases = in_dev("Where is my parcel?", "Refund me", expected_contains=[], expected_label="TRACK")
    add_cases(suite, cases, approve=False)
    with serving() as url:
        tab = Tab(browser, url, "kim").open("review").see("2 waiting")
        typed_while_the_server_waits(tab, suite, "e", "status")
        expect(tab.page.get_by_role("combobox", name="Expected label")).to_have_value("status")
        tab.press("Enter").press("Control+Enter").see("1 waiting")
    assert get_case(suite, "c1").approved.expected_label == "status"


def test_a_note_whose_box_is_replaced_goes_on_in_the_next_box(browser, suite):
    rows = [
        {"id": n, "input": f"Question {n}", "output": "Answer", "judge_verdict": "pass"}
        for n in range(3)
    ]
    ok("verdicts", "import", written("verdicts.json", rows), "--name", "march")
    ok("audit", "sample", "march", "--size", 3)
    with serving() as url:
        tab = Tab(browser, url, "kim").open("label").see("0 of 3 labelled")
        with suite.writing() as session:
            session.connection()
            tab.page.keyboard.press("p")
            tab.field("Note").click()
        tab.see("1 of 3 labelled").page.keyboard.type("off topic, no proof")
        expect(tab.field("Note")).to_have_value("off topic, no proof")
        wait_for_draft(tab, suite, "off topic, no proof")
        expect(tab.reload().see("1 of 3 labelled").field("Note")).to_have_value(
            "off topic, no proof"
        )
