"""Names, addresses and placeholders as a reviewer meets them, in a real browser."""

import json
import zipfile

import pytest
from playwright.sync_api import expect

from evalcore.workspace.cases.queries import get_case
from evalcore.workspace.privacy.scan import scan_cases
from evalcore.workspace.topics.categories.catalogue import describe_category
from tests.support.browser import Tab, serving
from tests.support.sets import add_cases, in_dev, written
from tests.support.shell import ok

pytestmark = pytest.mark.model

SAID = "I am Ingrid Quaxworth, of 14 Elm Street. Write to ingrid@mail.org about my refund."
ANSWER = "Thank you, Ingrid. You get it within 30 days."


def marks(tab):
    return tab.page.locator("mark.ec-finding").all_inner_texts()


def test_one_key_replaces_the_marked_findings_for_good(browser, suite):
    ok("logs", "import", written("logs.json", [{"id": "a", "input": SAID, "output": ANSWER}]))
    ok("cases", "cut", "a")
    with serving() as url:
        tab = Tab(browser, url, "kim").open("review").see("not yet scanned")
        assert marks(tab) == ["14 Elm Street", "[EMAIL]"]
        tab.click("Scan for names").see("Ingrid Quaxworth, 14 Elm Street, [EMAIL]")
        assert marks(tab) == ["Ingrid Quaxworth", "14 Elm Street", "[EMAIL]", "Ingrid"]
        tab.press("n").reload().see("Ingrid Quaxworth →")
        assert marks(tab) == []
        assert len(marks(tab.press("p"))) == 4
        tab.press("n").press("g").see("The logged answer is good").press("a")
        tab.open("export").see("No case holds an unreviewed name")
        with zipfile.ZipFile(tab.download("Download the set")) as archive:
            (case,) = json.loads(archive.read("golden.json"))
    invented = case["input"].split()[2]
    assert invented != "Ingrid"
    assert case["expected_output"] == ANSWER.replace("Ingrid", invented)


def test_export_sends_cases_back_where_some_findings_or_all_are_kept(browser, suite):
    add_cases(suite, in_dev("Did Jane Austen write to Tobias Brandt?", "Who was Isaac Newton?"))
    scan_cases(suite)
    with serving() as url:
        tab = Tab(browser, url, "kim").open("export").see("2 cases hold unreviewed names")
        tab.click("Review 2 cases").see("May be personal").button("Tobias Brandt").focus()
        expect(tab.press("ArrowLeft").button("Jane Austen")).to_be_focused()
        assert "no earlier case" not in tab.main_text
        tab.click("Jane Austen")
        assert marks(tab) == ["Tobias Brandt"]
        tab.press("n").press("a").see("Isaac Newton").press("k").see("Personal data, reviewed")
        tab.press("a").open("export").see("No case holds an unreviewed name")
    first, second = (get_case(suite, name).approved.input for name in ("c1", "c2"))
    assert first.startswith("Did Jane Austen write to ")
    assert "Tobias" not in first
    assert second == "Who was Isaac Newton?"


def test_export_offers_no_download_until_every_finding_is_decided(browser, suite):
    (case,) = in_dev("I am Ines Duarte. When is the hearing?", category="Duarte divorce")
    add_cases(suite, [case | {"id": "ines-duarte-divorce-01"}])
    describe_category(suite, "Payments", "", "kim")
    with serving() as url:
        tab = Tab(browser, url, "kim").open("export").see("1 case and 1 shared text hold")
        tab.see("No dev case tests these categories: Payments.")
        assert "Download" not in tab.main_text
        tab.click("Replace").see("1 case holds").click("Review 1 case").see("May be personal")
        tab.press("n").see("approving it gives it a new id")
        tab.press("a").see("under a new id").open("export").see("No case holds")
        with zipfile.ZipFile(tab.download("Download the set")) as archive:
            files = b"".join(map(archive.read, archive.namelist()))
    assert b"duarte" not in files.lower()
