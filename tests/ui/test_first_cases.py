"""One action leads from an upload to Review."""

import json

import pytest
from playwright.sync_api import expect

from evalcore.jobs import manager
from evalcore.workspace.cases.queries import list_cases
from evalcore.workspace.topics.api import TopicOperations
from evalcore.workspace.topics.catalogue import list_topics
from evalcore.workspace.topics.embeddings import MULTILINGUAL
from tests.support.browser import Tab, serving
from tests.support.jobs import as_reviewer
from tests.support.pages import named, opened
from tests.support.sets import SAMPLE_LOGS, add_cases, in_dev, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

ROWS = [json.loads(line) for line in SAMPLE_LOGS.read_bytes().splitlines()[:40]]


def test_one_click_after_an_upload_ends_in_review_with_suggested_checks(browser, suite):
    with serving() as url:
        tab = Tab(browser, url, "Ada").open("import_logs").upload(written("logs.json", ROWS))
        tab.click("Import and propose cases")
        expect(tab.page.locator("h1")).to_have_text("Review")
        tab.see("40 imported").see("cases proposed").see("Was the logged answer good?")
        assert "40 imported" not in tab.press("s").see("Skipped.").main_text
        assert tab.menu("Import").page.url == f"{url}/import_logs"
        tab.see("Earlier imports")
    assert list_topics(suite)
    assert any(entry.suggestions for entry in list_cases(suite))


def test_an_import_with_no_usable_row_proposes_nothing(browser, suite):
    unusable = written("more.json", [{"input": "Hi", "history": "Not a list"}])
    with serving() as url:
        tab = Tab(browser, url, "Ada").open("import_logs").upload(unusable)
        tab.choose("Earlier turns", "history").click("Import and propose cases").see("0 imported")
        assert tab.page.locator("h1").inner_text() == "Import"
    assert [job.kind for job in manager.open_jobs(suite)] == ["import"]


@pytest.mark.parametrize("page", ["overview", "import_logs"])
def test_the_action_is_offered_while_there_are_logs_and_no_case(suite, monkeypatch, page):
    monkeypatch.setattr(manager, "_launch", lambda *_: None)
    assert not opened(page).button
    ok("logs", "import", written("logs.json", ROWS))
    named(opened(page).button, "Propose the first cases").click().run()
    (job,) = manager.open_jobs(suite)
    assert (job.kind, job.by) == ("first cases", "tester")
    manager.dismiss_job(suite, job.key)
    add_cases(suite, in_dev("Where is my parcel?"), approve=False)
    assert not opened(page).button


def test_logs_in_another_language_get_the_multilingual_encoder(suite, monkeypatch):
    said = ["Wo ist meine Bestellung und wann kommt sie an?", "Ich möchte das Rad nicht behalten"]
    ok("logs", "import", written("logs.json", [{"input": text} for text in said]))
    asked = []
    monkeypatch.setattr(TopicOperations, "build", lambda _, options: asked.append(options))
    as_reviewer(suite).cases.propose_first()
    assert [options.model for options in asked] == [MULTILINGUAL]
