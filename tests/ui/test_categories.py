"""Categories as an expert uses them, in a real browser."""

import json
import zipfile

import pytest
from playwright.sync_api import expect
from sqlalchemy import select

from evalcore.jobs import manager
from evalcore.workspace.store.tables import ExampleRow
from evalcore.workspace.topics.categories.examples import label_log
from evalcore.workspace.topics.categories.questions import take_question
from tests.support.browser import Tab, serving
from tests.support.pages import html, named, opened
from tests.support.shell import ok
from tests.support.shop import filed, import_messages, list_file, messages


def test_a_list_is_imported_logs_are_corrected_by_keyboard_and_the_export_has_both(browser, suite):
    import_messages()
    ok("topics", "build")
    truth = {name: intent for name, (_, intent) in messages().items()}
    with serving() as url:
        tab = Tab(browser, url, "kim").open("topics").tab("Categories").upload(list_file())
        tab.click("Import 9 rows").see("36 of 45 logs have a category").see("What fits no category")
        tab.tab("Label logs").see("Which category is this?")
        tab.page.get_by_role("combobox", name="Another category").fill("LOGIN")
        tab.press("Enter").see("Filed under LOGIN").see("that nobody labelled.")
        expect(tab.page.get_by_text("36 of 45 logs")).to_have_count(0)
        assert list(filed("LOGIN").values()).count("LOGIN") > 1

        colleague = Tab(browser, url, "lee").open("topics?view=Label+logs")
        theirs = take_question(suite, "lee").log.log
        colleague.see(theirs.input)
        for _ in range(10):
            question = take_question(suite, "kim")
            log = question.log.log
            assert log.id != theirs.id
            tab.see(log.input).press(str(question.choices.index(truth[log.id]) + 1))
            expect(tab.page.get_by_text(log.input, exact=True)).to_have_count(0)
        tab.reload().press("u").see(log.input).see("45 of 45 logs have a category")
        assert filed() == truth

        tab.open("propose").fill("How many cases", 4).click("Propose").see("4 cases proposed")
        tab.follow("Review")
        for left in range(4, 0, -1):
            tab.see(f"{left} waiting").press("a")
        with zipfile.ZipFile(tab.open("export").download("Download the set")) as archive:
            golden, manifest = (
                json.loads(archive.read(f"{n}.json")) for n in ("golden", "manifest")
            )
    assert {case["category"] for case in golden} == set(truth.values())
    assert {entry["name"] for entry in manifest["categories"]} == set(truth.values())


def test_a_rename_asks_before_it_refiles_approved_cases(browser, suite):
    import_messages("--map", "label=intent")
    ok("cases", "propose", "--size", 4)
    ok("cases", "approve", "--all", "--reviewer", "r")
    with serving() as url:
        tab = Tab(browser, url, "kim").open("topics?view=Categories&category=TRACK")
        tab.unfold("Describe, rename").choose("Rename it", "REFUND").click("Apply")
        tab.see("This touches 1 approved case")
        assert set(filed("TRACK").values()) == {"TRACK"}
        tab.click("Refile them").see("now under “REFUND”, with 1 case")
    assert [case["category"] for case in ok("cases", "list")].count("REFUND") == 2


def test_a_topic_is_renamed_in_its_table(browser, suite):
    import_messages()
    ok("topics", "build")
    with serving() as url:
        tab = Tab(browser, url, "kim").open("topics?view=Table").click_row(0).press("Enter")
        tab.page.locator(".gdg-input").fill("Our own name")
        tab.press("Enter").tab("Traffic").see("Our own name")
    assert ok("topics", "list")[0]["name"] == "Our own name"


@pytest.mark.model
def test_review_shows_what_the_log_knows_and_completes_labels(suite):
    import_messages("--map", "label=intent")
    ok("cases", "cut", "TRACK-3")
    app = opened("review", **{"editor-open": True})
    assert "plan: pro" in html(app)
    field = named(app.selectbox, "Expected label")
    assert (field.value, field.options) == ("TRACK", ["TRACK", "CANCEL", "LOGIN", "REFUND"])
    field.set_value("REFUND").run()
    named(app.button, "Approve").click().run()
    assert ok("cases", "list")[0]["expected_label"] == "REFUND"


def test_a_correction_that_is_sent_twice_is_stored_once(suite):
    import_messages()
    for category in ("REFUND", "refund", "TRACK", "REFUND"):
        label_log(suite, 1, category, "kim")
    with suite.reading() as session:
        stored = session.scalars(select(ExampleRow.category_key).order_by(ExampleRow.key)).all()
    assert stored == [1, 2, 1]


def test_a_field_that_reports_its_change_again_reverts_no_colleague(suite, monkeypatch):
    monkeypatch.setattr(manager, "_launch", lambda *_: None)
    import_messages()
    label_log(suite, 1, "REFUND", "lee")
    label_log(suite, 1, "TRACK", "lee")
    app = opened("logs", {"logs": "1"})
    field = named(app.selectbox, "Its category").set_value("REFUND")
    late = app._tree.get_widget_states()
    field.run()
    label_log(suite, 1, "CANCEL", "lee")
    app._run(late)
    assert named(app.selectbox, "Its category").value == "CANCEL"
